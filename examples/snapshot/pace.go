package main

import (
	"time"

	"github.com/ticklane/ticklane/transport"
)

// These are in ticks. A change takes a round trip or two to show, and speeding
// up waits longest, since a wrong guess costs delay.
const (
	maxSkip       = 5
	slowDownAfter = 6
	speedUpAfter  = 20
)

// A pace sends fewer snapshots when the path's capacity falls, so that each is
// still fresh when it arrives. The zero pace sends at every tick.
type pace struct {
	skip          int64 // ticks between one snapshot and the next
	sent, changed int64 // the ticks at which a snapshot last was, and skip
}

// due reports whether to send a snapshot at this tick.
func (p *pace) due(tick int64, stats transport.Stats) bool {
	// Congestion control holds a large flow back in our own queue. It lets a
	// thin one through, to queue in the network and lengthen the round trip.
	delay := stats.QueueWait + stats.RTT - stats.MinRTT
	// The path keeps up if each snapshot is through before the next is sent.
	interval := time.Duration(p.skip+1) * tickLength
	switch held := tick - p.changed; {
	case delay > interval && held >= slowDownAfter && p.skip < maxSkip:
		p.skip, p.changed = p.skip+1, tick
	case delay < interval-tickLength && held >= speedUpAfter:
		p.skip, p.changed = p.skip-1, tick
	}
	if tick-p.sent <= p.skip {
		return false
	}
	p.sent = tick
	return true
}
