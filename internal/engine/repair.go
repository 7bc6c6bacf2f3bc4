package engine

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
	"time"

	"github.com/ticklane/ticklane/arq"
	"github.com/ticklane/ticklane/fec"
	"github.com/ticklane/ticklane/internal/wire"
)

const (
	// The sliding window spends at most repairRate bytes a second, and
	// repairBurst of that in advance. A flow that needs more is a download,
	// however it is written.
	repairRate  = 256 << 10
	repairBurst = 100 * time.Millisecond

	// symbolSlack is the room that a packet keeps for each symbol in it: enough
	// for the symbol's header, or for a repair frame's behind a longer number.
	symbolSlack = max(wire.SourceOverhead, wire.RepairOverhead+2)

	// repairIdle is how long an unused encoder or decoder is kept.
	repairIdle = time.Second
)

// A protector is the sending half of repair. A connection has none until it
// loses a packet, or sends on a channel that has a block code.
type protector struct {
	meter      fec.Meter
	guard      overloadGuard
	spentUntil time.Duration // when repairRate will have paid for what was sent
	windows    []*sendWindow // those in use
	// nextID outlives a window, since the peer's decoder may.
	nextID [wire.SlidingWindow + 1]uint16
}

func (c *Conn) protect() *protector {
	if c.protector == nil {
		c.protector = new(protector)
	}
	return c.protector
}

func (c *Conn) sendWindows() []*sendWindow {
	if c.protector == nil {
		return nil
	}
	return c.protector.windows
}

func (c *Conn) findWindow(name int) *sendWindow {
	for _, w := range c.sendWindows() {
		if w.name == name {
			return w
		}
	}
	return nil
}

// capabilityFor returns what a peer needs to decode a scheme.
func capabilityFor(s fec.Scheme) wire.Capabilities {
	switch s {
	case fec.SchemeSliding:
		return wire.CanSlidingRepair
	case fec.SchemeXOR:
		return wire.CanXORRepair
	case fec.SchemeReedSolomon:
		return wire.CanBlockRepair
	default:
		return 0
	}
}

// code returns the channel's code, with the default resolved.
func (ch *Channel) code() fec.Code {
	switch {
	case ch.config.FEC != fec.Code{}:
		return ch.config.FEC
	case ch.out.arq.Policy == arq.SelectiveRepeat:
		return fec.Sliding()
	default:
		return fec.None()
	}
}

// windowFor returns the window that protects a lane's next frame, if any does.
func (c *Conn) windowFor(now time.Duration, next *candidate) *sendWindow {
	name, code, resendable := wire.SlidingWindow, fec.Sliding(), true
	if ch, ok := next.lane.(*Channel); ok {
		code, resendable = ch.code(), ch.config.Delivery.Reliable()
		if code != fec.Sliding() {
			name = int(ch.index)
		}
	}
	if name == wire.SlidingWindow {
		// Bulk data hides a retransmission behind what follows, until its tail.
		bulk := resendable && next.backlog > thinBacklog
		if pr := c.protector; pr == nil || bulk || !pr.meter.Lossy() || pr.spentUntil > now+repairBurst {
			return nil
		}
	}
	if c.state == Admitting || !c.Can(capabilityFor(code.Scheme())) {
		return nil
	}
	w := c.findWindow(name)
	if w == nil {
		pr := c.protect()
		w = newSendWindow(now, name, code, pr.nextID[name], c.acks.tick)
		pr.windows = append(pr.windows, w)
	}
	return w
}

// meterAcked and meterLost are told the fate of each packet, once.
func (c *Conn) meterAcked(number uint64) {
	if c.protector == nil {
		return
	}
	c.protector.meter.Delivered()
	for _, w := range c.protector.windows {
		w.acked(number)
	}
}

func (c *Conn) meterLost(now time.Duration, number uint64) {
	if c.config.Repair == fec.Off || c.pacing.limits.Congested {
		return
	}
	pr, rtt := c.protect(), c.recovery.rtt.Smoothed()
	if now < pr.guard.resumeAt {
		return
	}
	if !pr.meter.Lossy() {
		pr.guard.calmRTT = rtt
	}
	if pr.meter.Lost(number); pr.guard.tripped(now, rtt, pr.meter.Path()) {
		pr.meter = fec.Meter{}
	}
}

// receiveRepaired treats the frames that the peer rebuilt as acknowledged.
// Their packets are still lost, to the meter and to congestion control.
func (c *Conn) receiveRepaired(f wire.Repaired) {
	w := c.findWindow(f.Window)
	if w == nil {
		return
	}
	c.symbolRepaired(w, f.Newest)
	for i := range setBits(f.Earlier) {
		c.symbolRepaired(w, f.Newest-1-uint16(i))
	}
}

func (c *Conn) symbolRepaired(w *sendWindow, id uint16) {
	s := w.symbol(id)
	if s == nil || s.settled {
		return
	}
	s.settled = true
	packets := c.recovery.flight.Packets()
	i, found := slices.BinarySearchFunc(packets, s.packet, func(p sentPacket, number uint64) int {
		return cmp.Compare(p.Number, number)
	})
	if !found {
		return
	}
	l := &packets[i].Load
	for j := range l.records {
		if r := c.recovery.records.of(l, j); r.protected && int(r.window) == w.name {
			c.frameRepaired(r)
		}
	}
}

func (c *Conn) frameRepaired(r *record) {
	if r.kind == streamRecord {
		c.stream.acked(r.segment)
	} else if ch := c.channels[r.lane]; ch.out.arq.Policy == arq.SelectiveRepeat {
		ch.acked(r.segment) // The other policies go by the lane's own progress.
	}
}

// lossGrace is how much longer than usual to wait before calling a packet lost,
// because repair symbols that are on their way will probably mend it.
func (c *Conn) lossGrace() time.Duration {
	if w := c.findWindow(wire.SlidingWindow); w != nil && w.plan.riding && w.symbols.len() > 0 {
		return ridingGrace * w.plan.period
	}
	return 0
}

func (c *Conn) repairDeadline() time.Duration {
	at := Never
	for _, w := range c.sendWindows() {
		at = min(at, w.plan.deadline())
	}
	return at
}

// tidyRepair frees the encoders and decoders that have not been used lately.
func (c *Conn) tidyRepair(now time.Duration) {
	if now-c.life.heardAt >= minRestAfter {
		c.freeCoders(Never) // at rest, with no later tidy in sight
	} else {
		c.freeCoders(now - repairIdle)
	}
}

// freeCoders frees those that were last used before an instant.
func (c *Conn) freeCoders(before time.Duration) {
	c.menders = slices.DeleteFunc(c.menders, func(m *mender) bool {
		if m.usedAt < before {
			m.charge.release(&c.memory)
		}
		return m.usedAt < before
	})
	pr := c.protector
	if pr == nil {
		return
	}
	pr.windows = slices.DeleteFunc(pr.windows, func(w *sendWindow) bool {
		idle := w.plan.sourceAt < before
		if idle {
			pr.nextID[w.name] = uint16(w.nextID())
			w.charge.release(&c.memory)
		}
		return idle
	})
}

// A charge counts a coder's buffers as the connection's, at the most that they
// can come to for the longest symbol so far.
type charge struct{ bytes int }

func (ch *charge) cover(m *memory, bytes int) {
	if bytes > ch.bytes {
		m.held += bytes - ch.bytes
		ch.bytes = bytes
	}
}

func (ch *charge) release(m *memory) { m.held -= ch.bytes }

// setBits yields the positions of a mask's ones.
func setBits(mask uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := mask; rest != 0 && yield(bits.TrailingZeros64(rest)); {
			rest &= rest - 1
		}
	}
}
