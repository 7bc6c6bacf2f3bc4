package fec

import "errors"

// An Encoder makes repair symbols from a window of source symbols.
//
// With a block code the window is the block being filled. Call [Encoder.Repair]
// m times when it holds k symbols, or sooner to close it part-filled; the next
// symbol then starts a new block.
//
// With the sliding code the window is the last [MaxWindow] symbols, less those
// released, and Repair may be called at any time.
type Encoder struct {
	code        Code
	first, next uint64 // the window is the ids from first up to next
	row         uint8  // of the next repair symbol
	repaired    bool   // a repair symbol was made since the last source
	sources     [MaxWindow][]byte
	spares      spares
}

// NewEncoder returns an encoder for code, whose first symbol will have the
// given id. The zero Code means [Sliding].
//
// To free an idle flow's memory, drop its encoder, and later start a new one at
// the id where that left off.
func NewEncoder(code Code, firstID uint64) (*Encoder, error) {
	if err := code.Validate(); err != nil {
		return nil, err
	}
	switch code {
	case None():
		return nil, errors.New("fec: the code None has no encoder")
	case Code{}:
		code = Sliding()
	}
	return &Encoder{code: code, first: firstID, next: firstID}, nil
}

// Add copies a source symbol into the window and returns its id. Ids count up
// by one, and the receiver needs each symbol's.
func (e *Encoder) Add(symbol []byte) (id uint64) {
	_, count := e.Window()
	switch {
	case e.code.scheme.hasBlocks() && (e.repaired || count == e.code.k):
		e.Release(e.next)
		e.row = 0
	case count == MaxWindow:
		e.Release(e.first + 1)
	}
	id = e.next
	e.sources[id%MaxWindow] = e.spares.clone(symbol)
	e.next++
	e.repaired = false
	return id
}

// Release removes from the window every symbol with an id below the given one.
// Release what is acknowledged or too old to matter: repair symbols then cost
// less to make, and may be shorter.
func (e *Encoder) Release(below uint64) {
	for ; e.first < min(below, e.next); e.first++ {
		e.spares.recycle(&e.sources[e.first%MaxWindow])
	}
}

// Window returns the id of the oldest symbol in the window, and how many it
// holds. The next symbol's id is their sum.
func (e *Encoder) Window() (first uint64, count int) {
	return e.first, int(e.next - e.first)
}

// Size returns the length of the next repair symbol's Data, which is that of
// the longest symbol in the window.
func (e *Encoder) Size() int {
	size := 0
	for id := e.first; id < e.next; id++ {
		size = max(size, len(e.sources[id%MaxWindow]))
	}
	return size
}

// Repair makes the window's next repair symbol. Its Data uses the storage of
// buf, if that has the capacity. ok is false if the window is empty.
func (e *Encoder) Repair(buf []byte) (r Repair, ok bool) {
	first, count := e.Window()
	if count == 0 {
		return Repair{}, false
	}
	r = Repair{Scheme: e.code.scheme, First: first, Count: count, Row: e.row, Data: extend(buf[:0], e.Size())}
	for id := e.first; id < e.next; id++ {
		addScaled(r.Data, e.sources[id%MaxWindow], r.weight(id))
	}
	e.row = uint8((int(e.row) + 1) % r.Scheme.rows())
	e.repaired = true
	return r, true
}
