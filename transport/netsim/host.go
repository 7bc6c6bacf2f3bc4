package netsim

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
)

// firstEphemeralPort begins the dynamic range of RFC 6335, section 6.
const firstEphemeralPort = 49152

var errPortInUse = errors.New("address already in use")

// A Host is a machine on a Network: an IPv4 address, and a Path that all its
// sockets share.
type Host struct {
	network  *Network
	up, down *Pipe // every flow is a fork of these
	nat      bool
	ip       netip.Addr // as others see it
	lastPort uint16
	sockets  map[uint16]*PacketConn // by local port
}

// NewHost adds a host that anyone can send to. Hosts get the addresses 10.0.0.1,
// 10.0.0.2 and so on.
func (n *Network) NewHost(path Path) *Host { return n.newHost(path, false) }

// NewNATHost adds a host behind a port-restricted NAT of its own. Each of its
// sockets has one [PacketConn.PublicAddr], whoever it talks to, and hears only
// from an address and port that it has sent to.
func (n *Network) NewNATHost(path Path) *Host { return n.newHost(path, true) }

func (n *Network) newHost(path Path, nat bool) *Host {
	n.courier.mu.Lock()
	defer n.courier.mu.Unlock()
	n.hosts++
	h := &Host{network: n, nat: nat, ip: n.newIP(), sockets: make(map[uint16]*PacketConn)}
	h.up, h.down = path.Pipes(derive(n.seed, n.hosts))
	return h
}

// Socket opens a socket on a free port. It panics if all 16,384 ephemeral ports
// are taken.
func (h *Host) Socket() *PacketConn {
	h.network.courier.mu.Lock()
	defer h.network.courier.mu.Unlock()
	return h.open(h.freePort())
}

// Listen opens a socket on the given port, which must not be zero or in use.
func (h *Host) Listen(port uint16) (*PacketConn, error) {
	h.network.courier.mu.Lock()
	defer h.network.courier.mu.Unlock()
	if port == 0 {
		return nil, errors.New("netsim: listen on port 0: use Host.Socket for a free port")
	}
	if h.inUse(port) {
		return nil, fmt.Errorf("netsim: listen on %v: %w", netip.AddrPortFrom(h.ip, port), errPortInUse)
	}
	return h.open(port), nil
}

func (h *Host) open(port uint16) *PacketConn {
	c := &PacketConn{host: h, local: netip.AddrPortFrom(h.ip, port), peers: make(map[netip.AddrPort]*peer)}
	c.readable.L = &h.network.courier.mu
	h.sockets[port] = c
	if h.nat {
		c.local = netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 168, 0, 2}), port)
		port = h.freePort()
	}
	c.moveTo(netip.AddrPortFrom(h.ip, port))
	return c
}

func (h *Host) inUse(port uint16) bool {
	return h.sockets[port] != nil || h.network.routes[netip.AddrPortFrom(h.ip, port)] != nil
}

func (h *Host) freePort() uint16 {
	for range math.MaxUint16 - firstEphemeralPort + 1 {
		h.lastPort = max(h.lastPort+1, firstEphemeralPort)
		if !h.inUse(h.lastPort) {
			return h.lastPort
		}
	}
	panic("netsim: the host has no free port")
}

// SetPath changes the path for the datagrams that enter it from now on.
func (h *Host) SetPath(path Path) {
	h.network.courier.mu.Lock()
	defer h.network.courier.mu.Unlock()
	h.up.SetLink(path.Up)
	h.down.SetLink(path.Down)
}

// Stats returns the counters of the host's path.
func (h *Host) Stats() (up, down Stats) {
	h.network.courier.mu.Lock()
	defer h.network.courier.mu.Unlock()
	return h.up.Stats(), h.down.Stats()
}

// Roam gives the host a new public IP address, as when a phone leaves Wi-Fi. Its
// sockets stay open and are not told. Datagrams for the old address vanish.
func (h *Host) Roam() {
	h.network.courier.mu.Lock()
	defer h.network.courier.mu.Unlock()
	h.ip = h.network.newIP()
	for _, c := range h.sockets {
		c.moveTo(netip.AddrPortFrom(h.ip, c.public.Port()))
	}
}
