package engine_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ticklane/ticklane/internal/engine"
	"github.com/ticklane/ticklane/internal/enginetest"
	"github.com/ticklane/ticklane/internal/wire"
	"github.com/ticklane/ticklane/transport/netsim"
)

// takeAll empties a channel, and returns how many bytes it held.
func takeAll(ch *engine.Channel) (bytes int) {
	for ch.Readable() {
		msg, _ := ch.Receive(nil)
		bytes += len(msg)
	}
	return bytes
}

func TestPrioritiesAndWeightsShareTheLink(t *testing.T) {
	sim, pair := connect(1, netsim.DSL(0), enginetest.Config(
		engine.ChannelConfig{Priority: 1, Weight: 3},
		engine.ChannelConfig{Priority: 1},
		engine.ChannelConfig{},
	))
	block := make([]byte, 10_000)
	pair.Client.Act = func(now time.Duration) time.Duration {
		for i := range 3 {
			for pair.Client.Channel(i).Send(now, block, engine.Note{}) {
			}
		}
		return engine.Never
	}
	var got [3]int
	pair.Server.Act = func(time.Duration) time.Duration {
		for i := range got {
			got[i] += takeAll(pair.Server.Channel(i))
		}
		return engine.Never
	}
	sim.Run(4 * time.Second)
	if ratio := float64(got[0]) / float64(got[1]); ratio < 2.8 || ratio > 3.2 || got[2] > got[1]/20 {
		t.Errorf("channels got %v bytes; want 3:1, and next to nothing at the lower priority", got)
	}
}

func TestLargeMessageHoldsUpNoSmallOne(t *testing.T) {
	for _, priority := range []int{-1, 0, 1} {
		sim, pair := connect(1, netsim.DSL(0), enginetest.Config(
			engine.ChannelConfig{Priority: priority, MaxMessageSize: 8 << 20},
			engine.ChannelConfig{},
		))
		pair.Client.Channel(0).Send(sim.Now, make([]byte, 8<<20), engine.Note{})
		sim.Run(time.Second)
		for range 10 {
			pair.Client.Channel(1).Send(sim.Now, make([]byte, 100), engine.Note{})
			pair.Client.Write(sim.Now, make([]byte, 100))
			sim.Run(70 * time.Millisecond)
			if n, _ := pair.Server.Read(make([]byte, 200)); n != 100 || takeAll(pair.Server.Channel(1)) != 100 {
				t.Fatalf("behind a download of priority %d, a small message or write took over 70 ms", priority)
			}
		}
		if pair.Server.Channel(0).Readable() {
			t.Fatal("the download ended too soon to be in the way")
		}
	}
}

func TestStaleMessageIsNotSentAgain(t *testing.T) {
	for _, size := range []int{0, 100, 100_000} {
		config := enginetest.Config(engine.ChannelConfig{Delivery: wire.ReliableUnordered, Lifetime: 100 * time.Millisecond})
		sim, pair := connect(1, netsim.Lossy(40*time.Millisecond, 0), config)
		heals := sim.Now + time.Second
		pair.Client.Tap = func(now time.Duration, _ []byte) bool { return now > heals }
		sender, receiver := pair.Client.Channel(0), pair.Server.Channel(0)
		sender.Send(sim.Now, make([]byte, size), engine.Note{Receipt: true, Tag: 7})
		sim.Run(3 * time.Second)
		if outcome, _ := sender.NextOutcome(); receiver.Readable() || outcome != (engine.Outcome{Tag: 7}) || !pair.Client.Delivered() {
			t.Errorf("size %d: arrived %v, outcome %+v, finished with %v", size, receiver.Readable(), outcome, pair.Client.Delivered())
		}
		sender.Send(sim.Now, []byte("fresh"), engine.Note{})
		sim.Run(time.Second)
		if takeAll(receiver) != len("fresh") {
			t.Errorf("size %d: the channel did not go on", size)
		}
	}
}

func TestConfirmedMessagesSurviveAFullInbox(t *testing.T) {
	sim, pair := connect(1, netsim.Lossy(20*time.Millisecond, 0), enginetest.Config(engine.ChannelConfig{Delivery: wire.Sequenced}))
	sender, receiver := pair.Client.Channel(0), pair.Server.Channel(0)
	for i := range uint64(1000) {
		sender.Send(sim.Now, binary.BigEndian.AppendUint64(make([]byte, 992), i), engine.Note{Receipt: i%2 == 0, Tag: i})
		sim.Run(5 * time.Millisecond)
	}
	sim.Run(2 * time.Second)
	var got []uint64
	for receiver.Readable() {
		msg, _ := receiver.Receive(nil)
		got = append(got, binary.BigEndian.Uint64(msg[992:]))
	}
	confirmed := 0
	for sender.HasOutcome() {
		if o, _ := sender.NextOutcome(); o.Delivered {
			if confirmed++; !slices.Contains(got, o.Tag) {
				t.Fatalf("message %d was confirmed and then evicted", o.Tag)
			}
		}
	}
	if confirmed < 200 || confirmed == 500 || len(got) > 600 || !slices.IsSorted(got) || got[len(got)-1] != 999 {
		t.Errorf("%d confirmed, %d kept, the last being %d", confirmed, len(got), got[len(got)-1])
	}
}

// The time for each byte must not grow with the message, however it is reordered.
func BenchmarkReassembly(b *testing.B) {
	path := netsim.Symmetric(netsim.Link{Delay: 20 * time.Millisecond, Jitter: 5 * time.Millisecond, Reorder: true, Loss: 0.1})
	for _, size := range []int{100_000, 1_000_000, 10_000_000} {
		b.Run(fmt.Sprintf("size=%d", size), func(b *testing.B) {
			sim, pair := connect(1, path, enginetest.Config(engine.ChannelConfig{MaxMessageSize: size}))
			msg := make([]byte, size)
			b.SetBytes(int64(size))
			for b.Loop() {
				pair.Client.Channel(0).Send(sim.Now, msg, engine.Note{})
				sim.RunUntil(engine.Never-1, pair.Server.Channel(0).Readable)
				msg, _ = pair.Server.Channel(0).Receive(msg[:0])
			}
		})
	}
}
