package arq

import "time"

const (
	// initialRTT stands in until something is known of the path.
	initialRTT = 150 * time.Millisecond
	// granularity is how late Go's timers wake.
	granularity = time.Millisecond
)

// An RTT estimates a path's round-trip time (RFC 9002, section 5).
type RTT struct {
	latest, smoothed, deviation, lowest time.Duration
	ackDelay                            time.Duration // a decaying maximum of the peer's
}

// Guess sets the estimate from a rough measurement, which the first sample replaces.
func (r *RTT) Guess(rtt time.Duration) { *r = RTT{latest: rtt, smoothed: rtt, deviation: rtt / 4} }

// Update takes the time from sending a packet to receiving its ack, and how
// long the peer says that it held the ack. It returns the sample that it used.
func (r *RTT) Update(elapsed, ackDelay time.Duration) time.Duration {
	elapsed = max(elapsed, time.Microsecond)
	r.ackDelay = max(ackDelay, r.ackDelay-r.ackDelay/32)
	if r.lowest == 0 {
		// Nothing can vouch for the first delay, so it counts for little.
		first := elapsed - min(ackDelay, elapsed/8)
		*r = RTT{latest: first, smoothed: first, deviation: first / 4, lowest: elapsed, ackDelay: r.ackDelay}
		return first
	}
	// A peer that overstates its delay could make the path look as short as
	// it likes, so it is believed down to half of the fastest ack seen.
	r.lowest = min(r.lowest, elapsed)
	r.latest = max(elapsed-ackDelay, r.lowest/2, time.Microsecond)
	r.deviation += ((r.smoothed - r.latest).Abs() - r.deviation) / 4
	r.smoothed += (r.latest - r.smoothed) / 8
	return r.latest
}

// ExpectAckDelay has Timeout allow for a peer that holds acks this long, as if
// it had just done so. A probe is acked at once, so a peer that is probed too
// early never gets to show it.
func (r *RTT) ExpectAckDelay(d time.Duration) { r.ackDelay = max(r.ackDelay, d) }

// Smoothed returns the recent average.
func (r *RTT) Smoothed() time.Duration {
	if r.smoothed == 0 {
		return initialRTT
	}
	return r.smoothed
}

// Lowest returns the least that a round trip has taken since the last Guess.
func (r *RTT) Lowest() time.Duration {
	if r.lowest == 0 {
		return r.Smoothed()
	}
	return min(r.lowest, r.smoothed) // the first counts the peer's delay in
}

// Deviation returns how far samples stray from Smoothed, on average.
func (r *RTT) Deviation() time.Duration { return r.deviation }

// Timeout returns how long an ack can reasonably take, if the peer holds it
// for ackDelay, or for longer if it has lately done so. A peer that holds acks
// for its next tick is allowed a quarter more, since ticks come late.
func (r *RTT) Timeout(ackDelay time.Duration) time.Duration {
	return r.Smoothed() + max(4*r.deviation, 2*granularity) + max(ackDelay, r.ackDelay+r.ackDelay/4)
}
