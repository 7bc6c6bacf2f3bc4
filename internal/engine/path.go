package engine

import (
	"net/netip"
	"time"

	"github.com/ticklane/ticklane/internal/secure"
	"github.com/ticklane/ticklane/internal/wire"
)

// A Path is the addresses that a datagram travels between.
type Path struct {
	Peer  netip.AddrPort
	Local netip.Addr // zero unless the socket has several
}

// A route follows a client to a new address (RFC 9000, section 9). The server
// goes on using the old path until the new one has answered a challenge, so a
// packet that is replayed or spoofed from elsewhere moves nothing.
type route struct {
	current   Path
	candidate *candidatePath // at most one is under validation
	response  wire.PathNonce // to the peer's last challenge

	secret     [16]byte // from which nonces are made
	challenges uint64
}

type candidatePath struct {
	path         Path
	nonce        wire.PathNonce
	challengedAt time.Duration
}

// Path returns where datagrams go.
func (c *Conn) Path() Path { return c.route.current }

// Moved tells a client's connection that it has a new socket.
func (c *Conn) Moved() {
	if c.state < Closing {
		c.ResetPath()
		c.owed |= owePing
	}
}

// noticePath is given the path of the newest authentic packet. Each draws at
// most one challenge, of 34 bytes to its 24 or more, which keeps an unproven
// address well within three times what it sent.
func (c *Conn) noticePath(now time.Duration, path *Path) {
	r := &c.route
	if c.client || *path == r.current {
		return
	}
	if r.candidate == nil {
		r.candidate = new(candidatePath)
	}
	if cand := r.candidate; cand.path != *path {
		r.challenges++
		// The nonce must be unguessable, even by the client.
		mac := secure.ResetProof(r.secret, 0, r.challenges)
		*cand = candidatePath{path: *path, nonce: wire.PathNonce(mac[:])}
	} else if now-cand.challengedAt < c.recovery.rtt.Smoothed()/4 {
		return
	}
	r.candidate.challengedAt = now
	c.owed |= oweChallenge
}

func (c *Conn) buildChallenge(p *packet, buf []byte) {
	c.owed &^= oweChallenge
	c.begin(p, buf)
	p.b = c.route.candidate.nonce.Append(p.b, wire.ChallengeFrame)
}

func (c *Conn) receivePathNonce(t wire.FrameType, nonce wire.PathNonce, path *Path) {
	r := &c.route
	if t == wire.ChallengeFrame {
		r.response = nonce
		c.owed |= oweResponse
		return
	}
	if r.candidate == nil || r.candidate.nonce != nonce || r.candidate.path != *path {
		return
	}
	// A new port alone is a NAT's doing, and the path is the same.
	if path.Peer.Addr() != r.current.Peer.Addr() {
		c.ResetPath()
	}
	r.current, r.candidate = *path, nil
	c.recovery.timeouts = 0
	c.counters.Migrations++
	// The ack of this ping shows at once what was lost on the old path.
	c.owed = c.owed&^oweChallenge | owePing
	c.events.Flags |= PathChanged
}
