package engine

import (
	"time"

	"github.com/ticklane/ticklane/internal/wire"
)

// owed is the control frames that call for a packet. They are flags and never
// a queue, so a peer cannot make them pile up.
type owed uint8

const (
	owePing owed = 1 << iota
	oweAdmitted
	oweStreamCredit
	oweChannelControl
	oweChallenge
	oweResponse
)

// Owes reports whether there is a control frame to send. After reading, a
// driver need not call Send otherwise.
func (c *Conn) Owes() bool { return c.owed != 0 }

// hasControlRoom keeps room for the largest ack, a clock stamp, a close and
// one channel's control frames.
func (p *packet) hasControlRoom() bool { return p.room() >= 768 }

// appendControl adds the control frames that are owed, and then the ack: a
// go-back-N sender must see a channel's progress before it.
func (c *Conn) appendControl(now time.Duration, p *packet) {
	p.acking = c.acks.wanted()
	owed := c.owed
	c.owed &= oweChallenge // which has a packet of its own
	if owed&owePing != 0 {
		c.appendPing(p)
	}
	if owed&oweAdmitted != 0 {
		p.b = append(p.b, byte(wire.AdmittedFrame))
		c.record(p, record{kind: admittedRecord})
	}
	if owed&oweResponse != 0 {
		p.b = c.route.response.Append(p.b, wire.ResponseFrame)
	}
	if owed&oweStreamCredit != 0 {
		c.appendCredit(now, p, wire.StreamLane, &c.stream.in.window)
	}
	for ch := range c.channelsIn(c.schedule.controls) {
		if p.hasControlRoom() && !ch.appendControl(now, p) {
			c.schedule.controls &^= ch.bit()
		} else if ch.in.window.due || ch.receipts.unsent != 0 {
			c.owed |= oweChannelControl
		}
	}
	if p.acking {
		c.appendReports(p)
		p.b = c.acks.append(now, p.b)
	}
}

func (c *Conn) appendPing(p *packet) {
	p.b = append(p.b, byte(wire.PingFrame))
	p.load.elicits = true
}
