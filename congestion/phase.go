package congestion

import "time"

// A phase is how the packets of one round are sent.
type phase uint8

const (
	starting phase = iota // doubling the window
	cruising              // holding the target queue
	easing                // just under the ceiling, to see what is lost anyway
	draining              // well under the capacity, until the queue has gone
	dipping               // the same, to measure the floor
	ignoring              // not to be measured
)

func (p phase) inDip() bool { return p == draining || p == dipping }

const (
	// minRound is long enough to average out a host's scheduling and batching.
	minRound = 20 * time.Millisecond
	// maxRound bounds the wait for enough packets on a very slow path.
	maxRound = time.Second
	// A round lasts for at least this many packets: more where loss is judged.
	dipPackets     = 6
	cruisePackets  = 8
	ceilingPackets = 12
	easePackets    = 28
	// easeInterval is the rounds between easings while the noise is in doubt.
	easeInterval = 12

	// dipInterval is the time between dips, which cost about 2% of a download.
	// It is at least dipRoundTrips, to keep that so on a long path.
	dipInterval   = 5 * time.Second
	dipRoundTrips = 16
	// rivalDipInterval is longer, since a rival takes what a dip gives up.
	rivalDipInterval = 8 * time.Second
	// minDipInterval keeps flows from joining each other's dips for ever.
	minDipInterval = time.Second
	// minDip, with twice the queueing delay, gives other flows the time to join in.
	minDip = 200 * time.Millisecond
	// swollenToDip is the rounds that a smaller window takes to show. A queue
	// that outlasts them is not this flow's, or not a queue.
	swollenToDip = 3
)

func (c *adaptive) phaseOver(now time.Duration) bool {
	age := now - c.phaseAt
	packets := cruisePackets
	switch {
	case c.sending == starting:
		return c.started || age >= minRound
	case c.sending == draining:
		return true
	case age < minRound:
		return false
	case c.sending == cruising && c.dipDue(now):
		return true
	case c.sending == dipping:
		packets = dipPackets
	case c.sending == easing:
		packets = easePackets
	case c.ceiling.rate > 0:
		packets = ceilingPackets
	}
	return age >= max(2*c.floor.jitter, c.lossLag, min(time.Duration(packets)*c.packetTime(), maxRound))
}

func (c *adaptive) beginPhase(now time.Duration) {
	next := c.nextPhase(now)
	if next != c.sending {
		c.noise.end(now)
		if c.sending == dipping {
			c.dipAt, c.swollen = now, 0
			if !c.dipped {
				// The first dip was at a rate that is only a guess, so check it soon.
				c.dipAt, c.dipped = now-dipInterval*2/3, true
			}
		}
		switch next {
		case draining:
			c.dipAt = now
		case dipping:
			c.dipRTT = 0
			c.noise.begin(now)
		case easing:
			c.sinceEase = 0
			c.noise.begin(now)
		case starting, cruising, ignoring:
		}
	}
	if next == easing && c.easings > 0 {
		c.easings--
	}
	c.sinceEase = min(c.sinceEase+1, easeInterval+1)
	c.sending, c.echoed, c.phaseAt, c.phaseRTT = next, false, now, c.rtt
	c.used, c.peak = c.peak, 0
}

func (c *adaptive) nextPhase(now time.Duration) phase {
	switch {
	case !c.started:
		return starting
	case c.appLimited:
		return cruising
	case c.sending == draining:
		return dipping
	case c.sending == dipping:
		stillFalling := c.phaseRTT-c.rtt > c.floor.lowest/8+2*c.target()
		if stillFalling || now-c.dipAt < minDip+2*(c.usualRTT-c.floor.lowest) {
			return dipping
		}
		return cruising
	case c.dipDue(now):
		return draining
	case c.easings > 0, c.ceiling.rate > 0 && c.sinceEase > easeInterval && c.noise.wanted():
		return easing
	}
	return cruising
}

// dipDue reports whether to measure the floor. The true floor shows only when
// all flows dip at once, so a falling queue is taken for another flow's dip, and
// joined: the more readily, the nearer our own is. Flows fall into step that way.
func (c *adaptive) dipDue(now time.Duration) bool {
	interval := max(dipInterval, dipRoundTrips*c.floor.lowest)
	switch {
	case c.appLimited:
		return false
	case !c.dipped:
		return true
	case c.floor.competing:
		interval = rivalDipInterval
	case c.swollen >= swollenToDip, c.pressed == rivalRounds && c.capacity() < 0.7*c.settled:
		return true
	}
	age, fall := now-c.dipAt, c.usualRTT-c.rtt-c.floor.jitter/2
	queue := max(c.usualRTT-c.floor.lowest, c.target())
	switch {
	case age > interval:
		return true
	case age > interval/2:
		return fall > queue/8
	}
	return age > minDipInterval && queue > 2*c.target() && fall > queue*3/10
}

// dipGain returns the share of the capacity to send in a dip: low enough to
// drain four times the target in a round trip.
func (c *adaptive) dipGain() float64 {
	return min(max(1-4*float64(c.target())/float64(c.floor.rtt), 0.5), 0.8)
}
