package main

import (
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	turnLength = 50 * time.Millisecond
	seats      = 4
	boardSize  = 16
)

// A world is the whole game: players racing for a coin. Every machine has its
// own, and they stay equal because step uses only integers, the players' moves
// and the shared seed. It is also the snapshot that a joining player gets.
type world struct {
	Seed    uint64
	Turn    int64 // the last one played
	Coin    point
	Players [seats]point
	Scores  [seats]int32
}

type point struct{ X, Y int8 }

// An input is what a player sends for each turn.
type input struct {
	Turn int64
	Move point
	Sent int64 // on the game clock, in Unix nanoseconds

	// The state of the player's world when it chose the move.
	Played   int64
	Checksum uint64
}

// A turn is everyone's moves. It is all that the server sends during play.
type turn struct{ Moves [seats]point }

func (w *world) step(t turn) {
	w.Turn++
	for seat, move := range t.Moves {
		p := &w.Players[seat]
		p.X += min(max(move.X, -1), 1)
		p.Y += min(max(move.Y, -1), 1)
		if *p == w.Coin {
			w.Scores[seat]++
			dice := rand.NewPCG(w.Seed, uint64(w.Turn))
			w.Coin = point{int8(dice.Uint64() % boardSize), int8(dice.Uint64() % boardSize)}
		}
	}
}

func (w *world) checksum() uint64 { return xxhash.Sum64(encode(*w)) }

type message interface{ world | input | turn }

func encode[M message](m M) []byte {
	b, _ := binary.Append(nil, binary.BigEndian, m) // fails only for a type of no fixed size
	return b
}

func decode[M message](b []byte) (m M, err error) {
	_, err = binary.Decode(b, binary.BigEndian, &m)
	return m, err
}
