package wire

import (
	"encoding/binary"
	"math/bits"
)

// A Reader decodes a run of frames. After the first malformed field it yields
// zeros, so a caller reads a whole frame and then checks Failed once.
// The slices that it returns alias its input.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a Reader of b.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// More reports whether any input is left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Rest returns the input that is left, without consuming it.
func (r *Reader) Rest() []byte { return r.rest }

// Failed reports whether the input was truncated or out of range.
func (r *Reader) Failed() bool { return r.failed }

func (r *Reader) fail() { r.rest, r.failed = nil, true }

func (r *Reader) bytes(n int) []byte {
	if n > len(r.rest) {
		r.fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *Reader) byte() byte { return byte(r.fixed(1)) }

// fixed reads a big-endian integer of up to four bytes.
func (r *Reader) fixed(size int) (v uint32) {
	for _, b := range r.bytes(size) {
		v = v<<8 | uint32(b)
	}
	return v
}

// varint reads a LEB128 integer no greater than limit.
func (r *Reader) varint(limit uint64) uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || v > limit {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// blob reads a length and that many bytes.
func (r *Reader) blob() []byte { return r.bytes(int(r.varint(uint64(len(r.rest))))) }

func appendBlob(b, data []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(data))), data...)
}

func appendUint24(b []byte, v uint32) []byte { return append(b, byte(v>>16), byte(v>>8), byte(v)) }

func varintSize(v int) int { return (bits.Len(uint(v)|1) + 6) / 7 }
