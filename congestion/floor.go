package congestion

import "time"

const (
	// floorTolerance is the least change in the floor that counts as a move.
	floorTolerance = 4 * time.Millisecond
	// risesToCompete is how many dips must find a higher floor before another
	// flow is blamed. A new route explains one, and a newcomer's start another.
	risesToCompete = 3
	// calmToSettle is how many dips in a row must agree with the one before to
	// show that no other flow is moving the queue.
	calmToSettle = 2
	// maxJitterStep bounds what one stall of a host can add to the jitter.
	maxJitterStep = 20 * time.Millisecond
)

// A floor is the round-trip time that the path has when this flow queues nothing.
// It is a mean and not a minimum, since a window must cover the jitter too.
type floor struct {
	rtt       time.Duration // zero until measured
	jitter    time.Duration // how far the round trip jumps, queues apart
	lowest    time.Duration // the floor before other flows raised it
	lastDip   time.Duration // what the last dip found
	rises     uint8
	calm      uint8
	competing bool // a loss-based flow keeps the queue full
}

// reset takes rtt as the floor, with no other flow in sight.
func (f *floor) reset(rtt time.Duration) {
	*f = floor{rtt: rtt, jitter: f.jitter, lowest: rtt, lastDip: rtt}
}

// observe takes the mean round-trip time of an ordinary round.
func (f *floor) observe(rtt time.Duration) {
	f.rtt = min(f.rtt, rtt+f.jitter/4)
	f.lowest = min(f.lowest, f.rtt)
}

// observeJump takes a round's largest jump. A queue grows by a packet or two
// between samples, so only the rest is jitter.
func (f *floor) observeJump(jump, packetTime time.Duration) {
	jump = max(min(jump, 2*f.jitter+maxJitterStep)-2*packetTime, 0)
	f.jitter += (jump - f.jitter) / 8
}

// measure takes the round-trip time of a dip, in which this flow queued nothing.
func (f *floor) measure(rtt, target time.Duration) {
	tolerance := floorTolerance + (f.jitter+target)/2
	low := (rtt - f.lowest).Abs() <= tolerance
	if f.calm++; !low && (rtt-f.lastDip).Abs() > tolerance/2 {
		f.calm = 0
	}
	// A flow that began beside a rival never saw the true lowest. For it, only
	// a fall by a third says that the rival has left.
	if f.calm >= calmToSettle || low && (!f.competing || rtt < f.lastDip*2/3) {
		f.reset(rtt)
		return
	}
	if rtt > f.rtt+tolerance && !f.competing {
		f.rises++
		f.competing = f.rises >= risesToCompete
	}
	f.rtt, f.lastDip, f.lowest = rtt, rtt, min(f.lowest, rtt)
}
