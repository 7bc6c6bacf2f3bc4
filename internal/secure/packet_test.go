package secure

import (
	"bytes"
	"fmt"
	"testing"
)

const testHeader, testPayload = "header:", "payload"

type sealedPacket struct {
	bytes  []byte
	number uint64
	phase  bool
}

func seal(s *Sealer, number uint64) sealedPacket {
	return sealedPacket{s.Seal([]byte(testHeader+testPayload), len(testHeader), number), number, s.Phase()}
}

func (p sealedPacket) opens(o *Opener) bool {
	payload, ok := o.Open(bytes.Clone(p.bytes), len(testHeader), p.number, p.phase)
	return ok && string(payload) == testPayload
}

func newPair() (*Sealer, *Opener) {
	sealer, opener := NewSealer(Key{7}), NewOpener(Key{7})
	return &sealer, &opener
}

func TestAnyChangeIsRejected(t *testing.T) {
	sealer, opener := newPair()
	good := seal(sealer, 5)
	if !bytes.HasPrefix(good.bytes, []byte(testHeader)) || bytes.Contains(good.bytes, []byte(testPayload)) {
		t.Fatalf("sealed packet = %q, want a clear header and a hidden payload", good.bytes)
	}
	bad := []sealedPacket{{good.bytes, 6, false}, {good.bytes, 5 + 1<<32, false}, {good.bytes, 5, true}}
	for i := range good.bytes {
		bad = append(bad, sealedPacket{flipBit(good.bytes, i), 5, false}, sealedPacket{good.bytes[:i], 5, false})
	}
	for _, p := range bad {
		if _, ok := opener.Open(bytes.Clone(p.bytes), len(testHeader), p.number, p.phase); ok {
			t.Errorf("opened %+v", p)
		}
	}
	if !good.opens(opener) {
		t.Error("the real packet no longer opens")
	}
}

func TestOpenerFollowsRotationsThroughReordering(t *testing.T) {
	sealer, opener := newPair()
	for base := uint64(0); base < 50; base += 10 {
		late, tooLate := seal(sealer, base+3), seal(sealer, base+4)
		sealer.Rotate()
		first, second := seal(sealer, base+5), seal(sealer, base+6)
		for _, p := range []sealedPacket{second, late, first} {
			if !p.opens(opener) {
				t.Fatalf("packet %d does not open", p.number)
			}
			if opener.Phase() != sealer.Phase() {
				t.Fatalf("after packet %d the phases differ", p.number)
			}
		}
		opener.DropPrevious()
		if tooLate.opens(opener) {
			t.Fatalf("packet %d opens with a dropped key", tooLate.number)
		}
	}
}

func TestEveryRotationGivesANewKey(t *testing.T) {
	sealer, _ := newPair()
	seen := map[string]bool{}
	for range 8 {
		seen[string(seal(sealer, 0).bytes)] = true
		sealer.Rotate()
	}
	if len(seen) != 8 {
		t.Errorf("8 generations gave %d keys", len(seen))
	}
}

func TestForgedPhaseRotatesNothing(t *testing.T) {
	sealer, opener := newPair()
	forged := make([]byte, 40)
	allocs := testing.AllocsPerRun(10, func() { opener.Open(forged, len(testHeader), 1000, true) })
	if allocs != 0 {
		t.Errorf("each forgery after the first allocates %v times", allocs)
	}
	if opener.Phase() || !seal(sealer, 1).opens(opener) {
		t.Error("a forgery moved the current key")
	}
	sealer.Rotate()
	if !seal(sealer, 2).opens(opener) {
		t.Error("a forgery spoiled the next key")
	}
}

func TestForgeryLimit(t *testing.T) {
	sealer, opener := newPair()
	opener.forgeries = maxForgeries - 1
	if !seal(sealer, 0).opens(opener) {
		t.Fatal("refused a packet below the limit")
	}
	opener.Open(make([]byte, 40), len(testHeader), 1, false)
	if seal(sealer, 1).opens(opener) {
		t.Error("opened a packet past the limit")
	}
}

func TestPacketsDoNotAllocate(t *testing.T) {
	sealer, opener := newPair()
	buf := make([]byte, 1200)
	allocs := testing.AllocsPerRun(100, func() {
		if _, ok := opener.Open(sealer.Seal(buf[:1200-TagSize], 7, 1), 7, 1, false); !ok {
			t.Fatal("does not open")
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations for a packet", allocs)
	}
}

func BenchmarkSealAndOpen(b *testing.B) {
	for _, size := range []int{128, 1472} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			sealer, opener := newPair()
			buf := make([]byte, size)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for number := uint64(0); b.Loop(); number++ {
				if _, ok := opener.Open(sealer.Seal(buf[:size-TagSize], 7, number), 7, number, false); !ok {
					b.Fatal("does not open")
				}
			}
		})
	}
}
