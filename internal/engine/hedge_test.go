package engine_test

import (
	"testing"
	"time"

	"github.com/ticklane/ticklane/fec"
	"github.com/ticklane/ticklane/internal/engine"
	"github.com/ticklane/ticklane/internal/enginetest"
	"github.com/ticklane/ticklane/transport/netsim"
)

func withoutRepair() *engine.Config {
	config := enginetest.Config(engine.ChannelConfig{}, engine.ChannelConfig{})
	config.Repair = fec.Off
	return config
}

func TestOnlyASecondLossIsHedged(t *testing.T) {
	const marked = 400 // larger than any other packet but the MTU probe
	for drops, want := range []int{1, 2, 4} {
		sim, pair := connect(1, netsim.Lossy(100*time.Millisecond, 0), withoutRepair())
		pair.Client.Ticks(0, 20, sim.Now, time.Second/60)
		sim.Run(time.Second)
		copies := 0
		pair.Client.Tap = func(_ time.Duration, datagram []byte) bool {
			if len(datagram) < marked {
				return true
			}
			copies++
			return copies > drops
		}
		message := pair.Client.Ticks(1, marked, sim.Now, time.Hour)
		if sim.Run(time.Second); copies != want || len(message.Delays) != 1 {
			t.Errorf("after %d losses: sent %d times, want %d; delivered %d times", drops, copies, want, len(message.Delays))
		}
	}
}

// The bounds are what quic-go takes on this link.
func TestTicksThroughLossWithoutRepair(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	sim, pair := connect(1, netsim.Lossy(100*time.Millisecond, 0.1), withoutRepair())
	up, down := pair.Client.Ticks(0, 100, sim.Now, time.Second/60), pair.Server.Ticks(0, 100, sim.Now, time.Second/60)
	sim.Run(3 * time.Minute)
	up.Delays = append(up.Delays, down.Delays...)
	bytes := (pair.Client.Out.Stats().Bytes + pair.Server.Out.Stats().Bytes) / int64(len(up.Delays))
	if p99 := up.Percentile(99); p99 > 305*time.Millisecond || bytes > 192 {
		t.Errorf("p99 %v for %d bytes a message, want 305ms and 192", p99, bytes)
	}
}
