package engine

import (
	"crypto/subtle"
	"sort"
	"strings"
	"time"

	"github.com/ticklane/ticklane/internal/secure"
	"github.com/ticklane/ticklane/internal/wire"
)

const (
	// A Close goes in rounds of farewellCopies packets, a probe timeout
	// apart, until the peer echoes it.
	farewellCopies = 2
	farewellRounds = 3
	// The application's own Close is then repeated for farewellPatience, so
	// that a short outage costs the peer neither its EOF nor the reason.
	farewellPatience = 5 * time.Second
	// maxDrain ends a drain that a peer keeps alive by reading a trickle.
	maxDrain = 10 * time.Minute
)

// An End says why a connection ended.
type End struct {
	wire.Close
	Remote bool // the peer ended it
}

// farewell is the state of a connection that is ending.
type farewell struct {
	end       End        // the first reason, which the application sees
	frame     wire.Close // what the peer is told
	failure   *End       // why data was left undelivered
	delivered bool

	// While Draining.
	startedAt, checkedAt time.Duration
	progress             uint64

	// While Closing.
	copies, rounds int
	repeatAt       time.Duration
	patientUntil   time.Duration
	hurried        bool // someone is waiting, so there is no patience
	deaf           bool // nothing that the peer says matters any more
}

// End returns why the connection ended, or nil if it has not.
func (c *Conn) End() *End {
	if c.farewell == nil {
		return nil
	}
	return &c.farewell.end
}

// Failure returns what ended the connection with data undelivered, or nil.
func (c *Conn) Failure() *End {
	if c.farewell == nil {
		return nil
	}
	return c.farewell.failure
}

// Delivered reports whether everything written has been acknowledged or, being
// unreliable or stale, is finished with.
func (c *Conn) Delivered() bool {
	if c.state >= Closing {
		return c.farewell.delivered
	}
	for _, ch := range c.channels {
		if ch != nil && !ch.delivered() {
			return false
		}
	}
	return c.stream == nil || c.stream.delivered()
}

// Close delivers what has been written, and then tells the peer why the
// connection ends.
func (c *Conn) Close(now time.Duration, reason wire.Close) {
	if c.state >= Draining {
		return
	}
	if !c.life.proven {
		c.Abort(reason) // nothing may be sent to this peer, so there is nothing to wait for
		return
	}
	c.endWith(End{Close: reason})
	c.farewell.startedAt, c.farewell.checkedAt, c.farewell.progress = now, now, c.progress()
	c.enter(Draining)
	c.Hold(0)
	if s := c.stream; s != nil {
		s.stopReading()
		// The reader gets its EOF with the last byte, not a round trip later.
		s.out.ended = s.out.ended || reason.Cause == wire.CauseClean && !s.delivered()
	}
}

// Abort ends the connection at once. The peer is told, but not waited for.
func (c *Conn) Abort(reason wire.Close) { c.abort(End{Close: reason}) }

func (c *Conn) abort(end End) {
	if c.state == Done {
		return
	}
	c.endWith(end)
	f := c.farewell
	if c.state < Closing {
		c.beginFarewell(1)
		if !f.delivered {
			f.failure = &end
			if f.frame.Cause == wire.CauseClean {
				f.frame = end.Close
			}
		}
	}
	f.deaf, f.rounds = true, 1
	if f.copies == 0 || !c.life.proven {
		c.finish()
	}
}

func (c *Conn) endWith(end End) {
	if c.farewell == nil {
		if len(end.Reason) > wire.MaxReasonSize {
			end.Reason = strings.ToValidUTF8(end.Reason[:wire.MaxReasonSize], "")
		}
		c.farewell = &farewell{end: end, frame: end.Close}
	}
}

func (c *Conn) beginFarewell(rounds int) {
	f := c.farewell
	f.delivered = c.Delivered()
	f.copies, f.rounds = farewellCopies, rounds
	c.enter(Closing)
}

func (c *Conn) deaf() bool { return c.farewell != nil && c.farewell.deaf }

func (c *Conn) buildFarewell(now time.Duration, p *packet, buf []byte) bool {
	f := c.farewell
	if f.copies == 0 {
		if f.deaf {
			c.finish()
		}
		return false
	}
	f.copies--
	f.repeatAt = now + c.probeTimeout()
	if f.rounds <= 0 {
		f.repeatAt = max(f.repeatAt, now+probeCap)
	}
	c.begin(p, buf)
	if c.acks.history.Next() > 0 {
		c.acks.due = now // the peer may be waiting for it, to finish its own close
	}
	c.appendControl(now, p)
	p.b = f.frame.Append(p.b)
	p.load.elicits = true
	return true
}

func (c *Conn) repeatFarewell(now time.Duration) {
	if f := c.farewell; now >= f.repeatAt {
		patient := now < f.patientUntil && !f.hurried && !f.deaf && f.frame.Cause <= wire.CauseApplication
		if f.rounds--; f.rounds > 0 || patient {
			f.copies = farewellCopies
		} else {
			c.finish()
		}
	}
}

// HurryClose limits a close that has begun to its first few rounds of Close.
func (c *Conn) HurryClose() {
	if c.farewell != nil {
		c.farewell.hurried = true
	}
}

func (c *Conn) receiveClose(f wire.Close) {
	if c.stream != nil && f.Cause == wire.CauseClean && c.stream.in.got.Prefix() < c.stream.in.length {
		f.Cause = wire.CauseAbandoned // a stream with a hole never ends cleanly
	}
	c.abort(End{Close: f, Remote: true})
}

// ReceiveReset ends the connection if the reset proves that the server saw a
// packet that is still unacknowledged, and did not know its id.
func (c *Conn) ReceiveReset(reset wire.Reset) bool {
	packets := c.recovery.flight.Packets()
	number := wire.Expand(uint32(reset.Number), 16, c.recovery.next)
	i := sort.Search(len(packets), func(i int) bool { return packets[i].Number >= number })
	if c.state == Done || c.peer.resetSecret == [16]byte{} || i == len(packets) || number < c.recovery.flight.AfterAcked() {
		return false
	}
	proof := secure.ResetProof(c.peer.resetSecret, reset.Number, packets[i].Load.tail)
	if subtle.ConstantTimeCompare(proof[:], reset.Proof[:]) == 0 {
		return false
	}
	c.abort(End{Close: wire.Close{Cause: wire.CauseReset}, Remote: true})
	c.finish()
	return true
}

// finish frees all but what the application has yet to read.
func (c *Conn) finish() {
	if c.state == Done {
		return
	}
	c.enter(Done)
	c.dropToken()
	if c.stream != nil {
		c.stream.out.pages.keep(&c.memory, 0, 0)
		c.stream.stopReceiving()
	}
	for _, ch := range c.channels {
		if ch != nil {
			ch.stopSending()
			ch.stopReceiving()
		}
	}
}

// progress grows whenever a lane gets something delivered.
func (c *Conn) progress() (sum uint64) {
	if c.stream != nil {
		sum = c.stream.out.arq.Delivered()
	}
	for _, ch := range c.channels {
		if ch != nil {
			sum += ch.out.arq.Delivered()
		}
	}
	return sum
}

func (c *Conn) drainDeadline() time.Duration {
	if c.state != Draining {
		return Never
	}
	return c.farewell.checkedAt + c.life.idleTimeout
}

// checkDrain gives up on a peer that is alive but has stopped reading.
func (c *Conn) checkDrain(now time.Duration) {
	f := c.farewell
	if progress := c.progress(); progress > f.progress && now-f.startedAt < maxDrain {
		f.progress, f.checkedAt = progress, now
		return
	}
	c.Abort(wire.Close{Cause: wire.CauseAbandoned})
}
