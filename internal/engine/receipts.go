package engine

import (
	"math/bits"
	"sort"
	"time"

	"github.com/ticklane/ticklane/arq"
	"github.com/ticklane/ticklane/internal/wire"
)

const (
	// MaxOpenReceipts bounds the receipts of a channel that were asked for and
	// not yet collected: over a minute of ticks.
	MaxOpenReceipts = 4096
	// confirmTimeouts is how many probe timeouts a confirmation may take,
	// which allows for its being lost once or twice.
	confirmTimeouts = 4
)

// An Outcome is the answer to a Note.
type Outcome struct {
	Tag       uint64
	Delivered bool
}

// An ack says only that a packet arrived. That settles a reliable message,
// which the receiver must keep, but an unreliable one needs a confirmation
// that it was queued and pinned.
type receipts struct {
	open     int
	awaited  ring[awaited] // by number
	outcomes ring[Outcome]

	// What this end has confirmed to the peer, in groups of 64 numbers.
	confirmed *[64]confirmations
	unsent    uint64 // a bit for each group
}

type awaited struct {
	number, tag uint64
	deadline    time.Duration
	settled     bool
}

type confirmations struct{ group, unsent uint64 }

// NextOutcome returns the oldest outcome that has not been collected.
func (ch *Channel) NextOutcome() (o Outcome, ok bool) {
	if !ch.HasOutcome() {
		return o, false
	}
	ch.receipts.open--
	ch.conn.events.Writable |= ch.bit()
	return ch.receipts.outcomes.pop(), true
}

// HasOutcome reports whether NextOutcome has one.
func (ch *Channel) HasOutcome() bool { return ch.receipts.outcomes.len() > 0 }

func (ch *Channel) report(tag uint64, delivered bool) {
	ch.receipts.outcomes.push(Outcome{tag, delivered})
	ch.conn.events.Receipts |= ch.bit()
}

// resolve reports a message's outcome, if one is still owed.
func (ch *Channel) resolve(m *outMessage, delivered bool) {
	if m.receipt {
		m.receipt = false
		ch.report(m.tag, delivered)
	}
}

func (ch *Channel) awaitConfirmation(now time.Duration, number uint64, m *outMessage) {
	if m.receipt {
		m.receipt = false
		deadline := now + confirmTimeouts*ch.conn.probeTimeout()
		ch.receipts.awaited.push(awaited{number: number, tag: m.tag, deadline: deadline})
		ch.conn.expireAt(deadline)
	}
}

func (ch *Channel) receiveReceipt(f wire.Receipt) {
	list := &ch.receipts.awaited
	first := wire.Expand(f.Number, wire.NumberBits, ch.out.first)
	i := sort.Search(list.len(), func(i int) bool { return list.at(i).number >= first })
	for ; i < list.len() && list.at(i).number-first < uint64(bits.Len64(f.Mask)); i++ {
		if a := list.at(i); !a.settled && f.Mask>>(a.number-first)&1 != 0 {
			a.settled = true
			ch.report(a.tag, true)
		}
	}
	for list.len() > 0 && list.at(0).settled {
		list.pop()
	}
}

func (ch *Channel) expireReceipts(now time.Duration) {
	for list := &ch.receipts.awaited; list.len() > 0; list.pop() {
		switch a := list.at(0); {
		case a.settled:
		case a.deadline <= now:
			ch.report(a.tag, false)
		default:
			ch.conn.expireAt(a.deadline)
			return
		}
	}
}

// confirm tells the peer, along with the ack, that a message is pinned.
func (ch *Channel) confirm(number uint64) {
	ch.oweConfirmations(number/64, 1<<(number%64))
	ch.oweControl(false)
}

func (ch *Channel) oweConfirmations(group, mask uint64) {
	r := &ch.receipts
	if r.confirmed == nil {
		r.confirmed = new([64]confirmations)
	}
	slot := &r.confirmed[group%64]
	if group > slot.group {
		*slot = confirmations{group: group}
	}
	if group == slot.group {
		slot.unsent |= mask
		r.unsent |= 1 << (group % 64)
	}
}

// appendConfirmations reports whether some did not fit.
func (ch *Channel) appendConfirmations(p *packet) (more bool) {
	r := &ch.receipts
	for ; r.unsent != 0 && p.hasControlRoom(); r.unsent &= r.unsent - 1 {
		slot := &r.confirmed[bits.TrailingZeros64(r.unsent)]
		skip := bits.TrailingZeros64(slot.unsent)
		p.b = wire.Receipt{Channel: int(ch.index), Number: uint32(slot.group*64) + uint32(skip), Mask: slot.unsent >> skip}.Append(p.b)
		ch.conn.record(p, record{kind: receiptRecord, lane: ch.index, segment: arq.Segment{Start: slot.group, End: slot.unsent}})
		slot.unsent = 0
	}
	return r.unsent != 0
}
