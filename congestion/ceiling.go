package congestion

import (
	"math"
	"time"
)

const (
	// lossSlack is the loss above the noise that passes without remark.
	lossSlack = 0.015
	// easeGain and holdGain set the rate, as shares of the ceiling, for the round
	// after a hit and for those that follow.
	easeGain = 0.9
	holdGain = 0.94
	// The ceiling rises by a step each round, and the step grows by stepGrowth
	// up to maxStep. It starts at boldStep, since a first hit may be a false
	// alarm, and at waryStep when two hits agree to within sameWall.
	boldStep   = 0.06
	waryStep   = 0.005
	creepStep  = 0.03
	maxStep    = 0.25
	stepGrowth = 1.2
	sameWall   = 0.2
	// After a repeated hit the ceiling stays put while debtPerLoss packets are
	// sent for each one lost, which keeps overflow to a few percent. The wait
	// is bounded, since the wall may move.
	debtPerLoss   = 80
	maxDebtRounds = 24
	maxDebtTime   = time.Second
)

// A ceiling bounds the rate where the bottleneck drops before it delays: at a
// policer, or a queue shallower than the target. Elsewhere there is none.
type ceiling struct {
	rate     float64 // bytes a second delivered; zero while there is no ceiling
	wall     float64 // what was delivered at the last hit
	step     float64
	excess   float64 // running sum of packets lost beyond the noise
	debt     float64 // packets to send before the ceiling rises
	previous float64 // what the round before delivered, if it lost too much as well

	floor time.Duration // the path's lowest round-trip time at the last hit
}

// update takes a round, and reports whether the flow has hit a wall. That takes
// two bad rounds in a row, since a radio link's fade spoils only one.
func (c *ceiling) update(r *result, n *noise, capacity float64) (hit bool) {
	random := n.share()
	limit := 1 + 40*(random+n.doubt()) // the noisier the link, the more packets chance explains
	over := (r.loss - random - lossSlack - n.doubt()) * r.packets
	c.excess = max(c.excess+over, 0)
	if over <= 0 {
		c.previous, c.excess = 0, min(c.excess, limit/2)
		c.rise(r, capacity)
		return false
	}
	previous := c.previous
	c.previous = r.delivered
	if previous == 0 || c.excess < limit {
		return false
	}
	// The better round counts, unless a policer's burst allowance flattered it.
	wall := max(r.delivered, min(previous, (1+sameWall)*r.delivered))
	// On a noisy link these rounds were picked for their bad luck.
	wall *= 1 + math.Sqrt(random/r.packets)
	// A round that stalled on a timeout delivered less than its loss explains.
	wall = max(wall, 0.8*capacity*(1-r.loss))
	step := boldStep
	if math.Abs(wall-c.wall) < sameWall*wall {
		// Noise causes false hits, which must be made good. The last term adds
		// a fifth of a packet a round, so that small flows gain on large ones.
		step = waryStep + random/10 + 0.2/r.packets
	}
	debt := 0.0
	if c.rate > 0 {
		debt = min((c.excess-limit)*debtPerLoss, maxDebtRounds*r.packets, bytesIn(maxDebtTime, wall)/baseMTU)
	}
	*c = ceiling{rate: wall, wall: wall, step: step, debt: debt}
	return true
}

func (c *ceiling) rise(r *result, capacity float64) {
	if c.debt > 0 {
		c.debt -= r.packets
		return
	}
	c.rate *= 1 + c.step
	// A policer's bucket lets a flow run well past the wall before it drops,
	// and what is sent meanwhile must not be much more still.
	if c.step < creepStep || c.step >= boldStep || c.rate > 1.5*c.wall {
		c.step = min(c.step*stepGrowth, maxStep)
	}
	if c.rate > 4*capacity {
		c.rate = 0 // something else has long been the limit
	}
}

// holding reports whether the flow still sends less than the last wall let through.
func (c *ceiling) holding() bool { return c.rate > 0 && holdGain*c.rate < c.wall }
