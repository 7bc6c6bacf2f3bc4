package congestion

import "time"

const (
	// floorTolerance is the least change in the floor that counts as a move.
	floorTolerance = 4 * time.Millisecond
	// rivalQueue is more than flows of this controller keep between them.
	rivalQueue = 60 * time.Millisecond
	// Suspicion of a rival grows with each dip that finds a higher floor, or a
	// far higher one still moving. A new route explains two points, never three.
	suspicionToCompete = 3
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
	suspicion uint8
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
	// a steep fall says that the rival has left.
	left := rtt <= f.lowest+tolerance && rtt < f.lastDip*6/10
	if f.calm >= calmToSettle || left || low && !f.competing {
		f.reset(rtt)
		return
	}
	switch {
	case f.competing:
	case rtt > f.rtt+max(tolerance, rivalQueue):
		f.suspicion += 2
	case rtt > f.rtt+tolerance, f.calm == 0 && rtt > f.lowest+rivalQueue:
		f.suspicion++
	}
	f.competing = f.competing || f.suspicion >= suspicionToCompete
	f.rtt, f.lastDip, f.lowest = rtt, rtt, min(f.lowest, rtt)
}
