package netsim

import (
	"bytes"
	"net/netip"
	"time"
)

// A Network connects hosts in memory. A datagram goes up the sender's Path and
// down the receiver's, so the usual server has the zero Path and each client
// its own impaired one.
//
// A Network runs in virtual time when it is made inside a testing/synctest
// bubble. It needs no closing beyond that of its sockets. It is safe for
// concurrent use, as are its hosts and sockets.
type Network struct {
	courier courier[parcel]
	seed    uint64
	hosts   uint64
	lastIP  netip.Addr
	routes  map[netip.AddrPort]*PacketConn // by public address
}

// A parcel is a datagram on its way.
type parcel struct {
	payload  []byte
	from, to netip.AddrPort
	receiver *PacketConn // nil while it is still going up
}

// NewNetwork returns a network with no hosts.
func NewNetwork(seed uint64) *Network {
	n := &Network{
		seed:   seed,
		lastIP: netip.AddrFrom4([4]byte{10, 0, 0, 0}),
		routes: make(map[netip.AddrPort]*PacketConn),
	}
	n.courier.start(n.advance)
	return n
}

// Pair returns two sockets on a new network, with path between them: Up leads
// from the client to the server. Change it through the client's Host.
func Pair(path Path, seed uint64) (client, server *PacketConn) {
	n := NewNetwork(seed)
	server = n.NewHost(Path{}).Socket()
	return n.NewHost(path).Socket(), server
}

func (n *Network) newIP() netip.Addr {
	n.lastIP = n.lastIP.Next()
	return n.lastIP
}

// send starts a datagram up its sender's path.
func (n *Network) send(sender *PacketConn, payload []byte, to netip.AddrPort) {
	now := n.courier.now()
	peer := sender.peer(to)
	peer.contacted = true
	n.carry(peer.up, now, parcel{payload: payload, from: sender.public, to: to})
	n.courier.flush(now)
}

// advance takes a parcel that has come to the end of a link on to the next step.
func (n *Network) advance(now time.Duration, p parcel) {
	receiver := n.routes[p.to]
	switch {
	case receiver == nil:
	case p.receiver == receiver:
		receiver.enqueue(p)
	case p.receiver == nil && receiver.accepts(p.from):
		p.receiver = receiver
		n.carry(receiver.peer(p.from).down, now, p)
	}
}

func (n *Network) carry(pipe *Pipe, now time.Duration, p parcel) {
	payload := p.payload
	fate := pipe.Offer(now, len(payload))
	for range fate.copies() {
		p.payload = pipe.damage(bytes.Clone(payload), fate)
		n.courier.pending.push(fate.Arrival, p)
	}
}
