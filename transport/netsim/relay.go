package netsim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// maxRelayClients bounds a relay's sockets and goroutines. Past it the
	// longest-silent client is forgotten, as by a full NAT.
	maxRelayClients = 512
	// relaySocketBuffer asks for room for a sender's bursts, so that it is the
	// simulated queue that drops them and not the kernel's.
	relaySocketBuffer = 4 << 20
)

// A Relay puts a Path in front of a real UDP server. Clients send to the relay's
// address on loopback, and the server sees each come from a port of its own.
// All clients share the Path, and so its bottleneck and outages; for independent
// paths use a relay for each.
//
// A datagram is never early. It is late by what Go's timers are: up to about a
// millisecond in an idle process. A Relay is safe for concurrent use.
type Relay struct {
	addr    net.Addr
	readers sync.WaitGroup

	courier  courier[relayed] // its lock guards the rest
	up, down *Pipe            // every client's flows are forks of these
	fronts   []*net.UDPConn   // one for each server
	clients  map[relayKey]*relayClient
	spare    freeList
	closed   bool
	err      error // the first failure to open a client's socket
}

type relayKey struct {
	front *net.UDPConn
	addr  netip.AddrPort
}

type relayClient struct {
	relayKey
	server   *net.UDPAddr
	up, down *Pipe
	back     *net.UDPConn // towards the server; nil if it could not be opened
	lastSeen time.Duration
}

// relayed is a datagram on its way through a Relay.
type relayed struct {
	payload  []byte
	client   *relayClient
	toServer bool
}

// NewRelay starts a relay to the server at the given "host:port". Up leads from
// the clients to the server.
func NewRelay(server string, path Path, seed uint64) (*Relay, error) {
	if err := path.Validate(); err != nil {
		return nil, err
	}
	r := &Relay{clients: make(map[relayKey]*relayClient)}
	r.up, r.down = path.Pipes(seed)
	r.courier.start(r.deliver)
	var err error
	if r.addr, err = r.AddServer(server); err != nil {
		return nil, err
	}
	return r, nil
}

// Addr returns the address that clients dial for the server given to NewRelay.
func (r *Relay) Addr() net.Addr { return r.addr }

// AddServer puts another server behind the same path, so that different programs
// can compete for its bottleneck. It returns the address for that server's clients.
func (r *Relay) AddServer(server string) (net.Addr, error) {
	target, err := net.ResolveUDPAddr("udp", server)
	if err != nil {
		return nil, fmt.Errorf("netsim: relay: %w", err)
	}
	if target.Port == 0 {
		return nil, fmt.Errorf("netsim: relay: server address %q has no port", server)
	}
	r.courier.mu.Lock()
	defer r.courier.mu.Unlock()
	if r.closed {
		return nil, fmt.Errorf("netsim: relay: %w", net.ErrClosed)
	}
	front, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("netsim: relay: %w", err)
	}
	r.fronts = append(r.fronts, front)
	r.read(front, func(now time.Duration, payload []byte, from netip.AddrPort) {
		c := r.client(relayKey{front, from}, target)
		c.lastSeen = now
		r.carry(c.up, now, relayed{payload, c, true})
	})
	return front.LocalAddr(), nil
}

// SetPath changes the path for the datagrams that enter it from now on.
func (r *Relay) SetPath(path Path) {
	r.courier.mu.Lock()
	defer r.courier.mu.Unlock()
	r.up.SetLink(path.Up)
	r.down.SetLink(path.Down)
}

// Stats returns the counters of the path, over all clients.
func (r *Relay) Stats() (up, down Stats) {
	r.courier.mu.Lock()
	defer r.courier.mu.Unlock()
	return r.up.Stats(), r.down.Stats()
}

// Rebind moves every client to a new port, as the server sees it. What the
// server sends to the old ports vanishes.
func (r *Relay) Rebind() {
	r.courier.mu.Lock()
	defer r.courier.mu.Unlock()
	for _, c := range r.clients {
		// The new socket opens before the old one closes, so their ports differ.
		old := c.back
		r.connect(c)
		_ = old.Close()
	}
}

// Close stops the relay and drops the datagrams that it holds. It also reports
// whether any client went unserved for want of a socket.
func (r *Relay) Close() error {
	r.courier.mu.Lock()
	r.closed = true
	r.courier.abandon()
	for _, c := range r.clients {
		r.forget(c)
	}
	err := r.err
	for _, front := range r.fronts {
		err = errors.Join(err, front.Close())
	}
	r.courier.mu.Unlock()
	r.readers.Wait()
	return err
}

// read passes each datagram from conn to handle, under the lock, until conn closes.
func (r *Relay) read(conn *net.UDPConn, handle func(now time.Duration, payload []byte, from netip.AddrPort)) {
	_ = conn.SetReadBuffer(relaySocketBuffer) // a smaller buffer only drops sooner
	r.readers.Go(func() {
		buf := make([]byte, maxDatagram)
		for {
			n, from, err := conn.ReadFromUDPAddrPort(buf)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				continue // such as the ICMP report of a server that is down
			}
			r.courier.mu.Lock()
			if !r.closed {
				handle(r.courier.now(), buf[:n], from)
			}
			r.courier.mu.Unlock()
		}
	})
}

func (r *Relay) client(key relayKey, server *net.UDPAddr) *relayClient {
	if c := r.clients[key]; c != nil {
		return c
	}
	if len(r.clients) == maxRelayClients {
		r.forget(slices.MinFunc(slices.Collect(maps.Values(r.clients)), func(a, b *relayClient) int {
			return cmp.Compare(a.lastSeen, b.lastSeen)
		}))
	}
	c := &relayClient{relayKey: key, server: server, up: r.up.Fork(), down: r.down.Fork()}
	r.clients[key] = c
	r.connect(c)
	return c
}

func (r *Relay) connect(c *relayClient) {
	var err error
	if c.back, err = net.DialUDP("udp", nil, c.server); err != nil {
		r.err = cmp.Or(r.err, fmt.Errorf("netsim: relay: %w", err))
		delete(r.clients, c.relayKey) // its next datagram tries again
		return
	}
	r.read(c.back, func(now time.Duration, payload []byte, _ netip.AddrPort) {
		r.carry(c.down, now, relayed{payload, c, false})
	})
}

func (r *Relay) forget(c *relayClient) {
	delete(r.clients, c.relayKey)
	_ = c.back.Close()
}

func (r *Relay) carry(pipe *Pipe, now time.Duration, d relayed) {
	payload := d.payload
	fate := pipe.Offer(now, len(payload))
	for range fate.copies() {
		d.payload = pipe.damage(r.spare.clone(payload), fate)
		r.courier.pending.push(fate.Arrival, d)
	}
	r.courier.flush(now)
}

// deliver ignores errors: a datagram that cannot be sent is lost, as on any path.
func (r *Relay) deliver(_ time.Duration, d relayed) {
	switch {
	case !d.toServer:
		_, _ = d.client.front.WriteToUDPAddrPort(d.payload, d.client.addr)
	case d.client.back != nil:
		_, _ = d.client.back.Write(d.payload)
	}
	r.spare.put(d.payload)
}
