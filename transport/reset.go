package transport

import (
	"time"

	"github.com/ticklane/ticklane/internal/secure"
	"github.com/ticklane/ticklane/internal/socket"
	"github.com/ticklane/ticklane/internal/wire"
)

// A listener sends at most resetsPerPeriod resets each resetPeriod. That tells
// 10,000 old clients of a restart in seconds, for under 1% of a core.
const (
	resetsPerPeriod = 200
	resetPeriod     = 100 * time.Millisecond
)

type rateLimit struct {
	until time.Duration
	used  int
}

func (r *rateLimit) allow(now time.Duration) bool {
	if now >= r.until {
		*r = rateLimit{until: now + resetPeriod}
	}
	r.used++
	return r.used <= resetsPerPeriod
}

// reset answers a data packet whose id is unknown.
func (l *Listener) reset(now time.Duration, out *outbox, d *socket.Datagram) {
	h, ok := wire.ParseHeader(d.Data)
	l.mu.Lock()
	if ok = ok && l.resets.allow(now); ok {
		l.counters.resets++
	}
	l.mu.Unlock()
	if !ok {
		return
	}
	// The client's secret came from whichever key was first at the time, so
	// its packets are answered with each in turn.
	keys := *l.keys.Load()
	secret := secure.ResetSecret(keys[h.Number%uint32(len(keys))].pair.Private, l.settings.Instance, h.ID)
	reset := wire.Reset{ServerID: h.ID, Number: uint16(h.Number)}
	reset.Proof = secure.ResetProof(secret, reset.Number, wire.Tail(d.Data))
	out.reply(l.endpoint, d.Path, reset.Append)
}
