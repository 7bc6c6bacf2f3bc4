package engine

import "time"

// A quiet connection rests: it gives up its expanded keys, which are a third
// of its memory, and whatever its last burst left behind. Waking costs two
// allocations, so a slow but steady flow learns not to rest between packets.
const (
	minRestAfter = 250 * time.Millisecond
	// A pause beyond maxFlowPause is idleness, not the rhythm of a flow.
	maxFlowPause = 5 * time.Second
	// restGrain lets one timer put many connections to rest.
	restGrain = 125 * time.Millisecond
)

func (l *liveness) learnPause(pause time.Duration) {
	if pause > maxFlowPause {
		l.restAfter = 0
	} else if pause > max(l.restAfter, minRestAfter) {
		l.restAfter = 2 * pause
	}
}

func (c *Conn) restAt() time.Duration {
	if c.recovery.flight.Bytes() > 0 || c.acks.due != Never || c.keys.sealer.Resting() && c.keys.opener.Resting() {
		return Never
	}
	return (c.life.heardAt + max(c.life.restAfter, minRestAfter) + restGrain).Truncate(restGrain)
}

func (c *Conn) rest(now time.Duration) {
	c.keys.sealer.Rest()
	c.keys.opener.Rest()
	for range 2 { // The first spares what was in use lately.
		c.tidyAt = now
		c.tidy(now)
	}
}
