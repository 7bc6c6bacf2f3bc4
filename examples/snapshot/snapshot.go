package main

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"
)

const (
	tickLength = 50 * time.Millisecond
	// history is how many ticks a snapshot can serve as a baseline for.
	history = 64
)

// A snapshot is what one player can see at one tick.
// The zero snapshot is the baseline that everyone has.
type snapshot struct {
	tick  int64
	cells map[int]cell // by entity
}

// time returns when s was taken, counting from tick 0.
func (s snapshot) time() time.Duration { return time.Duration(s.tick) * tickLength }

// observe returns what is near the viewer.
func observe(viewer int, tick int64) snapshot {
	at := time.Duration(tick) * tickLength
	s, centre := snapshot{tick, map[int]cell{}}, position(viewer, at)
	for id := range entities {
		if p := position(id, at); p.distance(centre) <= sight {
			s.cells[id] = quantise(p)
		}
	}
	return s
}

// encode writes the two ticks and then, as varints, what differs from base:
// id, dx, dy for an entity that moved or came into sight, and ^id for one that
// went out of it.
func (s snapshot) encode(base snapshot) []byte {
	b := binary.AppendVarint(binary.AppendVarint(nil, s.tick), base.tick)
	for id := range entities {
		now, visible := s.cells[id]
		then, wasVisible := base.cells[id]
		switch {
		case visible && (!wasVisible || now != then):
			b = binary.AppendVarint(b, int64(id))
			b = binary.AppendVarint(b, now.x-then.x)
			b = binary.AppendVarint(b, now.y-then.y)
		case wasVisible && !visible:
			b = binary.AppendVarint(b, int64(^id))
		}
	}
	return b
}

var (
	errMalformed  = errors.New("malformed snapshot")
	errNoBaseline = errors.New("snapshot is compressed against one that never arrived")
)

// decode reverses encode, given the snapshots that have arrived before.
func decode(b []byte, earlier []snapshot) (snapshot, error) {
	var numbers []int64
	for len(b) > 0 {
		n, size := binary.Varint(b)
		if size <= 0 {
			return snapshot{}, errMalformed
		}
		numbers, b = append(numbers, n), b[size:]
	}
	if len(numbers) < 2 {
		return snapshot{}, errMalformed
	}
	s := snapshot{numbers[0], map[int]cell{}}
	if baseTick := numbers[1]; baseTick != 0 {
		i := slices.IndexFunc(earlier, func(e snapshot) bool { return e.tick == baseTick })
		if i < 0 {
			return snapshot{}, errNoBaseline
		}
		maps.Copy(s.cells, earlier[i].cells)
	}
	for changes := numbers[2:]; len(changes) > 0; {
		switch id := int(changes[0]); {
		case id < 0:
			delete(s.cells, ^id)
			changes = changes[1:]
		case len(changes) >= 3:
			s.cells[id] = cell{s.cells[id].x + changes[1], s.cells[id].y + changes[2]}
			changes = changes[3:]
		default:
			return snapshot{}, errMalformed
		}
	}
	return s, nil
}
