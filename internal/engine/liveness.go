package engine

import (
	"time"

	"github.com/ticklane/ticklane/internal/wire"
)

const (
	// minIdleTimeout stops a peer from making us send keep-alives quickly.
	minIdleTimeout = time.Second
	// A client that has only been acknowledging pings when the flow stops for
	// lullTimeout. If its address has changed, nothing else tells the server.
	lullPackets = 8
	lullTimeout = time.Second
)

// liveness keeps a quiet connection up, and ends a dead one.
type liveness struct {
	idleTimeout, keepAlive time.Duration
	heardAt                time.Duration
	restAfter              time.Duration
	unanswered             int // ack-eliciting packets received since we sent one
	// proven says that the peer has shown that it got our handshake message,
	// and so has the address that it claims. Until then we send it nothing.
	proven   bool
	admitted bool
	// verdictPending says that the client has not acknowledged its admission.
	verdictPending bool
}

func (l *liveness) start(now time.Duration, config *Config, peerIdle time.Duration) {
	l.heardAt, l.idleTimeout = now, config.IdleTimeout
	if peerIdle > 0 {
		l.idleTimeout = min(l.idleTimeout, max(peerIdle, minIdleTimeout))
	}
	l.keepAlive = min(config.KeepAlive, l.idleTimeout/3)
}

// Proven reports whether the peer has sent anything under the agreed keys.
func (c *Conn) Proven() bool { return c.life.proven }

func (c *Conn) heard(now time.Duration) {
	if !c.life.proven {
		c.life.proven = true
		// The client may have needed several tries, so this can be far too long.
		c.recovery.rtt.Guess(min(max(now-c.life.heardAt, time.Microsecond), probeCap))
	}
	c.life.learnPause(now - c.life.heardAt)
	c.life.heardAt = now
}

// deathAt is when the peer has been silent, or has acknowledged nothing, for
// the idle timeout.
func (c *Conn) deathAt() time.Duration {
	since := c.life.heardAt
	if c.recovery.flight.Bytes() > 0 {
		since = min(since, c.recovery.waitingAt)
	}
	return since + c.life.idleTimeout
}

func (c *Conn) keepAliveAt() time.Duration {
	l := &c.life
	if !l.proven || c.recovery.flight.Bytes() > 0 {
		return Never // probes do the job
	}
	switch {
	case !c.client:
		// The client goes first, so that one exchange serves both ends.
		return l.heardAt + l.keepAlive + l.keepAlive/8
	case l.unanswered >= lullPackets:
		return l.heardAt + min(lullTimeout, l.keepAlive)
	}
	return l.heardAt + l.keepAlive
}

func (c *Conn) lifeDeadline() time.Duration {
	return min(c.deathAt(), c.keepAliveAt(), c.drainDeadline(), c.restAt())
}

func (c *Conn) checkLife(now time.Duration) {
	switch {
	case now >= c.deathAt():
		c.Abort(wire.Close{Cause: wire.CauseSilence})
	case now >= c.drainDeadline():
		c.checkDrain(now)
	case now >= c.keepAliveAt():
		c.owed |= owePing
	case now >= c.restAt():
		c.rest(now)
	}
}
