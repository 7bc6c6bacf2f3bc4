package congestion

import (
	"math"
	"time"
)

// A round gathers the fate of the packets sent in one stretch of time, at least
// a round trip long. One acknowledgement says little on a path with jitter or
// random loss, so the default controller decides once a round.
type round struct {
	openedAt    time.Duration // when the last acknowledgement of the round before arrived
	firstSentAt time.Duration // when the packet that it acknowledged was sent
	rttSum      time.Duration
	lastRTT     time.Duration
	jump        time.Duration
	acked, lost int64
	appLimited  int64 // the part of acked sent by an application with no more to send
	samples     int64
}

func (r *round) add(f *Feedback) {
	r.acked += int64(f.Acked + f.Spurious)
	r.lost += int64(f.Lost - f.Spurious)
	if f.Sample.AppLimited {
		r.appLimited += int64(f.Acked)
	}
	if f.RTT <= 0 {
		return
	}
	if r.lastRTT > 0 {
		r.jump = max(r.jump, f.RTT-r.lastRTT)
	}
	r.lastRTT = f.RTT
	r.rttSum += f.RTT
	r.samples++
}

// A result is what a round measured.
type result struct {
	delivered  float64       // bytes a second that arrived
	carried    float64       // bytes a second that arrived or were lost
	loss       float64       // share of the bytes lost
	packets    float64       // how many full packets the bytes would make
	rtt        time.Duration // mean
	jump       time.Duration // largest rise from one round-trip sample to the next
	appLimited bool
}

// close ends the round with the acknowledgement f, and begins the next.
// It reports false if the round holds nothing to measure.
func (r *round) close(f *Feedback, mtu float64) (result, bool) {
	old := *r
	*r = round{openedAt: f.Now, firstSentAt: f.AckedSentAt, lastRTT: old.lastRTT}
	if old.samples == 0 || old.acked <= 0 {
		return result{}, false
	}
	// Acknowledgements can arrive in a clump, but data cannot have been
	// delivered faster than it was sent.
	span := max(f.Now-old.openedAt, f.AckedSentAt-old.firstSentAt)
	lost := float64(max(old.lost, 0))
	total := float64(old.acked) + lost
	return result{
		delivered:  perSecond(float64(old.acked), span),
		carried:    perSecond(total, span),
		loss:       lost / total,
		packets:    total / mtu,
		rtt:        old.rttSum / time.Duration(old.samples),
		jump:       old.jump,
		appLimited: 2*old.appLimited > old.acked,
	}, true
}

// heavyLoss reports whether the round lost more than any usable link loses at
// random, by a margin that chance rarely explains: two standard deviations.
func (r *result) heavyLoss() bool {
	return r.loss > maxNoise+2*math.Sqrt(maxNoise*(1-maxNoise)/r.packets)
}
