package contender

import (
	"context"
	"net"
	"net/netip"
	"sync"
)

// BareUDP returns plain datagrams, with no reliability and one connection to a
// listener. It shows how much delay the harness itself adds.
func BareUDP() Contender {
	return Contender{
		Name: "bare UDP",
		Load: 1,
		Listen: func() (Listener, error) {
			socket, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(loopback)))
			return &udpServer{UDPConn: socket}, err
		},
		Dial: func(ctx context.Context, addr string) (Conn, error) {
			return new(net.Dialer).DialContext(ctx, "udp4", addr)
		},
	}
}

// A udpServer is both the Listener and its Conn, which writes to whoever sent first.
type udpServer struct {
	*net.UDPConn
	first  sync.Once
	client netip.AddrPort
}

func (s *udpServer) Addr() string                         { return s.LocalAddr().String() }
func (s *udpServer) Accept(context.Context) (Conn, error) { return s, nil }
func (s *udpServer) Write(b []byte) (int, error)          { return s.WriteToUDPAddrPort(b, s.client) }

func (s *udpServer) Read(b []byte) (int, error) {
	n, from, err := s.ReadFromUDPAddrPort(b)
	s.first.Do(func() { s.client = from })
	return n, err
}
