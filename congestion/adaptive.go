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
	queueScale       = 60 * time.Millisecond
	lossyShare       = 0.01
	cycleRounds      = 8
)

type phase uint8

const (
	starting phase = iota
	cruising
	pushing
	draining
	dipping
	ignoring
)

// New returns the default controller.
func New() Controller {
	return &adaptive{window: initialWindow, rtt: initialRTT, mtu: baseMTU, measuring: ignoring, boost: 0}
}

type adaptive struct {
	round round
	floor floor
	rival cubicWindow

	sending, measuring phase
	marked             bool
	phaseAt            time.Duration

	window   float64
	best     [2]float64
	loss     float64
	mtu      float64
	rtt      time.Duration
	age      uint8
	boost    uint8
	wins     uint8
	over     uint8
	flat     uint8
	started  bool
	limited  bool
	overload bool
	before   float64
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
	if c.floor.rtt == 0 && f.RTT > 0 {
		c.floor.observe(f.Now, f.RTT)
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
	if c.marked && c.phaseOver(&f) {
		c.sending, c.marked, c.phaseAt = c.nextPhase(f.Now), false, f.Now
	}
}

func (c *adaptive) phaseOver(f *Feedback) bool {
	packets := time.Duration(8)
	switch {
	case c.sending == starting:
		return f.Now-c.phaseAt >= minRound
	case c.sending == draining:
		return true
	case c.loss > lossyShare && c.sending != dipping:
		packets = 24
	}
	return f.Now-c.phaseAt >= max(minRound, 2*c.floor.jitter, min(packets*c.packetTime(), time.Second))
}

func (c *adaptive) nextPhase(now time.Duration) phase {
	switch {
	case !c.started:
		return starting
	case c.sending == draining:
		return dipping
	case c.sending == dipping, c.limited:
		return cruising
	case c.sending == starting, now-c.floor.seenAt > floorLifetime, c.over >= 4 && !c.floor.competing:
		return draining
	case c.sending == cruising && c.loss > lossyShare && (c.wins > 0 || c.age >= cycleRounds-2):
		return pushing
	}
	return cruising
}

func (c *adaptive) learn(now time.Duration, r *result) {
	switch c.measuring {
	case draining:
		return
	case dipping:
		was := c.floor.competing
		c.floor.measure(now, r, c.packetTime())
		c.over = 0
		c.window = max(c.window, bytesIn(c.floor.rtt+c.target(), min(c.capacity(), c.before)))
		if c.floor.competing && !was {
			c.rival = newCubicWindow(c.window)
		}
		return
	}
	c.floor.observe(now, r.rtt)
	queue, target := r.rtt-c.floor.rtt, c.target()
	c.limited = r.appLimited && c.loss < 0.3
	c.overload = r.lossExceeds(c.loss + 0.1)
	c.loss += (r.loss - c.loss) * min(0.25, max(r.packets/128, 1.0/32))
	if c.limited {
		c.best[0] = max(c.best[0], r.delivered)
		c.overload = queue > 100*time.Millisecond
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
		if c.flat >= 3 || r.lossExceeds(0.25) || queue > 2*target+c.floor.rtt/4 && grew < 1.5 {
			c.started = true
			c.window = bytesIn(c.floor.rtt+target, c.capacity()) + c.mtu
			c.before = c.capacity()
		}
		return
	}
	c.age++
	if c.measuring == pushing {
		if c.wins++; grew < 1.08 {
			c.wins = 0
		}
		c.wins = min(c.wins, 3)
	}
	if c.measuring == pushing || c.age > cycleRounds {
		c.best[0], c.best[1], c.age = 0, c.best[0], 0
	}
	c.best[0] = max(c.best[0], r.delivered)
	if c.overload && c.measuring != pushing {
		c.best = [2]float64{r.delivered, 0}
		c.wins = 0
	}

	want := bytesIn(c.floor.rtt+target, r.carried) + c.mtu
	if queue > target {
		c.boost = 0
		if want < c.window*0.7 {
			c.window = want
		} else if want < c.window {
			c.window = (c.window + want) / 2
		}
		if c.over == 0 {
			c.before = c.capacity()
		}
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
	c.window = min(max(c.window, want), 2*bytesIn(c.floor.rtt+target, c.capacity())+c.mtu, maxWindow)
}

func (c *adaptive) boostGain() float64 { return 1 + float64(int(1)<<c.boost-1)/128 }

func (c *adaptive) Limits() Limits {
	window, rate := c.window, c.capacity()
	if c.floor.competing {
		window = max(window, c.rival.size)
	}
	switch {
	case !c.started, c.limited:
		rate = 2 * max(rate, perSecond(window, c.rtt))
	case c.sending == draining, c.sending == dipping:
		window = min(window, 0.6*bytesIn(c.floor.lowest+c.floor.jitter, rate))
		rate *= 0.6
	case c.sending == pushing:
		rate *= (1.2 + 0.2*float64(c.wins)) / (1 - min(c.loss, 0.25))
	case c.loss <= lossyShare:
		rate *= max(1.25, c.boostGain())
	}
	return Limits{
		Window:    int(max(window, minWindowPackets*c.mtu)),
		Rate:      int64(max(rate, minRate)),
		Capacity:  int64(c.capacity()),
		Congested: c.overload,
	}
}
