package netsim

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

// A medium is the state that all flows over one Link share.
type medium struct {
	link  Link
	seed  uint64
	stats Stats

	spellRand            *rand.Rand
	spellStart, spellEnd time.Duration // the current or next spell

	bucketUsed float64 // bytes taken from the policer's bucket, as of bucketAt
	bucketAt   time.Duration

	busyUntil time.Duration // when the bottleneck has sent all that it holds
}

func newMedium(link Link, seed uint64) *medium {
	m := &medium{seed: seed}
	m.setLink(link)
	return m
}

func (m *medium) setLink(link Link) {
	if err := link.Validate(); err != nil {
		panic(err)
	}
	if link.Spells != m.link.Spells {
		m.spellRand, m.spellStart, m.spellEnd = newRand(m.seed, spellStream), 0, 0
	}
	link.Outages = slices.Clone(link.Outages)
	m.link = link
}

// admit takes a packet as far as the end of the bottleneck, and returns when it
// leaves there.
func (m *medium) admit(now time.Duration, size int) (departure time.Duration, ok bool) {
	m.stats.Packets++
	m.stats.Bytes += int64(size)
	switch {
	case m.link.MTU > 0 && size > m.link.MTU:
		m.stats.TooBig++
	case m.inOutage(now) || m.inSpell(now):
		m.stats.Dark++
	case !m.takeTokens(now, size):
		m.stats.Policed++
	case m.link.Rate == 0:
		return now, true
	case m.backlog(now) > cmp.Or(m.link.Queue, defaultQueue):
		m.stats.Overflowed++
	default:
		m.busyUntil = max(m.busyUntil, now) + m.link.Rate.timeFor(size)
		return m.busyUntil, true
	}
	return 0, false
}

func (m *medium) backlog(now time.Duration) time.Duration { return max(m.busyUntil-now, 0) }

func (m *medium) inOutage(now time.Duration) bool {
	return slices.ContainsFunc(m.link.Outages, func(o Outage) bool {
		return now >= o.Start && now-o.Start < o.Length
	})
}

// inSpell walks a timeline that starts at zero and depends on the seed alone,
// never on the traffic. That is how two directions agree on it.
func (m *medium) inSpell(now time.Duration) bool {
	spells := m.link.Spells
	if spells.Share == 0 {
		return false
	}
	meanGap := float64(spells.Mean) * (1 - spells.Share) / spells.Share
	for m.spellEnd <= now {
		const never = 1 << 61 // keeps the gap of a tiny Share from overflowing
		m.spellStart = m.spellEnd + time.Duration(min(m.spellRand.ExpFloat64()*meanGap, never))
		m.spellEnd = m.spellStart + exponential(m.spellRand, spells.Mean)
	}
	return now >= m.spellStart
}

func (m *medium) takeTokens(now time.Duration, size int) bool {
	policer := m.link.Policer
	if policer.Rate == 0 {
		return true
	}
	m.bucketUsed = max(m.bucketUsed-policer.Rate.bytesIn(now-m.bucketAt), 0)
	m.bucketAt = now
	if m.bucketUsed+float64(size) > float64(policer.Burst) {
		return false
	}
	m.bucketUsed += float64(size)
	return true
}
