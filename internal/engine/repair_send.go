package engine

import (
	"math"
	"time"

	"github.com/ticklane/ticklane/fec"
	"github.com/ticklane/ticklane/internal/wire"
)

func (c *Conn) need() need { return need{c.config.Repair, c.protector.meter.Path()} }

// symbolRoom returns the length of the longest symbol that a packet can repair.
func (c *Conn) symbolRoom() int { return c.mtu.size() - wire.MaxOverhead - wire.RepairOverhead }

// serveProtected is serve, with repair. If a window protects the frame, that is
// set aside, with its room kept, until appendSources makes a symbol of it.
func (c *Conn) serveProtected(now time.Duration, p *packet, next candidate) bool {
	w := c.windowFor(now, &next)
	if w == nil {
		return c.serve(now, p, next)
	}
	opening, start, limit := len(w.pending) == 0, len(p.b), p.limit
	if opening {
		limit -= symbolSlack
		if w.sliding() && w.plan.cut == 0 && next.backlog > p.unfragmented {
			w.plan.cut = c.need().cutFor(next.backlog, p.unfragmented)
		}
	}
	whole := p.limit
	if p.limit = limit; w.plan.cut > 0 {
		p.limit = min(limit, start+w.plan.cut-len(w.pending))
	}
	served := c.serve(now, p, next)
	if !served && opening && p.limit < limit { // The message is too small to be cut.
		p.limit = limit
		served = c.serve(now, p, next)
	}
	if !served {
		p.limit = whole
		return false
	}

	r := c.recovery.records.of(&p.load, p.load.records-1)
	r.protected, r.window = true, uint8(w.name)
	w.pending = append(w.pending, p.b[start:]...)
	p.b, p.limit = p.b[:start], limit-(len(p.b)-start)
	p.protected = true
	if opening && w.sliding() {
		c.ride(now, p, w)
	}
	return true
}

// ride adds the repair symbols that w has credit for, if they fit. They come
// before the packet's source, so that what they mend is delivered in order.
func (c *Conn) ride(now time.Duration, p *packet, w *sendWindow) {
	surge := w.plan.surge(c.protector.meter.Path(), now-c.life.heardAt, c.recovery.rtt.Smoothed())
	if max(w.plan.credit, surge) < 1 || !c.refresh(now, w) {
		return
	}
	// A surge is for this packet alone, so what finds no room is not owed.
	loan := max(0, math.Floor(surge)-math.Floor(w.plan.credit))
	w.plan.credit += loan
	for range maxRepairFrames {
		if symbols := min(int(w.plan.credit), 2, (p.room()-wire.RepairOverhead)/w.encoder.Size()); symbols > 0 {
			c.appendRepair(now, p, w, symbols)
		}
	}
	w.plan.credit -= min(loan, math.Floor(w.plan.credit))
}

// appendSources ends a packet with the frames that serveProtected set aside.
// more says whether data is waiting for the next packet.
func (c *Conn) appendSources(now time.Duration, p *packet, more bool) {
	for _, w := range c.protector.windows {
		if len(w.pending) == 0 {
			continue
		}
		w.forget(c.symbolHorizon(now))
		id := w.add(now, c.recovery.next)
		p.b = wire.Source{Window: w.name, ID: id, Frames: w.pending}.Append(p.b)
		w.charge.cover(&c.memory, fec.MaxWindow*len(w.pending))
		w.pending = w.pending[:0]
		if !w.sliding() {
			w.plan.sourceInBlock(now, w.code)
			continue
		}
		if !more {
			w.plan.cut = 0
		}
		w.plan.source(now, c.need(), w.encoder.Size(), c.symbolRoom())
	}
}

func (c *Conn) symbolHorizon(now time.Duration) time.Duration {
	return now - c.probeTimeout() - symbolPatience
}

// refresh brings w up to date before a repair symbol is made, and reports
// whether there is anything left to repair.
func (c *Conn) refresh(now time.Duration, w *sendWindow) bool {
	w.forget(c.symbolHorizon(now))
	if w.sliding() {
		w.shorten(c.need().enough())
	}
	w.fit(c.symbolRoom())
	if _, count := w.encoder.Window(); count == 0 {
		w.plan.credit, w.plan.ready = 0, false
		return false
	}
	return true
}

// parityDue returns a window that has a repair packet to send now, or nil.
func (c *Conn) parityDue(now time.Duration) (due *sendWindow) {
	for _, w := range c.sendWindows() {
		if !w.sliding() {
			w.plan.advanceBlock(now, w.code)
		} else if now >= w.plan.deadline() {
			w.plan.advance(now, c.need())
		}
		if w.plan.ready && due == nil && c.refresh(now, w) {
			due = w
		}
	}
	return due
}

// appendParity adds w's next repair symbol, unless control frames have left it
// no room in this packet.
func (c *Conn) appendParity(now time.Duration, p *packet, w *sendWindow) {
	if w.encoder.Size()+wire.RepairOverhead <= p.room() {
		c.appendRepair(now, p, w, 1)
	}
}

func (c *Conn) appendRepair(now time.Duration, p *packet, w *sendWindow, symbols int) {
	start := len(p.b)
	p.b = w.appendRepair(p.b, symbols)
	p.load.elicits = true
	bytes := len(p.b) - start
	c.counters.RepairSent += uint64(bytes)

	var spacing time.Duration
	if pr := c.protector; w.sliding() {
		pr.spentUntil = max(pr.spentUntil, now) + time.Duration(bytes)*time.Second/repairRate
		spacing = time.Duration(pr.meter.Path().Burstiness * float64(burstSpacing) / max(w.plan.credit/2, 1))
	}
	w.plan.spend(now, symbols, spacing.Truncate(parityDelay))
}
