package engine

import (
	"time"

	"github.com/ticklane/ticklane/congestion"
	"github.com/ticklane/ticklane/internal/wire"
)

// Thin lanes may run this many bytes ahead of the pacer, and as many in each
// round trip ahead of the window, so that a tick does not wait for a download's
// turn. The pacer collects the debt from what follows.
const thinOverdraft = 6000

// pacing holds sending to what the congestion controller allows.
type pacing struct {
	controller congestion.Controller
	limits     congestion.Limits
	pacer      congestion.Pacer
	sampler    sampler
	// resumeAt is when the pacer releases data that is waiting for it.
	resumeAt time.Duration
	// overdraft is the bytes sent beyond the window since overdraftAt. It is
	// not judged by the flight, which exceeds a window that has just been cut.
	overdraft   int
	overdraftAt time.Duration
	probed      bool // the last feedback was a first probe timeout
}

// An allowance is which lanes may fill the next packet.
type allowance uint8

const (
	noLane allowance = iota
	thinLanes
	anyLane
)

// ResetPath forgets what was known of the path, because it is a new one.
func (c *Conn) ResetPath() {
	c.pacing = pacing{controller: c.config.NewController(), resumeAt: Never}
	c.recovery.rtt.Guess(c.recovery.rtt.Smoothed())
	c.recovery.timeouts = 0
	c.mtu.reset(c.peer.maxDatagram)
	c.readLimits()
}

func (c *Conn) readLimits() {
	limits := c.pacing.controller.Limits()
	if limit := c.config.MaxSendRate; limit > 0 {
		limits.Capacity = min(limits.Capacity, limit)
		if limits.Rate <= 0 || limits.Rate > limit {
			limits.Rate = limit
		}
	}
	c.pacing.limits = limits
	if limits.Err != nil {
		c.Abort(wire.Close{Cause: wire.CauseOverload, Reason: limits.Err.Error()})
	}
}

func (c *Conn) feedback(now time.Duration, fb *congestion.Feedback) {
	fb.Now, fb.MTU = now, c.mtu.size()
	fb.InFlight, fb.SmoothedRTT = c.recovery.flight.Bytes(), c.recovery.rtt.Smoothed()
	c.pacing.controller.Update(*fb)
	if fb.Acked > 0 && fb.AckedSentAt >= c.pacing.overdraftAt {
		c.pacing.overdraft = 0
	}
	// If nothing was missing, the probe only hurried an ack that was being held.
	if c.pacing.probed && fb.Acked > 0 && fb.Lost == 0 && fb.InFlight == 0 {
		c.recovery.rtt.ExpectAckDelay(wire.MaxAckDelay)
	}
	c.pacing.probed = fb.Timeouts == 1
	c.readLimits()
}

// allowance also notes when the pacer will next raise it.
func (c *Conn) allowance(now time.Duration) allowance {
	p := &c.pacing
	p.resumeAt = Never
	windowFull := c.recovery.flight.Bytes() >= p.limits.Window
	switch {
	case c.recovery.full():
		return noLane
	case c.recovery.probes > 0:
		return anyLane
	case windowFull && p.overdraft >= thinOverdraft:
		return noLane
	}
	release := p.pacer.Next(now, p.limits)
	switch {
	case release <= now && !windowFull:
		return anyLane
	case release <= now:
		return thinLanes
	}
	if thinRelease := release - c.timeToSend(thinOverdraft); thinRelease > now {
		p.resumeAt = thinRelease
		return noLane
	}
	if !windowFull {
		p.resumeAt = release
	}
	return thinLanes
}

// nextLane returns the lane to send from, within an allowance.
func (c *Conn) nextLane(now time.Duration, a allowance) (next candidate, ok bool) {
	next, passedOver := c.pick(now, a == thinLanes)
	if next.lane == nil && !passedOver {
		c.pacing.resumeAt = Never
		// An overloaded channel that drops what is stale runs dry too, so the
		// application is the limit only if there was room to spare.
		if flight := c.recovery.flight.Bytes(); a == anyLane && flight < c.pacing.limits.Window/4*3 {
			c.pacing.sampler.idle(flight)
		}
	}
	return next, next.lane != nil && a != noLane
}

// paced charges for a packet that elicits an ack.
func (c *Conn) paced(now time.Duration, size int) rateStamp {
	p := &c.pacing
	p.pacer.Sent(now, p.limits, size)
	if c.recovery.flight.Bytes() >= p.limits.Window {
		if p.overdraft == 0 {
			p.overdraftAt = now
		}
		p.overdraft += size
	}
	return p.sampler.sent(now, c.recovery.flight.Bytes(), size)
}

// timeToSend returns how long some bytes take at the pacing rate.
func (c *Conn) timeToSend(bytes int) time.Duration {
	if c.pacing.limits.Rate <= 0 {
		return 0
	}
	return time.Duration(bytes) * time.Second / time.Duration(c.pacing.limits.Rate)
}

// timeToDeliver is timeToSend for a flow that the window may hold below that rate.
func (c *Conn) timeToDeliver(bytes int) time.Duration {
	if capacity := c.pacing.limits.Capacity; capacity > 0 {
		return max(c.timeToSend(bytes), time.Duration(bytes)*time.Second/time.Duration(capacity))
	}
	return c.timeToSend(bytes)
}

// mayProbeMTU spares connections that have sent no data, and paths in trouble.
func (c *Conn) mayProbeMTU() bool {
	return c.state == Open && c.counters.PacketsSent > 4 && c.acks.dataAt > 0 && c.recovery.timeouts == 0 &&
		(c.stream != nil || c.channels != nil)
}

// hedge sends a small packet's data once more, at once, if it has already been
// lost twice. A third loss is what a game's worst delays are made of, and
// second losses are rare enough that the copies cost about 1%.
func (c *Conn) hedge(l *load, size int) {
	r := &c.recovery
	resent := uint32(c.counters.Resent)
	l.resends, r.resent = resent != r.resent, resent
	if l.resends && r.lostAgain {
		r.lostAgain = false
		if l.rate.appLimited && size <= mtuFloor/2 {
			c.requeue(l)
		}
	}
}
