package congestion

import (
	"math"
	"time"
)

const (
	// minWindowPackets keeps acknowledgements coming when one or two are lost.
	minWindowPackets = 4
	// minRate is eight packets a second.
	minRate = 8 * baseMTU
	// paceGain lets pacing run ahead of the window, so that the window limits.
	paceGain = 1.2
	// Reordering and jitter swell the window without a queue to show for it, so
	// the rate also stays within a multiple of what has been delivered: room to
	// double, or for the ceiling's largest step.
	maxLeap, ceilingLeap = 2.2, 1.1 + maxStep
	// rivalBeta is the share of the window that a loss leaves when competing. It
	// is above CUBIC's, to make up for the dips and for a late start.
	rivalBeta = 0.75
	// maxLossLag keeps the losses of an outage from stretching the rounds after it.
	maxLossLag = 100 * time.Millisecond
	// thinFlight is the most that a flow of ticks has in flight. Such a flow
	// builds no queue worth the name, and giving way would only delay the game.
	thinFlight = initialWindow / 2

	// The queue that a flow aims for is the geometric mean of queueScale and its
	// packet time: 7 ms at 20 Mbit/s, 14 ms at 5. A slower flow thus tolerates
	// more than a faster one, and takes from it until the two are level.
	queueScale = 80 * time.Millisecond
	// A buffer that overflows short of deepQueue scales the target down, by the
	// same factor for all flows, so that they share it by delay and not by loss.
	deepQueue = 40 * time.Millisecond
	// unknownDepth is assumed of a buffer until it overflows.
	unknownDepth = time.Second
	// minQueue covers a host's scheduling delays.
	minQueue = 3 * time.Millisecond
)

// New returns the default controller, which is made for games.
//
// It sizes the window to keep a few milliseconds of queue at the bottleneck, so
// a download fills the link without delaying the ticks beside it. It measures
// how much the path loses at random, and slows down only for loss beyond that.
// When a loss-based flow fills the queue, it competes as CUBIC would. It never
// holds back a flow that sends less than the path carries.
func New() Controller {
	return &adaptive{window: initialWindow, rtt: initialRTT, mtu: baseMTU, depth: unknownDepth, measuring: ignoring}
}

// adaptive is the default controller. This file has what it does for each
// event, phase.go what it sends when, and learn.go what it makes of a round.
type adaptive struct {
	round   round
	floor   floor
	noise   noise
	ceiling ceiling
	rival   cubicWindow // in use while floor.competing

	window  float64
	mtu     float64
	best    [2]float64 // highest delivery rate in this and the last few rounds
	settled float64    // the capacity when the queue was last within the target
	loss    float64    // moving average, whatever the cause
	peak    float64    // most of the window used in the round being sent
	used    float64    // the same for the round before

	rtt      time.Duration // smoothed over a few samples
	depth    time.Duration // of the bottleneck's buffer, as far as an overflow has shown
	usualRTT time.Duration // smoothed over a few rounds
	lossLag  time.Duration // how much longer than rtt a loss takes to be noticed
	phaseAt  time.Duration // when the round being sent began
	phaseRTT time.Duration // rtt at that time
	dipAt    time.Duration // when the present dip began, or the last ended
	dipRTT   time.Duration // the lowest round of the present dip

	// A round is measured one round trip after it is sent.
	sending, measuring phase
	echoed             bool // the round being sent is also the one being measured

	// Counts of rounds.
	bestAge   uint8 // in best[0]
	flat      uint8 // of the start, in a row, that delivered little more
	empty     uint8 // in a row with next to no queue
	swollen   uint8 // in a row with twice the target
	pressed   uint8 // in a row well over the target
	brimming  uint8 // in a row with a long queue and some loss
	easings   uint8 // still to be sent
	sinceEase uint8

	started    bool // the start is over
	dipped     bool // the first dip is over
	appLimited bool // in the last round measured
	hitWall    bool // a wall was hit, and no easing round has been measured
}

func (c *adaptive) Update(f Feedback) {
	c.mtu = float64(max(f.MTU, baseMTU))
	if f.SmoothedRTT > 0 {
		c.rtt = f.SmoothedRTT
	}
	if f.Timeouts >= outageTimeouts {
		// The full window stops the flow. What an outage does to the packets in
		// flight says nothing about the path that will come back.
		c.measuring, c.echoed, c.phaseAt = ignoring, false, f.Now
		c.noise.cancel()
		return
	}
	c.round.add(&f)
	c.noise.add(&f, c.mtu)
	if f.Lost > 0 {
		c.lossLag += (min(max(f.Now-f.LostSentAt-c.rtt, 0), maxLossLag) - c.lossLag) / 8
	}
	if c.floor.competing && !c.sending.inDip() {
		c.rival.update(&f, rivalBeta)
	}
	if f.Acked == 0 {
		return
	}
	if c.floor.rtt == 0 {
		if f.RTT <= 0 {
			return
		}
		c.floor.reset(f.RTT)
		c.phaseAt, c.usualRTT = f.AckedSentAt, f.RTT
	}
	flight := float64(f.InFlight + f.Acked + f.Lost)
	c.peak = max(c.peak, min(flight+c.mtu, c.window))
	if !c.started {
		c.start(&f, flight)
	}
	if !c.echoed && f.AckedSentAt >= c.phaseAt {
		if r, ok := c.round.close(&f, c.mtu); ok {
			c.learn(f.Now, &r)
		}
		c.echoed, c.measuring = true, c.sending
	}
	if c.echoed && c.phaseOver(f.Now) {
		c.beginPhase(f.Now)
	}
}

// start doubles the window each round trip, until a queue shows. It does not
// wait for the end of a round, by when the queue would be twice as long.
func (c *adaptive) start(f *Feedback, flight float64) {
	// Once the link is full the delivery rate stops growing, and so does the window.
	useful := 2*bytesIn(c.floor.rtt+c.floor.jitter+minQueue, float64(f.Sample.Rate)) + initialWindow
	if flight >= c.window/2 && c.window < useful {
		c.window = min(c.window+float64(f.Acked), maxWindow)
	}
	if (!c.appLimited || flight > burstyFlight) && c.capacity() > 0 && c.queueShows(c.rtt) {
		c.best[0] = max(c.best[0], float64(f.Sample.Rate))
		c.endStart()
	}
}

// queueShows reports whether a round-trip time is too long for jitter to explain.
func (c *adaptive) queueShows(rtt time.Duration) bool { return rtt > c.floor.rtt*5/4+2*c.target() }

func (c *adaptive) endStart() {
	c.started, c.settled = true, c.capacity()
	c.window = c.windowFor(c.capacity()) + c.mtu
}

func (c *adaptive) Limits() Limits {
	window, least := c.window, minWindowPackets*c.mtu
	if c.floor.competing {
		window = max(window, c.rival.size)
	}
	rate, burst := perSecond(window, c.rtt), 0
	switch {
	case !c.started:
		rate, burst = 2*rate, tickBurst
	case c.appLimited:
		rate, burst = 2*c.capacity(), tickBurst
		if c.ceiling.rate > 0 {
			rate = min(rate, c.ceiling.rate)
		}
	case c.sending.inDip():
		rate = c.dipGain() * c.capacity()
		window, least = min(window, bytesIn(c.floor.lowest+c.floor.jitter, rate)), least/2
	case c.ceiling.rate == 0:
		rate = min(rate*paceGain, maxLeap*c.capacity())
	case c.easings > 0, c.sending == easing:
		// The ceiling may have risen past the wall, whose drops are not noise.
		rate = min(rate*paceGain, easeGain*min(c.ceiling.rate, c.capacity()))
	default:
		// Packets lost at random take their share of the rate too.
		rate = min(rate*paceGain, min(holdGain*c.ceiling.rate, ceilingLeap*c.capacity())/(1-c.noise.share()))
	}
	capacity := c.capacity()
	if c.appLimited && !c.started {
		capacity = 0 // the flow has never asked the path for more
	}
	return Limits{
		Window:    int(min(max(window, least), maxWindow)),
		Rate:      int64(max(rate, minRate)),
		Burst:     burst,
		Capacity:  int64(capacity),
		Congested: c.congested(),
	}
}

// congested reports whether a flow that fills the path is to blame for its loss:
// on a link that loses nothing when it holds back, under a ceiling, beside a
// rival or behind a swollen queue.
func (c *adaptive) congested() bool {
	clean := c.noise.share() < lossSlack/3 && (c.started || max(c.peak, c.used) > thinFlight)
	return !c.appLimited && (clean || c.ceiling.rate > 0 || c.floor.competing || c.swollen > 0)
}

func (c *adaptive) capacity() float64 { return max(c.best[0], c.best[1]) }

func (c *adaptive) packetTime() time.Duration {
	return time.Duration(c.mtu / max(c.capacity(), minRate) * float64(time.Second))
}

// target returns the queueing delay that the flow aims for.
func (c *adaptive) target() time.Duration {
	scale := float64(min(c.depth, deepQueue)) / float64(deepQueue)
	queue := time.Duration(math.Sqrt(float64(queueScale)*float64(c.packetTime())) * scale)
	return max(min(queue, c.depth/2), minQueue, c.packetTime()) + c.floor.jitter
}

// windowFor returns the window that keeps the target queue at a given rate.
func (c *adaptive) windowFor(rate float64) float64 {
	return bytesIn(c.floor.rtt+c.target(), rate)
}
