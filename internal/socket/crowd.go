package socket

import (
	"encoding/binary"
	"net/netip"
	"time"
)

const (
	// crowdSpan is shorter than any game's tick, so that a player is heard in
	// one burst at most.
	crowdSpan = 4 * time.Millisecond
	// crowdGap is the longest mean time between senders that makes a crowd:
	// 200 players at 20 Hz. Fewer would share few wake-ups.
	crowdGap = 250 * time.Microsecond
	// crowdBurst is the most datagrams that a crowd's sender has, on average.
	crowdBurst = 3

	crowdHashBits = 11
)

// A crowd tells when a socket's traffic is many peers that each say little.
// They lose nothing by waiting to be read together. A download, or a peer that
// asks again as soon as it is answered, would be slowed by every wait.
type crowd struct {
	since              time.Time
	heard              [1 << crowdHashBits / 64]uint64 // a bit for each hash of an address
	senders, datagrams int
	verdict            bool // on the last span
}

func (c *crowd) add(peer netip.AddrPort) {
	const golden = 0x9e3779b97f4a7c15 // 2^64/φ, for Fibonacci hashing
	ip := peer.Addr().As16()
	key := binary.BigEndian.Uint64(ip[:]) + binary.BigEndian.Uint64(ip[8:])<<16 + uint64(peer.Port())
	hash := key * golden >> (64 - crowdHashBits)
	if word, bit := &c.heard[hash/64], uint64(1)<<(hash%64); *word&bit == 0 {
		*word |= bit
		c.senders++
	}
	c.datagrams++
}

func (c *crowd) present(now time.Time) bool {
	if span := now.Sub(c.since); span >= crowdSpan {
		*c = crowd{since: now, verdict: time.Duration(c.senders)*crowdGap >= span && c.datagrams <= crowdBurst*c.senders}
	}
	return c.verdict
}
