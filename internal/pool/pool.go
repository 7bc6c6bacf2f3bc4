// Package pool lends byte buffers, so that connections hold memory only while
// data is in flight and allocate none in steady state.
package pool

import (
	"math/bits"
	"sync"
)

// Capacities are powers of two, from a small message to the largest.
const (
	minShift = 6
	maxShift = 24
)

var classes [maxShift - minShift + 1]sync.Pool

// A Buffer holds bytes on loan.
type Buffer struct{ Bytes []byte }

func class(size int) int { return bits.Len(uint(max(size, 1)-1) >> minShift) }

// Get returns a buffer of length size, up to 16 MiB. Its contents are stale.
func Get(size int) *Buffer {
	c := class(size)
	if b, ok := classes[c].Get().(*Buffer); ok {
		b.Bytes = b.Bytes[:size]
		return b
	}
	return &Buffer{make([]byte, size, 1<<(c+minShift))}
}

// Release ends the loan.
func (b *Buffer) Release() { classes[class(cap(b.Bytes))].Put(b) }
