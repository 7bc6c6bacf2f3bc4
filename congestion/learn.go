package congestion

import "time"

const (
	// The start ends after flatRounds in a row that each deliver less than
	// startGrowth times the best so far.
	startGrowth = 1.25
	flatRounds  = 3
	// bestRounds is how long a delivery rate stands: once to twice this.
	bestRounds = 4
	// maxEmpty is the rounds with no queue after which the window doubles each time.
	maxEmpty = 7
	// overloadLoss is the lasting loss that no game can be played through.
	// Only a flow within tickRate, in bytes a second, may go on regardless.
	overloadLoss = 0.3
	tickRate     = 48 << 10
	// doubtfulEasings follow a hit at a rate that was thought safe. On a noisy
	// link the likeliest cause is too low an estimate of the noise.
	doubtfulEasings = 4
	// burstyFlight is more than snapshots have in flight.
	burstyFlight = 2 * initialWindow
	// rivalRounds of shrinking would have cleared any queue of our own.
	rivalRounds = 5
	// brimmingRounds in a row that each lose something are no chance on a link with no noise.
	brimmingRounds = 3
	// rivalLoss is more than loss-based flows cause for long.
	rivalLoss = 0.04
)

// learn draws the conclusions from a round that has just been measured.
func (c *adaptive) learn(now time.Duration, r *result) {
	if c.measuring == ignoring {
		return
	}
	c.floor.observeJump(r.jump, c.packetTime())
	if rtt := r.rtt + floorTolerance + c.floor.jitter; rtt < max(c.floor.rtt*3/4, c.ceiling.floor-c.packetTime()/2) {
		c.liftCeiling() // a new route, or a link that sends a packet sooner
	}
	if c.measuring.inDip() {
		c.learnDip(r)
		return
	}
	c.floor.observe(r.rtt)
	c.usualRTT += (r.rtt - c.usualRTT) / 4
	c.loss += (r.loss - c.loss) * min(max(r.packets/128, 1.0/32), 1.0/4)
	c.appLimited = r.appLimited && !c.overdoing(r)

	switch {
	case c.appLimited:
		c.learnAppLimited(now, r)
	case c.measuring == starting:
		c.learnStart(r)
	case c.measuring == easing:
		c.hitWall = false
	default:
		c.learnCapacity(r)
		c.learnRival(r)
		c.steer(r)
	}
}

// overdoing reports whether a flow that runs out of data now and then must be
// controlled like a download all the same: it loses more than any link does, or
// its bursts are large and the path shows the strain.
func (c *adaptive) overdoing(r *result) bool {
	if bytesIn(r.rtt, r.carried) > burstyFlight && (r.heavyLoss() || c.queueShows(r.rtt) || c.ceiling.rate > 0) {
		return true
	}
	return c.loss >= overloadLoss && r.carried > tickRate
}

// learnAppLimited keeps the estimates, and room for twice what the flow sends.
func (c *adaptive) learnAppLimited(now time.Duration, r *result) {
	thin := bytesIn(r.rtt, r.carried) <= thinFlight
	c.best[0] = max(c.best[0], r.delivered)
	c.dipAt, c.swollen, c.hitWall, c.easings = now, 0, false, 0
	// The flow may only be waiting for credit, so the ceiling goes by degrees.
	if c.ceiling.rate *= 1 + maxStep; c.ceiling.rate > 4*c.ceiling.wall {
		c.liftCeiling()
	}
	if thin && r.rtt > c.floor.rtt {
		// Every round of a thin flow is a dip.
		c.floor.reset(c.floor.rtt + (r.rtt-c.floor.rtt)/8)
	}
	if thin || r.rtt < c.floor.rtt+c.target() {
		c.window = max(c.window, c.windowFor(c.capacity()), 2*bytesIn(r.rtt, r.carried))
	}
}

func (c *adaptive) learnStart(r *result) {
	if c.flat++; r.delivered > startGrowth*c.capacity() {
		c.flat = 0
	}
	c.best[0] = max(c.best[0], r.delivered)
	if !c.started && (c.flat >= flatRounds || r.heavyLoss()) {
		c.endStart()
	}
}

func (c *adaptive) learnDip(r *result) {
	if c.measuring == draining {
		return
	}
	if c.dipRTT == 0 || r.rtt < c.dipRTT {
		c.dipRTT = r.rtt
	}
	// Sending less cannot double the delay. If it has, the path changed during
	// the dip, which may have drained nothing.
	if c.sending == dipping || c.dipRTT > 2*c.usualRTT+c.target() {
		return
	}
	old := c.floor
	c.floor.measure(c.dipRTT, c.target())
	c.swollen, c.pressed = 0, 0
	c.depth = min(c.depth+c.depth/16, unknownDepth) // in case it has grown
	if !old.competing && c.floor.rtt > max(old.rtt+c.target(), (old.rtt+c.usualRTT)/2) {
		// Most of the delay was not ours, so shrinking for it was a mistake.
		c.liftCeiling()
		c.best[0] = max(c.best[0], c.settled)
		c.window = max(c.window, c.windowFor(c.settled))
	}
	if c.floor.competing && !old.competing {
		c.compete()
	}
	c.usualRTT = min(c.usualRTT, c.dipRTT) // or our own dip would look like one to join
}

// learnCapacity updates the delivery rate, and the ceiling on it.
func (c *adaptive) learnCapacity(r *result) {
	if c.bestAge++; c.bestAge >= bestRounds {
		c.best, c.bestAge = [2]float64{0, c.best[0]}, 0
	}
	c.best[0] = max(c.best[0], r.delivered)
	queue := r.rtt - c.floor.rtt
	c.learnDepth(r, queue)
	if queue > max(2*c.target(), c.floor.rtt/2) && r.delivered < 0.6*c.capacity() {
		c.best = [2]float64{r.delivered} // a long queue and little delivered: the link has slowed
	}
	// The round after a hit was sent before it was known, and a rival's
	// overflow is for the CUBIC window to answer.
	if c.hitWall || c.floor.competing && c.loss < c.noise.share()+rivalLoss {
		c.hitWall = false
		c.ceiling.rise(r, c.capacity())
		return
	}
	holding := c.ceiling.holding()
	if c.ceiling.update(r, &c.noise, c.capacity()) {
		if queue > minQueue {
			c.depth = queue
		}
		c.hitWall, c.easings, c.ceiling.floor = true, 1, c.floor.lowest
		if holding && c.noise.share() > lossSlack {
			c.easings = doubtfulEasings
		}
		c.best = [2]float64{c.ceiling.wall}
	}
}

// learnDepth finds a buffer that ends just beyond a slow link's long target. Its
// overflow takes mostly small packets, a game's ticks, and too few bytes for a hit.
func (c *adaptive) learnDepth(r *result, queue time.Duration) {
	suspect := r.loss > 0 && c.noise.share() < lossSlack/3 && min(queue, c.target()) > deepQueue/2
	if c.brimming = countIf(suspect, c.brimming, brimmingRounds); c.brimming == brimmingRounds {
		c.depth = queue
	}
	c.depth = max(c.depth, queue)
}

// learnRival spots a loss-based flow sooner than dips alone would. Something has
// raised the floor and the queue is over the target all the same; and either it
// has overflowed, or it stays far longer than flows of our kind would keep it.
// Two dips that agree say that the floor was raised by a new route.
func (c *adaptive) learnRival(r *result) {
	queue, target := r.rtt-c.floor.rtt, c.target()
	c.pressed = countIf(queue > target*5/4, c.pressed, rivalRounds)
	if c.floor.competing || c.floor.suspicion == 0 || c.floor.calm > 0 || queue <= target {
		return
	}
	overflowed := r.loss > 0 && c.noise.share() < lossSlack/3
	if overflowed || c.pressed == rivalRounds && r.rtt-c.floor.lowest > rivalQueue {
		c.compete()
	}
}

func (c *adaptive) liftCeiling() { c.ceiling, c.hitWall, c.easings = ceiling{}, false, 0 }

func (c *adaptive) compete() {
	c.floor.competing, c.floor.calm, c.loss = true, 0, 0
	c.liftCeiling()
	// The flow has been giving way all this while, and CUBIC is slow to win back.
	c.rival = newCubicWindow(2 * c.window)
}

// steer moves the window to where the queue would have met the target.
func (c *adaptive) steer(r *result) {
	queue, target := r.rtt-c.floor.rtt, c.target()
	// Going by the window that was used allows for late acknowledgements and
	// reordering, which hold packets in flight for longer than the samples show.
	want := c.windowFor(max(perSecond(c.used, r.rtt), r.carried))
	c.empty = countIf(queue < target/3, c.empty, maxEmpty)
	c.swollen = countIf(queue > 2*target, c.swollen, swollenToDip)
	switch {
	case queue <= target:
		// An empty queue does not say how much room there is, so look for the
		// end of it ever faster: 1%, 2%, 5% and so on up to 100% a round.
		want *= 1 + float64(int(1)<<c.empty-1)/(1<<maxEmpty)
		c.window = min(max(c.window, want), 2*want)
		c.settled = c.capacity()
	case want < 0.7*c.window:
		c.window = want
	case want < c.window:
		c.window = (c.window + want) / 2 // a small error may be noise
	}
	c.window = min(max(c.window, minWindowPackets*c.mtu), maxWindow)
}

// countIf extends a run, up to limit, or ends it.
func countIf(holds bool, run, limit uint8) uint8 {
	if !holds {
		return 0
	}
	return min(run+1, limit)
}
