package main

import (
	"slices"
	"testing"
	"time"

	"github.com/ticklane/ticklane/examples/internal/stage"
	"github.com/ticklane/ticklane/examples/internal/stage/stagetest"
)

func TestMatch(t *testing.T) {
	const near, wifi, lossy, far = 0, 1, 2, 3
	g := stagetest.Play(t, 30*time.Second, play)
	g.print(t.Output())

	t.Run("rewinding makes good aim hit", func(t *testing.T) {
		for _, seat := range []int{near, wifi, lossy} {
			name, s := cast[seat].name, g.bots[seat].score
			stagetest.Between(t, name+": shots", s.shots, 80, 90)
			stagetest.Between(t, name+": hit rate", s.percent(s.hits), 80, 100)
			stagetest.Between(t, name+": hit rate without rewinding", s.percent(s.hitsWithoutRewind), 0, 40)
		}
	})
	t.Run("the rewind is capped", func(t *testing.T) {
		s := g.bots[far].score
		stagetest.Between(t, "shots", s.shots, 75, 90)
		stagetest.Between(t, "median rewind", stage.Percentile(s.rewinds, 50), maxRewind, maxRewind)
		stagetest.Between(t, "longest rewind", stage.Percentile(s.rewinds, 100), maxRewind, maxRewind)
		stagetest.Between(t, "hit rate", s.percent(s.hits), 0, 40)
	})
	t.Run("inputs come just in time", func(t *testing.T) {
		for seat, r := range cast {
			p, oneWay := g.server.players[seat], r.path.Up.Delay
			stagetest.Between(t, r.name+": inputs", p.received, 1600, 1830)
			stagetest.Between(t, r.name+": late inputs", p.tardy, 0, p.received/25)
			stagetest.Between(t, r.name+": lead", g.bots[seat].lead, oneWay, oneWay+200*time.Millisecond)
		}
	})
	t.Run("prediction is right unless a hit intervenes", func(t *testing.T) {
		const stun = stunTicks * stride / 1000.0 // metres
		for seat, r := range cast {
			stagetest.Between(t, r.name+": correction p75", stage.Percentile(g.bots[seat].corrections, 75), 0, 0)
		}
		// The near player hits the one on wifi all the time.
		if !slices.ContainsFunc(g.bots[wifi].corrections, func(c float64) bool { return c > 0 && c <= stun }) {
			t.Error("no stun was ever reconciled")
		}
	})
}
