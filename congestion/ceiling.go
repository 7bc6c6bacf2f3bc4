package congestion

import "math"

const (
	lossSlack     = 0.02
	maxRandomLoss = 0.25
)

type ceiling struct {
	rate     float64 // bytes a second; zero while there is none
	wall     float64
	random   float64
	evidence float64
	excess   float64
	step     float64
	previous float64
}

func (c *ceiling) learn(r *result) {
	if r.loss < c.random-2*math.Sqrt(c.random/r.packets) {
		c.evidence = min(c.evidence, r.packets/2)
	}
	c.evidence = min(c.evidence, max(300, 2*r.packets)) + r.packets
	c.random += (min(r.loss, maxRandomLoss) - c.random) * r.packets / c.evidence
}

func (c *ceiling) hit(r *result) bool {
	over := (r.loss - c.random - lossSlack) * r.packets
	c.excess = max(c.excess+over, 0)
	previous := c.previous
	if over <= 0 {
		c.previous = 0
		c.excess = min(c.excess, 2+30*c.random)
		c.rate *= 1 + c.step
		c.step = min(c.step*1.6, 0.5)
		if r.delivered < 1.08*c.wall {
			c.step = min(c.step, 0.04)
		}
		if c.rate > 4*r.carried {
			c.rate = 0
		}
		return false
	}
	c.previous = r.delivered
	if previous == 0 || c.excess < 2+30*c.random {
		return false
	}
	c.excess, c.previous, c.step = 0, 0, 0.01
	c.wall = max(r.delivered, min(previous, 1.25*r.delivered))
	c.rate = c.wall / (1 - c.random)
	return true
}
