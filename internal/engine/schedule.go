package engine

import (
	"math"
	"time"
)

const (
	// A lane is thin unless it has had more than thinBacklog bytes waiting in
	// the last bulkSpell. The limit leaves room for a large snapshot.
	thinBacklog = 8 << 10
	bulkSpell   = time.Second

	// courtesyShare is the part of a large message's bytes that it lends to
	// small ones of lower priority, so that it delays none of them for long.
	courtesyShare = 8

	// minFragment keeps the scraps of a packet's room from becoming frames.
	minFragment = 32
)

// A lane is the stream or a channel, as the scheduler sees it.
type lane interface {
	// appendFrame adds the lane's next frame to p, or reports that it must
	// wait for another packet.
	appendFrame(now time.Duration, p *packet) bool
}

// A turn is a lane's standing with the scheduler.
type turn struct {
	served    uint64 // bytes sent over weight, comparable within a priority
	bulkUntil time.Duration
}

func (t *turn) offered(now time.Duration, backlog int) {
	if backlog > thinBacklog {
		t.bulkUntil = now + bulkSpell
	}
}

func (t *turn) thin(now time.Duration) bool { return now >= t.bulkUntil }

// schedule shares packets among lanes: by strict priority, and by weighted
// fair queueing within one. Its masks have a bit for each channel.
type schedule struct {
	awake    uint64 // may have a frame to send
	held     uint64 // wait for the application's flush
	controls uint64 // have control frames to send
	courtesy int    // bytes lent by large messages
	expiryAt time.Duration
}

// A candidate is a lane that has a frame to send.
type candidate struct {
	lane             lane
	turn             *turn
	priority, weight int
	backlog          int
}

func (a *candidate) before(b *candidate) bool {
	switch {
	case b.lane == nil:
		return true
	case a.priority != b.priority:
		return a.priority > b.priority
	case a.turn.served != b.turn.served:
		return a.turn.served < b.turn.served
	}
	return a.backlog < b.backlog
}

// Hold keeps the channels of a mask from sending, and releases the others.
func (c *Conn) Hold(mask uint64) { c.schedule.held = mask }

// wake has the scheduler look at the channel again. It joins level with the
// others of its priority, with neither credit nor debt from before.
func (ch *Channel) wake() {
	s := &ch.conn.schedule
	if s.awake&ch.bit() != 0 {
		return
	}
	served := uint64(math.MaxUint64)
	for other := range ch.conn.channelsIn(s.awake) {
		if other.config.Priority == ch.config.Priority {
			served = min(served, other.turn.served)
		}
	}
	if served != math.MaxUint64 {
		ch.turn.served = served
	}
	s.awake |= ch.bit()
}

// pick returns the lane to send from next. If it finds none, passedOver says
// whether that is because only thin lanes were wanted.
func (c *Conn) pick(now time.Duration, thinOnly bool) (best candidate, passedOver bool) {
	s := &c.schedule
	var small candidate
	consider := func(next candidate) {
		next.turn.offered(now, next.backlog) // bulk stays bulk while it waits
		if thinOnly && !next.turn.thin(now) {
			passedOver = true
			return
		}
		if next.before(&best) {
			best = next
		}
		if next.backlog < s.courtesy && next.turn.thin(now) && next.before(&small) {
			small = next
		}
	}
	for ch := range c.channelsIn(s.awake &^ s.held) {
		if ch.sendable(now) {
			consider(candidate{ch, &ch.turn, 2 * ch.config.Priority, ch.config.Weight, ch.out.unsent})
		} else {
			s.awake &^= ch.bit()
		}
	}
	for _, st := range [...]*stream{c.token, c.stream} {
		if st != nil && st.sendable() {
			consider(candidate{st, &st.turn, streamPriority, 1, st.backlog()})
		}
	}
	if small.lane != nil {
		return small, passedOver
	}
	return best, passedOver
}

// streamPriority puts the stream after channels of the default priority, and
// before those with a negative one: candidates double a channel's priority.
const streamPriority = -1

// serve adds the lane's next frame to p, if it fits, and charges for it.
func (c *Conn) serve(now time.Duration, p *packet, next candidate) bool {
	before := len(p.b)
	p.fragmented = false
	if !next.lane.appendFrame(now, p) {
		return false
	}
	n, s := len(p.b)-before, &c.schedule
	next.turn.served += uint64(n << 16 / next.weight)
	if p.fragmented {
		s.courtesy = min(s.courtesy+n/courtesyShare, p.limit)
	} else {
		s.courtesy = max(s.courtesy-n, 0)
	}
	return true
}
