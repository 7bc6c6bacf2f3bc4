package congestion

import (
	"math"
	"time"
)

// A round gathers the fate of the packets sent in one stretch of time, at least
// a round trip long. One acknowledgement says little on a path with jitter or
// random loss, so the default controller decides once a round.
type round struct {
	openedAt    time.Duration // when the acknowledgement before the round's first arrived
	firstSentAt time.Duration // when the packet that it acknowledged was sent
	rttSum      time.Duration
	rttMin      time.Duration
	rttMax      time.Duration
	samples     int64
	acked, lost int64
	appLimited  int64 // the part of acked sent by an application with no more to send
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
	if r.samples == 0 || f.RTT < r.rttMin {
		r.rttMin = f.RTT
	}
	r.rttMax = max(r.rttMax, f.RTT)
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
	spread     time.Duration // longest round trip less the shortest
	appLimited bool
}

// close ends the round with the acknowledgement f, and begins the next.
// It reports false if the round holds nothing to measure.
func (r *round) close(f *Feedback, mtu float64) (result, bool) {
	old := *r
	*r = round{openedAt: f.Now, firstSentAt: f.AckedSentAt}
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
		spread:     old.rttMax - old.rttMin,
		appLimited: 2*old.appLimited > old.acked,
	}, true
}

// lossExceeds reports whether the round lost more than a share of its packets,
// by a margin that chance rarely explains: two standard deviations.
func (r *result) lossExceeds(share float64) bool {
	return r.loss > share+2*math.Sqrt(share*max(1-share, 0)/r.packets)
}
