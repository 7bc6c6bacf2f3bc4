package main

import (
	"math"
	"time"
)

const (
	entities  = 1000
	worldSize = 400 // metres a side
	sight     = 70  // metres
	speed     = 6   // metres a second
	// Positions travel as whole multiples of a quantum.
	quantum = 0.02 // metres
)

type vector struct{ x, y float64 }

func (a vector) distance(b vector) float64 { return math.Hypot(a.x-b.x, a.y-b.y) }

// towards returns the point that is a share of the way from a to b, or past b
// if share is over 1.
func (a vector) towards(b vector, share float64) vector {
	return vector{a.x + (b.x-a.x)*share, a.y + (b.y-a.y)*share}
}

// position stands in for a game's simulation. Every other entity stands still,
// and the rest run in circles. It is a function of time alone, so a
// bot can tell how far what it draws is from the truth.
func position(id int, at time.Duration) vector {
	const radius = 8
	_, x := math.Modf(float64(id)*0.7548777 + 0.5) // an even scatter
	_, y := math.Modf(float64(id)*0.5698403 + 0.5)
	sin, cos := math.Sincos(float64(id) + float64(id%2)*at.Seconds()*speed/radius)
	return vector{x*worldSize + radius*cos, y*worldSize + radius*sin}
}

// A cell is a quantised position.
type cell struct{ x, y int64 }

func quantise(v vector) cell {
	return cell{int64(math.Round(v.x / quantum)), int64(math.Round(v.y / quantum))}
}

func (c cell) vector() vector { return vector{float64(c.x) * quantum, float64(c.y) * quantum} }
