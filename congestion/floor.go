package congestion

import "time"

const (
	// floorLifetime is how long a floor is trusted without being seen again. It
	// is the same for every flow, so that flows which saw one dip dip together.
	floorLifetime = 5 * time.Second
	// floorTolerance is the least change in the floor that counts as a move.
	floorTolerance = 5 * time.Millisecond
	// risesToCompete is how many dips in a row must find a higher floor before
	// another flow is blamed. A new route explains only one.
	risesToCompete = 2
)

// A floor is the round-trip time that the path has when this flow queues nothing.
// It is a mean and not a minimum, since a window must cover the jitter too.
type floor struct {
	rtt       time.Duration // zero until measured
	jitter    time.Duration // spread of the samples around rtt
	lowest    time.Duration // the floor before other flows raised it
	lastDip   time.Duration // what the last dip found
	seenAt    time.Duration // when a round trip last came down to rtt
	rises     uint8
	competing bool // another flow keeps the queue full
}

// observe takes the mean round-trip time of an ordinary round.
func (f *floor) observe(now, rtt time.Duration) {
	if f.rtt == 0 {
		f.rtt, f.lowest, f.lastDip = rtt, rtt, rtt
	}
	if rtt <= f.rtt {
		f.rtt -= (f.rtt - rtt) / 2
		f.lowest = min(f.lowest, f.rtt)
		f.seenAt = now
	}
}

// measure takes the result of a dip, a round in which this flow queued nothing.
func (f *floor) measure(now time.Duration, r *result, packetTime time.Duration) {
	tolerance := floorTolerance + min(f.jitter, r.spread)/2 + packetTime/2
	steady := (r.rtt - f.lastDip).Abs() <= tolerance
	switch {
	case steady && (f.competing || r.rtt <= f.rtt+tolerance), (r.rtt - f.lowest).Abs() <= tolerance:
		f.rises, f.competing, f.lowest = 0, false, r.rtt
	case r.rtt > f.rtt+tolerance:
		f.rises = min(f.rises+1, risesToCompete)
		f.competing = f.rises == risesToCompete
	}
	f.jitter += (r.spread - f.jitter) / 2
	f.rtt, f.lastDip, f.lowest, f.seenAt = r.rtt, r.rtt, min(f.lowest, r.rtt), now
}
