package congestion

import (
	"errors"
	"fmt"
	"time"
)

// ErrOverload is what [Limits].Err wraps once the circuit breaker of a
// fixed-rate controller has tripped.
var ErrOverload = errors.New("congestion: the path does not carry the fixed rate")

// The circuit breaker (RFC 8084) trips when more than breakerLoss of the bytes
// are lost in each of breakerPeriods periods in a row. An outage spoils one or
// two periods only, and a radio link loses less.
const (
	breakerLoss    = 0.25
	breakerPeriods = 5
	breakerPeriod  = time.Second
	// breakerBytes extends a period until it holds enough packets to judge.
	breakerBytes = 32 * baseMTU
)

// NewFixed returns a controller that sends at a constant rate whatever the path
// does. It is for networks whose capacity is reserved, not for the Internet.
//
// If over a quarter of what it sends is lost for five seconds on end, its
// [Limits] carry [ErrOverload], and package transport closes the connection
// with CauseOverload. A rate that is not positive closes it at once.
func NewFixed(bytesPerSecond int64) Controller {
	c := &fixed{rate: bytesPerSecond, rtt: initialRTT}
	if bytesPerSecond <= 0 {
		c.err = fmt.Errorf("congestion: fixed rate of %d bytes a second is not positive", bytesPerSecond)
	}
	return c
}

type fixed struct {
	rate        int64
	rtt         time.Duration
	periodStart time.Duration
	acked, lost int64 // in this period
	strikes     int   // bad periods in a row
	err         error
}

func (c *fixed) Update(f Feedback) {
	if f.SmoothedRTT > 0 {
		c.rtt = f.SmoothedRTT
	}
	if c.acked == 0 && c.lost == 0 {
		c.periodStart = f.Now
	}
	c.acked += int64(f.Acked + f.Spurious)
	c.lost += int64(f.Lost - f.Spurious)
	total := c.acked + c.lost
	if c.err != nil || total < breakerBytes || f.Now-c.periodStart < max(breakerPeriod, c.rtt) {
		return
	}
	loss := float64(c.lost) / float64(total)
	c.acked, c.lost = 0, 0
	if loss <= breakerLoss {
		c.strikes = 0
		return
	}
	if c.strikes++; c.strikes == breakerPeriods {
		c.err = fmt.Errorf("%w: %.0f%% lost at %d bytes a second", ErrOverload, 100*loss, c.rate)
	}
}

func (c *fixed) Limits() Limits {
	// The window only stops a flood into a path that has gone silent.
	window := initialWindow + bytesIn(2*c.rtt+initialRTT, float64(max(c.rate, 0)))
	return Limits{
		Window:    int(min(window, maxWindow)),
		Rate:      c.rate,
		Burst:     tickBurst,
		Capacity:  c.rate,
		Congested: c.strikes > 0,
		Err:       c.err,
	}
}
