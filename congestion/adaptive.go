package congestion

import (
	"math"
	"time"
)

const (
	minWindowPackets = 4
	minRate          = 8 * baseMTU
	minRound         = 10 * time.Millisecond
	minQueue         = 3 * time.Millisecond
	queueScale       = 80 * time.Millisecond
	lossyShare       = 0.01
	cycleRounds      = 8
	dipInterval      = 5 * time.Second
	minDip           = 200 * time.Millisecond
)

type phase uint8

const (
	starting phase = iota
	cruising
	easing
	draining
	dipping
	ignoring
)

// New returns the default controller.
func New() Controller {
	return &adaptive{window: initialWindow, rtt: initialRTT, mtu: baseMTU, measuring: ignoring}
}

type adaptive struct {
	round   round
	floor   floor
	rival   cubicWindow
	ceiling ceiling
	ease    bool

	sending, measuring phase
	marked             bool
	phaseAt            time.Duration
	dipAt              time.Duration
	dipRTT, dipSpread  time.Duration
	usual              time.Duration

	window       float64
	peak, used   float64
	best         [2]float64
	loss, random float64
	evidence     float64
	mtu          float64
	rtt          time.Duration
	age          uint8
	since        uint8
	boost        uint8
	wins         uint8
	over         uint8
	flat         uint8
	lossy        uint8
	wall         bool
	started      bool
	limited      bool
	overload     bool
	before       float64
}

func (c *adaptive) capacity() float64 { return max(c.best[0], c.best[1]) }

func (c *adaptive) packetTime() time.Duration {
	return time.Duration(c.mtu / max(c.capacity(), minRate) * float64(time.Second))
}

func (c *adaptive) target() time.Duration {
	return max(minQueue, time.Duration(math.Sqrt(float64(queueScale)*float64(c.packetTime())))) + c.floor.jitter/2
}

func (c *adaptive) Update(f Feedback) {
	c.mtu = float64(max(f.MTU, baseMTU))
	if f.SmoothedRTT > 0 {
		c.rtt = f.SmoothedRTT
	}
	if f.Timeouts >= outageTimeouts {
		c.measuring, c.marked, c.phaseAt = ignoring, false, f.Now
		return
	}
	c.round.add(&f)
	if c.floor.competing && c.sending != draining && c.sending != dipping {
		c.rival.update(&f)
	}
	if f.Acked == 0 {
		return
	}
	c.peak = max(c.peak, min(float64(f.InFlight+f.Acked+f.Lost)+c.mtu, c.window))
	if c.floor.rtt == 0 && f.RTT > 0 {
		c.floor.observe(f.RTT)
	}
	if !c.started && float64(f.InFlight+f.Acked) >= c.window/2 {
		c.window = min(c.window+float64(f.Acked), maxWindow)
	}
	if !c.marked && f.AckedSentAt >= c.phaseAt {
		if r, ok := c.round.close(&f, c.mtu); ok && c.measuring != ignoring {
			c.learn(f.Now, &r)
		}
		c.marked, c.measuring = true, c.sending
	}
	if c.marked && (c.phaseOver(&f) || c.sending == cruising && c.dipDue(f.Now)) {
		c.sending, c.marked, c.phaseAt = c.nextPhase(f.Now), false, f.Now
		c.used, c.peak = c.peak, 0
	}
}

func (c *adaptive) phaseOver(f *Feedback) bool {
	packets := time.Duration(8)
	switch {
	case c.sending == starting:
		return f.Now-c.phaseAt >= minRound
	case c.sending == draining:
		return true
	case c.ceiling.rate > 0 && c.sending != dipping:
		packets = 24
	}
	return f.Now-c.phaseAt >= max(minRound, 2*c.floor.jitter, min(packets*c.packetTime(), time.Second))
}

func (c *adaptive) dipDue(now time.Duration) bool {
	since := now - c.dipAt
	dipInterval := max(dipInterval, 16*c.floor.lowest)
	if c.floor.competing {
		dipInterval = 8 * time.Second
	}
	fall := c.usual - c.rtt
	return !c.limited && (since > dipInterval || c.over >= 3 && !c.floor.competing ||
		since > dipInterval/2 && fall > max(c.usual-c.floor.lowest, c.target())/5+c.floor.jitter/2)
}

func (c *adaptive) nextPhase(now time.Duration) phase {
	c.since++
	switch {
	case !c.started:
		return starting
	case c.sending == draining:
		c.dipRTT = 0
		return dipping
	case c.sending == dipping && now-c.dipAt < minDip:
		return dipping
	case c.sending == dipping:
		c.over, c.dipAt = 0, now
		return cruising
	case c.limited:
		return cruising
	case c.sending == starting, c.dipDue(now):
		c.dipAt = now
		return draining
	case c.ease:
		c.ease = false
		return easing
	}
	return cruising
}

func (c *adaptive) learn(now time.Duration, r *result) {
	switch c.measuring {
	case draining:
		return
	case dipping:
		c.ceiling.learn(r)
		if c.dipRTT == 0 || r.rtt < c.dipRTT {
			c.dipRTT, c.dipSpread = r.rtt, r.spread
		}
		if c.sending == dipping {
			return
		}
		was, old := c.floor.competing, c.floor.rtt
		c.floor.measure(c.dipRTT, c.dipSpread, c.target()/2)
		c.over = 0
		if c.floor.rtt > old+c.target() {
			c.best[0] = max(c.best[0], c.before)
			c.window = max(c.window, bytesIn(c.floor.rtt+c.target(), c.before))
		}
		if c.floor.competing && !was {
			c.ceiling.rate = 0
			c.rival = newCubicWindow(c.window)
		}
		return
	}
	c.floor.observe(r.rtt)
	c.usual += (r.rtt - c.usual) / 4
	queue, target := r.rtt-c.floor.rtt, c.target()
	c.limited = r.appLimited && c.loss < 0.3
	c.loss += (r.loss - c.loss) * min(0.25, max(r.packets/128, 1.0/32))
	if c.limited {
		c.dipAt = now
		c.ceiling.rate = 0
		c.ceiling.learn(r)
		c.best[0] = max(c.best[0], r.delivered)
		c.overload, c.ease = false, false
		if queue < target {
			c.window = max(c.window, initialWindow, 2*bytesIn(r.rtt, r.carried))
		}
		return
	}
	grew := r.delivered / max(c.capacity(), 1)
	if !c.started {
		c.best[0] = max(c.best[0], r.delivered)
		if c.flat++; grew > 1.25 {
			c.flat = 0
		}
		if c.flat >= 3 || r.lossExceeds(0.25) || queue > 2*target+c.floor.rtt/4 && grew < 1.25 {
			c.started = true
			c.window = bytesIn(c.floor.rtt+target, c.capacity()) + c.mtu
			c.before = c.capacity()
		}
		return
	}
	if c.measuring == starting {
		c.best[0] = max(c.best[0], r.delivered)
		return
	}
	if c.measuring == easing {
		c.ceiling.learn(r)
		if c.ceiling.rate > 0 {
			c.ceiling.rate = c.ceiling.wall / (1 - c.ceiling.random)
		}
		c.overload = false
		return
	}
	if c.age++; c.age >= 4 {
		c.best[0], c.best[1], c.age = 0, c.best[0], 0
	}
	c.best[0] = max(c.best[0], r.delivered)
	if !c.overload && (!c.floor.competing || r.lossExceeds(0.25)) && c.ceiling.hit(r) {
		c.overload, c.ease = true, true
		c.best[0], c.best[1] = c.ceiling.wall, 0
	}

	want := bytesIn(c.floor.rtt+target, max(perSecond(c.used, r.rtt), r.carried))
	if queue > target {
		c.boost = 0
		if want < c.window*0.7 {
			c.window = want
		} else if want < c.window {
			c.window = (c.window + want) / 2
		}
		c.window = max(c.window, minWindowPackets*c.mtu)
		if queue > 2*target {
			c.over = min(c.over+1, 100)
		} else {
			c.over = 0
		}
		return
	}
	c.over = 0
	c.before = c.capacity()
	if queue < target/3 {
		c.boost = min(c.boost+1, 7)
	} else {
		c.boost = 0
	}
	want *= c.boostGain()
	c.window = min(max(c.window, want), 2*want, maxWindow)
}

func (c *adaptive) boostGain() float64 { return 1 + float64(int(1)<<c.boost-1)/128 }

func (c *adaptive) Limits() Limits {
	window, rate, burst := c.window, c.capacity(), 0
	if c.floor.competing {
		window = max(window, c.rival.size)
	}
	least := minWindowPackets * c.mtu
	switch {
	case !c.started, c.limited:
		rate, burst = 2*max(rate, perSecond(window, c.rtt)), tickBurst
	case c.sending == draining, c.sending == dipping:
		gain := min(max(1-4*float64(c.target())/float64(c.floor.rtt), 0.5), 0.8)
		window = min(window, gain*bytesIn(c.floor.lowest+c.floor.jitter, rate))
		rate *= gain
		least /= 2
	default:
		rate = 1.2 * perSecond(window, c.rtt)
		if c.ceiling.rate > 0 {
			rate = min(rate, c.ceiling.rate)
		}
		if c.sending == easing || c.ease {
			rate *= 0.85
		}
	}
	return Limits{
		Window:    int(max(window, least)),
		Rate:      int64(max(rate, minRate)),
		Burst:     burst,
		Capacity:  int64(c.capacity()),
		Congested: c.overload,
	}
}
