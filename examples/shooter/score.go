package main

import "time"

// A score sums up a bot's verdicts.
type score struct {
	shots, hits, hitsWithoutRewind int
	rewinds                        []time.Duration
}

func (s *score) add(verdict *Verdict) {
	s.shots++
	s.rewinds = append(s.rewinds, time.Duration(verdict.Rewind))
	if verdict.Hit {
		s.hits++
	}
	if verdict.HitWithoutRewind {
		s.hitsWithoutRewind++
	}
}

func (s *score) percent(hits int) int { return 100 * hits / max(s.shots, 1) }
