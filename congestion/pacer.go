package congestion

import "time"

// burstTime is the credit that a sender may always save up. Go's timers wake
// about a millisecond late, and with less the lateness would cost throughput.
const burstTime = 2 * time.Millisecond

// A Pacer spreads packets over time. It is a token bucket that fills at
// [Limits].Rate and holds [Limits].Burst or 2 ms of sending, whichever is more.
// The limits may differ from call to call. The zero value is a full bucket.
type Pacer struct {
	at    time.Duration // when spent was last brought up to date
	spent float64       // bytes missing from the bucket
}

// Next returns when the next packet may be sent.
// An instant not after now means at once.
func (p *Pacer) Next(now time.Duration, limits Limits) time.Duration {
	debt := p.spent - limits.depth()
	if debt <= 0 || limits.Rate <= 0 {
		return now
	}
	return p.at + time.Duration(debt*float64(time.Second)/float64(limits.Rate))
}

// Sent records that a packet was sent.
func (p *Pacer) Sent(now time.Duration, limits Limits, bytes int) {
	if limits.Rate <= 0 {
		return
	}
	// Debt is bounded, so that packets sent out of turn, such as probes,
	// cannot silence the sender for long.
	owed := p.spent - bytesIn(max(now-p.at, 0), float64(limits.Rate))
	p.at, p.spent = now, min(max(owed, 0), limits.depth()+tickBurst)+float64(bytes)
}

func (l Limits) depth() float64 {
	return max(float64(l.Burst), bytesIn(burstTime, float64(l.Rate)))
}
