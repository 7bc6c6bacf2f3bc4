package congestion

import "time"

const (
	// burstTime is the credit that a sender may save up. Go's timers wake about
	// a millisecond late, and with less the lateness would cost throughput.
	burstTime = 2 * time.Millisecond
	// burstBytes is the least credit that a sender may save up, so that a tick's
	// packets leave together. It is the burst that RFC 9002, section 7.7 allows.
	burstBytes = 10 * baseMTU
)

// A Pacer spreads packets over time. It is a token bucket that holds 2 ms of
// sending or 12,000 bytes, whichever is more. The zero value is a full bucket.
//
// Rates are in bytes a second, and may differ from call to call.
// A rate of zero or less means no pacing.
type Pacer struct {
	at    time.Duration // when spent was last brought up to date
	spent float64       // bytes missing from the bucket
}

// Next returns when the next packet may be sent.
// An instant not after now means at once.
func (p *Pacer) Next(now time.Duration, rate int64) time.Duration {
	if rate <= 0 {
		return now
	}
	debt := p.spent - max(burstBytes, bytesIn(burstTime, float64(rate)))
	if debt <= 0 {
		return now
	}
	return p.at + time.Duration(debt*float64(time.Second)/float64(rate))
}

// Sent records that a packet was sent.
func (p *Pacer) Sent(now time.Duration, rate int64, bytes int) {
	if rate <= 0 {
		return
	}
	// Debt is bounded by one packet: neither a fall in the rate nor packets sent
	// out of turn, such as probes, can silence the sender for long.
	depth := max(burstBytes, bytesIn(burstTime, float64(rate)))
	owed := p.spent - bytesIn(max(now-p.at, 0), float64(rate))
	p.at, p.spent = now, min(max(owed, 0), depth)+float64(bytes)
}
