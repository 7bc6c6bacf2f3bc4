package socket

import (
	"iter"
	"net"
	"slices"
	"sync"
)

const (
	// A GSO train must fit one IP packet, and every kernel that has GSO takes
	// 64 segments.
	maxTrainBytes    = 65_000
	maxTrainSegments = 64

	// A batch holds two full trains, or a datagram each for maxTrains peers.
	// By then the system call's own cost is lost in that of the datagrams.
	batchBytes = 2 * maxTrainBytes
	maxTrains  = 64
)

// A train is a run of datagrams for one path that lie end to end. All but the
// last, which may be shorter, are of one size.
type train struct {
	path  Path
	data  []byte
	size  int
	count int
}

// accepts reports whether a datagram of n bytes for path can extend t.
func (t *train) accepts(n int, path Path) bool {
	return t.path == path && 0 < n && n <= t.size && len(t.data) == t.count*t.size &&
		t.count < maxTrainSegments && len(t.data)+n <= maxTrainBytes
}

// datagrams yields the datagrams of t in order.
func (t *train) datagrams() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if t.count == 1 { // it may be empty, and then has no chunks
			yield(t.data)
			return
		}
		slices.Chunk(t.data, t.size)(yield)
	}
}

// A Batch collects datagrams for Socket.Send. It is for one goroutine at a time.
type Batch struct {
	trains []train
	count  int // datagrams in trains
	used   int // bytes of buf in trains
	buf    []byte

	// Scratch space for Send, kept here so that senders share nothing.
	writer   fastWriter
	control  controlBuffer
	lastPeer *net.UDPAddr
}

var batches = sync.Pool{New: func() any {
	return &Batch{trains: make([]train, 0, maxTrains), buf: make([]byte, batchBytes)}
}}

// NewBatch returns an empty batch from a pool.
func NewBatch() *Batch { return batches.Get().(*Batch) }

// Release returns b to the pool, discarding anything unsent.
func (b *Batch) Release() {
	b.reset()
	batches.Put(b)
}

// Next returns an empty slice with room for at least MaxDatagram bytes, in
// which to build a datagram for Add. It returns nil if the batch is full.
func (b *Batch) Next() []byte {
	if len(b.trains) == maxTrains || len(b.buf)-b.used < MaxDatagram {
		return nil
	}
	return b.buf[b.used:b.used]
}

// Add commits the first n bytes of the space from Next as a datagram for path.
func (b *Batch) Add(n int, path Path) {
	start := b.used
	b.used += n
	b.count++
	if len(b.trains) > 0 {
		if t := &b.trains[len(b.trains)-1]; t.accepts(n, path) {
			t.data = t.data[:len(t.data)+n]
			t.count++
			return
		}
	}
	b.trains = append(b.trains, train{path: path, data: b.buf[start:b.used], size: n, count: 1})
}

// Len returns the number of datagrams in b.
func (b *Batch) Len() int { return b.count }

func (b *Batch) reset() { b.trains, b.count, b.used = b.trains[:0], 0, 0 }
