package main

import (
	"slices"
	"time"

	"github.com/ticklane/ticklane/clock"
)

const (
	tickLength    = time.Second / 60
	ticksPerState = 2
	seats         = 4

	// Players strafe along a line. Lengths are in millimetres.
	arenaWidth = 100_000
	stride     = 100 // each tick, which is 6 m/s
	halfWidth  = 250 // of a player
)

// move is the rule that the server applies and the clients predict.
func move(place, direction int32) int32 {
	return min(max(place+stride*min(max(direction, -1), 1), 0), arenaWidth)
}

// A replay is the recent states of the world, oldest first. A client draws from
// its replay, and the server rewinds through its own in just the same way.
type replay []*State

func (r *replay) add(s *State) {
	const length = 64
	*r = append((*r)[max(len(*r)-length, 0):], s)
}

func (r replay) latest() *State { return r[len(r)-1] }

// place returns where a player was at a time, interpolating between states.
func (r replay) place(seat int, at time.Time, c *clock.Clock) int32 {
	next := slices.IndexFunc(r, func(s *State) bool { return c.TickTime(s.Tick, tickLength).After(at) })
	switch next {
	case -1:
		return r.latest().Places[seat]
	case 0:
		return r[0].Places[seat]
	}
	a, b := r[next-1], r[next]
	share := float64(at.Sub(c.TickTime(a.Tick, tickLength))) / (float64(b.Tick-a.Tick) * float64(tickLength))
	return a.Places[seat] + int32(share*float64(b.Places[seat]-a.Places[seat]))
}

func distance(a, b int32) int32 { return max(a-b, b-a) }
