package transport

import (
	"time"

	"github.com/ticklane/ticklane/internal/engine"
	"github.com/ticklane/ticklane/internal/prefetch"
	"github.com/ticklane/ticklane/internal/wire"
)

// A connection owns no goroutine. Whoever has news for it (a reader, a timer,
// the application) locks it, tells the engine, and leaves by flush, or by
// unlock if there can be nothing to send.

// lock also reads the clock.
func (c *Conn) lock() { c.lockAt(c.endpoint.now()) }

// lockAt takes a time that was read before the lock, so it may have to catch up.
func (c *Conn) lockAt(now time.Duration) {
	c.mu.Lock()
	c.now = max(c.now, now)
}

// lockCold is lockAt for a connection that other players' packets have pushed
// out of the processor's cache. Missing its lines one after another would cost
// more than the work does, so they are asked for together.
func (c *Conn) lockCold(now time.Duration) {
	prefetch.Value(c)
	c.lockAt(now)
	prefetch.Front(c.channels)
	prefetch.Front(c.memberships)
	c.engine.Prefetch()
	for _, ch := range c.channels {
		prefetch.Value(ch)
	}
	for _, m := range c.memberships {
		prefetch.Value(m)
	}
}

// A sweep locks one connection after another, and reads the clock only when
// the endpoint changes.
type sweep struct {
	via *Endpoint
	now time.Duration
}

func (s *sweep) lock(c *Conn) {
	if c.endpoint != s.via {
		s.via, s.now = c.endpoint, c.endpoint.now()
	}
	c.lockAt(s.now)
}

// flush sends what the engine has, and unlocks.
func (c *Conn) flush() {
	out := newOutbox()
	out.collect(c)
	out.finish()
}

// unlockAfterRead flushes only if reading has earned the peer some credit.
func (c *Conn) unlockAfterRead() {
	if c.engine.Owes() && c.engine.State() != engine.Done {
		c.now = max(c.now, c.endpoint.now())
		c.flush()
	} else {
		c.unlock()
	}
}

// milestones are the points in a connection's life that the endpoint, the
// listener or the log must hear of.
type milestones uint8

const (
	tokenArrived milestones = 1 << iota
	moved
	ended   // for the application
	retired // nothing is left to send
)

// unlock wakes whoever waits for what has happened. It reports milestones
// only after unlocking, so no other lock or foreign code nests inside ours.
func (c *Conn) unlock() {
	events := c.engine.TakeEvents()
	var reached milestones
	if events != (engine.Events{}) {
		reached = c.announce(events)
	}
	if c.engine.State() >= engine.Draining {
		reached |= ended &^ c.passed
		if c.engine.State() == engine.Done && !c.claimed {
			reached |= retired &^ c.passed
		}
		if c.passed |= reached; reached&retired != 0 {
			c.changed.broadcast()
		}
	}
	if c.listener != nil {
		c.listener.account(c)
	}
	c.mu.Unlock()
	if reached != 0 {
		c.report(reached)
	}
}

func (c *Conn) announce(e engine.Events) (reached milestones) {
	changed := e.Flags&engine.StateChanged != 0
	if changed || e.Flags&engine.StreamReadable != 0 {
		c.reading.broadcast()
	}
	if changed || e.Flags&engine.StreamWritable != 0 {
		c.writing.broadcast()
	}
	if changed {
		c.changed.broadcast()
	}
	for _, ch := range c.channels {
		if ch != nil {
			ch.announce(&e, changed)
		}
	}
	for _, m := range c.memberships {
		if changed || (e.Readable|e.Receipts)&m.group.channels != 0 {
			m.notify()
		}
	}
	if e.Flags&engine.TokenArrived != 0 {
		reached |= tokenArrived
	}
	if e.Flags&engine.PathChanged != 0 {
		reached |= moved
	}
	return reached
}

func (c *Conn) report(reached milestones) {
	if reached&tokenArrived != 0 {
		c.listener.consider(c)
	}
	if reached&moved != 0 {
		c.logMove()
	}
	if reached&ended != 0 {
		c.end()
	}
	if reached&retired != 0 {
		c.endpoint.retire(c)
	}
}

// reschedule follows the engine's deadline, once it has nothing to send.
func (c *Conn) reschedule() {
	at := c.engine.Deadline()
	if c.engine.State() == engine.Admitting {
		at = min(at, c.admitBy)
	}
	if at != c.wakeAt {
		c.wakeAt = at
		c.endpoint.shard(c.id).schedule(c, at, c.now)
	}
}

func (c *Conn) tick() {
	c.wakeAt = engine.Never // as the shard now has it
	if c.engine.State() == engine.Admitting && c.now >= c.admitBy {
		c.engine.Abort(wire.Close{Cause: wire.CauseSilence, Reason: "the handshake timed out"})
	}
	c.engine.Tick(c.now)
}

// abort ends the connection at once, from any goroutine.
func (c *Conn) abort(cause Cause, reason string) {
	c.lock()
	if c.started {
		c.engine.Abort(wire.Close{Cause: wire.Cause(cause), Reason: reason})
	}
	c.flush()
}
