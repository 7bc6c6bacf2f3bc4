package clock

import "time"

// A glide is a duration that moves to its target at a limited rate, and stays.
type glide struct {
	start    time.Duration
	from, to time.Duration
	rate     float64
}

func (g glide) at(now time.Duration) time.Duration {
	reach := scale(max(now-g.start, 0), g.rate)
	return min(max(g.to, g.from-reach), g.from+reach)
}

// Advice rises faster than it falls, since a late message is felt more than a
// little extra lag. The rates are how much a game's pace changes meanwhile.
const (
	adviceRise = 0.10
	adviceFall = 0.02
)

// advise returns a glide from g's present value to target.
func (g glide) advise(target, now time.Duration) glide {
	next := glide{start: now, from: g.at(now), to: target, rate: adviceFall}
	if next.to > next.from {
		next.rate = adviceRise
	}
	return next
}

func fixed(d time.Duration) glide { return glide{from: d, to: d} }
