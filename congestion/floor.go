package congestion

import "time"

const (
	// floorTolerance is the least change in the floor that counts as a move.
	floorTolerance = 4 * time.Millisecond
	// risesToCompete is how many dips must find a higher floor before another
	// flow is blamed. A new route explains only one.
	risesToCompete = 2
)

// A floor is the round-trip time that the path has when this flow queues nothing.
// It is a mean and not a minimum, since a window must cover the jitter too.
type floor struct {
	rtt       time.Duration // zero until measured
	jitter    time.Duration // spread of the samples around rtt
	lowest    time.Duration // the floor before other flows raised it
	lastDip   time.Duration // what the last dip found
	calm      uint8
	rises     uint8
	competing bool // another flow keeps the queue full
}

// observe takes the mean round-trip time of an ordinary round.
func (f *floor) observe(rtt time.Duration) {
	if f.rtt == 0 {
		f.rtt, f.lowest, f.lastDip = rtt, rtt, rtt
	}
	f.rtt = min(f.rtt, rtt+f.jitter/4)
	f.lowest = min(f.lowest, f.rtt)
}

// measure takes the result of a dip, in which this flow queued nothing.
func (f *floor) measure(rtt, spread, slack time.Duration) {
	tolerance := floorTolerance + f.jitter/2 + slack
	low := (rtt - f.lowest).Abs() <= tolerance
	if f.calm++; !low && (rtt-f.lastDip).Abs() > tolerance/2 {
		f.calm = 0
	}
	switch {
	case f.calm >= 2, low && (!f.competing || rtt < f.lastDip*2/3):
		f.rises, f.calm, f.competing, f.lowest = 0, 0, false, rtt
	case rtt > f.rtt+tolerance:
		f.rises = min(f.rises+1, risesToCompete)
		f.competing = f.rises == risesToCompete
	}
	if f.rises > 0 {
		spread = min(spread, f.jitter+floorTolerance*2)
	}
	f.jitter += (spread - f.jitter) / 2
	f.rtt, f.lastDip, f.lowest = rtt, rtt, min(f.lowest, rtt)
}
