package fuzz

import (
	"bytes"
	"slices"
	"testing"

	"github.com/ticklane/ticklane/fec"
)

// FuzzDecoder loses, reorders and repeats an encoder's symbols: whatever is rebuilt
// must be what was sent. Once a forged symbol is in, the decoder need only survive.
func FuzzDecoder(f *testing.F) {
	for seed := range uint64(12) {
		f.Add(randomTape(seed, 400))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		input := tape(data)
		k, m := 1+input.below(fec.MaxWindow), 1+input.below(fec.MaxParity)
		code := []fec.Code{fec.Sliding(), fec.XOR(k), fec.ReedSolomon(k, m)}[input.below(3)]
		firstID := uint64(input.scaled(16))
		run := decoderRun{t: t, encoder: orPanic(fec.NewEncoder(code, firstID)), sent: map[uint64][]byte{}, got: map[uint64]bool{}}
		for hostile := input.below(4) == 0; input.more(); {
			switch op := input.below(8); {
			case op < 3:
				run.addSource(code, randomTape(uint64(len(input)), 1+input.scaled(6)))
			case op == 3:
				run.addRepair()
			case op == 4 && code == fec.Sliding():
				first, count := run.encoder.Window()
				run.encoder.Release(first + uint64(input.below(count+1)))
			case op == 5 && hostile:
				run.forged = true
				_ = run.decoder.AddRepair(fec.Repair{ // which may refuse it
					Scheme: fec.Scheme(input.below(6)), First: firstID + uint64(input.scaled(16)),
					Count: input.below(70), Row: uint8(input.below(256)), Data: input.take(input.below(32)),
				})
			case len(run.inFlight) > 0:
				i := input.below(min(len(run.inFlight), 256))
				if run.inFlight[i](); input.below(8) > 0 {
					run.inFlight = slices.Delete(run.inFlight, i, i+1)
				}
			}
			run.checkRebuilt()
		}
	})
}

type decoderRun struct {
	t        *testing.T
	encoder  *fec.Encoder
	decoder  fec.Decoder
	inFlight []func() // each delivers one symbol
	sent     map[uint64][]byte
	got      map[uint64]bool
	forged   bool
}

func (r *decoderRun) addSource(code fec.Code, symbol []byte) {
	id := r.encoder.Add(symbol)
	r.sent[id] = symbol
	r.inFlight = append(r.inFlight, func() {
		if r.decoder.AddSource(id, symbol) {
			r.arrived(id)
		}
	})
	k, m := code.Block()
	if _, count := r.encoder.Window(); count == k {
		for range m {
			r.addRepair()
		}
	}
}

func (r *decoderRun) addRepair() {
	if repair, ok := r.encoder.Repair(nil); ok {
		r.inFlight = append(r.inFlight, func() {
			if err := r.decoder.AddRepair(repair); err != nil {
				r.t.Fatalf("a true repair symbol is refused: %v", err)
			}
		})
	}
}

func (r *decoderRun) arrived(id uint64) {
	if r.got[id] {
		r.t.Fatalf("symbol %d came twice", id)
	}
	r.got[id] = true
}

func (r *decoderRun) checkRebuilt() {
	for id, symbol, ok := r.decoder.Next(); ok; id, symbol, ok = r.decoder.Next() {
		r.arrived(id)
		padding, found := bytes.CutPrefix(symbol, r.sent[id])
		if !r.forged && (!found || r.sent[id] == nil || len(bytes.Trim(padding, "\x00")) > 0) {
			r.t.Fatalf("symbol %d is rebuilt as %x, and was %x", id, symbol, r.sent[id])
		}
	}
}
