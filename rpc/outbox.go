package rpc

import (
	"errors"
	"runtime"

	"github.com/ticklane/ticklane/transport"
)

const (
	// maxBatchSize is where frames stop being added to a channel message. It
	// spreads a system call over hundreds of small calls.
	maxBatchSize = 16 << 10
	// maxOutbox is how many bytes of one class may wait for the channel before
	// whatever produces them is paused.
	maxOutbox = 64 << 10
)

// A class of traffic has its own share of the outbox, so that none can starve another.
type class int

const (
	requests class = iota
	replies        // answers, credit and all else that the peer's frames cause
	streamed
	classes
)

// A batch is a channel message in the making.
type batch struct {
	data  []byte
	bytes [classes]int
}

// An outbox holds frames, in order, until the reliable channel takes them.
type outbox struct {
	batchSize int
	batches   queue[batch]
	bytes     [classes]int
	spare     []byte
	sealed    bool   // the oldest batch is being sent, and must not grow
	sending   bool   // some goroutine has the job of emptying the outbox
	closed    bool   // frames are dropped
	sent      uint64 // batches that the channel has taken
}

func (o *outbox) empty() bool       { return o.batches.len() == 0 }
func (o *outbox) full(c class) bool { return o.bytes[c] >= maxOutbox }

// add queues f. The channel has it once o.sent reaches the returned value.
func (o *outbox) add(c class, f frame) uint64 {
	if o.closed {
		return o.sent + 1
	}
	n := o.batches.len()
	if n == 0 || n == 1 && o.sealed ||
		len(o.batches.items[n-1].data)+len(f.payload.data)+maxFrameOverhead > o.batchSize {
		o.batches.push(batch{data: o.spare})
		o.spare = nil
		n++
	}
	last := &o.batches.items[n-1]
	before := len(last.data)
	last.data = f.append(last.data)
	last.bytes[c] += len(last.data) - before
	o.bytes[c] += len(last.data) - before
	return o.sent + uint64(n)
}

// retire forgets the oldest batch, which the channel has copied.
func (o *outbox) retire() {
	o.sent++
	if o.closed {
		return
	}
	b := o.batches.pop()
	for c, n := range b.bytes {
		o.bytes[c] -= n
	}
	if cap(b.data) <= maxBatchSize {
		o.spare = b.data[:0]
	}
}

func (o *outbox) discard() { *o = outbox{closed: true, sent: o.sent} }

// company says whether other frames are likely to follow within microseconds.
type company bool

const alone company = false

// unlockAndSend releases p.mu after any change of state, and gets the outbox
// moving without waiting for room. A frame that is alone goes out on this
// goroutine, which is quickest. Frames with company are left to another, so
// that they share a packet and a system call.
func (p *Peer) unlockAndSend(expect company) {
	defer p.mu.Unlock()
	p.advance()
	if p.out.sending || p.out.empty() {
		return
	}
	p.out.sending = true
	if expect == alone {
		p.sendBatch(p.reliable.Send)
	}
	if p.out.sending = !p.out.empty(); p.out.sending {
		go p.drainOutbox()
	}
}

func (p *Peer) drainOutbox() {
	runtime.Gosched() // lets goroutines that are ready to run add their frames
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.out.empty() {
		p.sendBatch(func(msg []byte) error { return p.reliable.SendContext(p.ctx, msg) })
	}
	p.out.sending = false
}

// sendBatch offers the oldest batch to send, releasing p.mu meanwhile.
func (p *Peer) sendBatch(send func([]byte) error) {
	msg := p.out.batches.items[0].data
	p.out.sealed = true
	p.mu.Unlock()
	err := send(msg)
	p.mu.Lock()
	p.out.sealed = false
	switch {
	case err == nil:
		p.out.retire()
	case !errors.Is(err, transport.ErrQueueFull):
		p.stopSending(err)
	}
	p.advance()
}

// sendUnreliable sends one frame at once. A full queue is one more way to lose it.
func (p *Peer) sendUnreliable(f frame) error {
	err := p.unreliable.Send(f.append(make([]byte, 0, len(f.payload.data)+maxFrameOverhead)))
	if err != nil && !errors.Is(err, transport.ErrQueueFull) {
		return connectionEnded(err)
	}
	return nil
}
