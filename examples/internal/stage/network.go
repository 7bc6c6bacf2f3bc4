package stage

import (
	"context"
	"net"

	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

// A Network is where one match is played.
type Network interface {
	listen(*transport.Config) (*transport.Listener, error)
	open(server net.Addr, path netsim.Path) (route, error)
}

// A route is a path to the server.
type route struct {
	dial    func(context.Context, *transport.Config) (*transport.Conn, error)
	setPath func(netsim.Path)
	close   func() error
}

// Loopback returns a Network of real UDP sockets, with a relay for each player.
func Loopback() Network { return new(loopback) }

type loopback struct{ relays uint64 }

func (*loopback) listen(config *transport.Config) (*transport.Listener, error) {
	return transport.Listen("udp", "127.0.0.1:0", config)
}

func (l *loopback) open(server net.Addr, path netsim.Path) (route, error) {
	l.relays++
	relay, err := netsim.NewRelay(server.String(), path, l.relays)
	if err != nil {
		return route{}, err
	}
	dial := func(ctx context.Context, config *transport.Config) (*transport.Conn, error) {
		return transport.DialContext(ctx, "udp", relay.Addr().String(), config)
	}
	return route{dial, relay.SetPath, relay.Close}, nil
}

// Simulated returns a Network in memory, for tests under testing/synctest.
func Simulated(seed uint64) Network { return simulated{netsim.NewNetwork(seed)} }

type simulated struct{ *netsim.Network }

func (s simulated) listen(config *transport.Config) (*transport.Listener, error) {
	return transport.NewListener(s.NewHost(netsim.Path{}).Socket(), config)
}

func (s simulated) open(server net.Addr, path netsim.Path) (route, error) {
	host := s.NewHost(path)
	dial := func(ctx context.Context, config *transport.Config) (*transport.Conn, error) {
		return transport.DialPacketConn(ctx, host.Socket(), server, config)
	}
	return route{dial, host.SetPath, func() error { return nil }}, nil
}
