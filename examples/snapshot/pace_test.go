package main

import (
	"testing"
	"time"

	"github.com/ticklane/ticklane/transport"
)

func TestPaceFollowsCapacityDownAndUp(t *testing.T) {
	const ms = time.Millisecond
	var (
		p    pace
		tick int64
	)
	for _, phase := range []struct {
		name  string
		stats transport.Stats
		want  int // snapshots in sixty ticks, once settled
	}{
		{"empty", transport.Stats{RTT: 100 * ms}, 60},
		{"queue in the network", transport.Stats{RTT: 170 * ms}, 30},
		{"queue at the sender", transport.Stats{RTT: 100 * ms, QueueWait: 120 * ms}, 20},
		{"hopeless", transport.Stats{RTT: 5 * time.Second}, 10},
		{"empty again", transport.Stats{RTT: 100 * ms}, 60},
	} {
		sent := 0
		phase.stats.MinRTT = 100 * ms
		for i := range 180 {
			if tick++; p.due(tick, phase.stats) && i >= 120 {
				sent++
			}
		}
		if sent != phase.want {
			t.Errorf("%s: sent %d snapshots, want %d", phase.name, sent, phase.want)
		}
	}
}
