package engine

import "github.com/ticklane/ticklane/internal/prefetch"

// Prefetch starts loading what a packet and its answer will touch, beyond the
// Conn itself. The key that is needed first comes first.
func (c *Conn) Prefetch() {
	c.keys.opener.Prefetch()
	prefetch.Front(c.channels)
	prefetch.Front(c.recovery.flight.Packets())
	c.recovery.records.prefetch()
	prefetch.Behind(c.pacing.controller)
	prefetch.Value(c.stream)
	c.keys.sealer.Prefetch()
	if int(c.lastHeard) < len(c.channels) {
		c.channels[c.lastHeard].prefetch()
	}
}

func (ch *Channel) prefetch() {
	if ch != nil {
		prefetch.Value(ch)
		ch.out.started.prefetch()
		ch.out.waiting.prefetch()
		ch.in.inbox.pinned.prefetch()
	}
}

func (r *ring[T]) prefetch() { prefetch.Front(r.slots[r.head:]) }
