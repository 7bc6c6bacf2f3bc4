package fec

import (
	"bytes"
	"slices"

	"github.com/klauspost/reedsolomon"
)

// An equation says that a weighted sum of missing symbols equals sum.
type equation struct {
	oldest  uint64        // no symbol with a lower id has a weight
	weights [history]byte // by id modulo history
	sum     []byte
}

// subtractKnown removes a known symbol's share from the sum. Whatever the
// symbol has beyond the sum's length is padding from when it was rebuilt.
func (eq *equation) subtractKnown(symbol []byte, weight byte) {
	addScaled(eq.sum, symbol[:min(len(symbol), len(eq.sum))], weight)
}

// eliminate removes pivot's oldest symbol from eq.
func (eq *equation) eliminate(pivot *equation) {
	if weight := eq.weights[pivot.oldest%history]; weight != 0 {
		eq.sum = extend(eq.sum, len(pivot.sum))
		addScaled(eq.sum, pivot.sum, weight)
		addScaled(eq.weights[:], pivot.weights[:], weight)
	}
}

// normalise moves oldest up to the first symbol that has a weight, and makes
// that weight one. It reports false if there is no such symbol.
func (eq *equation) normalise() bool {
	for range history {
		if weight := eq.weights[eq.oldest%history]; weight != 0 {
			scale(eq.sum, reedsolomon.Inv(weight))
			scale(eq.weights[:], reedsolomon.Inv(weight))
			return true
		}
		eq.oldest++
	}
	return false
}

func (eq *equation) solved() bool {
	return bytes.Count(eq.weights[:], []byte{0}) == history-1
}

// A system is a set of equations, kept in reduced row echelon form as they
// come: each one's oldest symbol, its pivot, has weight one and is in no other.
// So a symbol is solved as soon as it can be, and one that is given up takes a
// single equation with it.
type system struct {
	equations []*equation // by rising pivot
	unused    []*equation
}

// blank returns an equation with no weights and no sum.
func (s *system) blank() *equation {
	n := len(s.unused)
	if n == 0 {
		return new(equation)
	}
	eq := s.unused[n-1]
	s.unused = s.unused[:n-1]
	*eq = equation{}
	return eq
}

func (s *system) insert(eq *equation, buffers *spares) {
	for _, other := range s.equations {
		eq.eliminate(other)
	}
	if !eq.normalise() {
		s.discard(eq, buffers)
		return
	}
	place := 0
	for _, other := range s.equations {
		if other.oldest < eq.oldest {
			other.eliminate(eq)
			place++
		}
	}
	s.equations = slices.Insert(s.equations, place, eq)
	if len(s.equations) > MaxParity {
		s.discard(s.remove(0), buffers)
	}
}

// substitute takes account of a symbol that is no longer missing.
func (s *system) substitute(id uint64, symbol []byte, buffers *spares) {
	for i, eq := range s.equations {
		weight := eq.weights[id%history]
		if weight == 0 {
			continue
		}
		eq.subtractKnown(symbol, weight)
		eq.weights[id%history] = 0
		if eq.oldest == id { // It was in no other equation, and this one needs a new pivot.
			s.insert(s.remove(i), buffers)
			return
		}
	}
}

// takeSolved removes an equation that has one symbol left, and returns that.
func (s *system) takeSolved() (id uint64, symbol []byte, ok bool) {
	i := slices.IndexFunc(s.equations, (*equation).solved)
	if i < 0 {
		return 0, nil, false
	}
	eq := s.remove(i)
	s.unused = append(s.unused, eq)
	return eq.oldest, eq.sum, true
}

// dropBelow gives up the symbols with ids below the given one.
func (s *system) dropBelow(id uint64, buffers *spares) {
	for len(s.equations) > 0 && s.equations[0].oldest < id {
		s.discard(s.remove(0), buffers)
	}
}

func (s *system) remove(i int) *equation {
	eq := s.equations[i]
	s.equations = slices.Delete(s.equations, i, i+1)
	return eq
}

func (s *system) discard(eq *equation, buffers *spares) {
	buffers.recycle(&eq.sum)
	s.unused = append(s.unused, eq)
}
