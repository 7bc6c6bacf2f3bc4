package main

import (
	"slices"
	"time"
)

// maxExtrapolation is how far past the newest snapshot things keep moving.
// Beyond it a guess would be worse than a pause.
const maxExtrapolation = 400 * time.Millisecond

// A replay is the snapshots that can still be a baseline, oldest first.
type replay []snapshot

func (r *replay) add(s snapshot) {
	*r = append(slices.DeleteFunc(*r, func(old snapshot) bool { return s.tick-old.tick >= history }), s)
}

func (r replay) newest() snapshot { return r[len(r)-1] }

// draw returns where everything in sight is at a time: between the snapshots
// on either side, or else onwards from the last two. It needs at least two.
func (r replay) draw(at time.Duration) map[int]vector {
	next := 1
	for next < len(r)-1 && r[next].time() < at {
		next++
	}
	from, to := r[next-1], r[next]
	at = min(max(at, from.time()), to.time()+maxExtrapolation)
	share := float64(at-from.time()) / float64(to.time()-from.time())

	scene := make(map[int]vector, len(to.cells))
	for id, end := range to.cells {
		if start, ok := from.cells[id]; ok { // a newcomer waits for its second position
			scene[id] = start.vector().towards(end.vector(), share)
		}
	}
	return scene
}
