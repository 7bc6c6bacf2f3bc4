package contender

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/big"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
)

// QUIC returns quic-go, with messages on one bidirectional stream.
func QUIC() Contender {
	config := &quic.Config{
		// The same liveness as Ticklane's defaults.
		MaxIdleTimeout:  time.Minute,
		KeepAlivePeriod: 15 * time.Second,
		// Under heavy loss a handshake can outlast the default of 5 s.
		HandshakeIdleTimeout: 30 * time.Second,
		// Flow control should never be what limits a download.
		InitialStreamReceiveWindow:     6 << 20,
		InitialConnectionReceiveWindow: 15 << 20,
	}
	return Contender{
		Name:   "quic-go",
		Load:   1.3,
		Listen: func() (Listener, error) { return listenQUIC(config) },
		Dial: func(ctx context.Context, addr string) (Conn, error) {
			tlsConfig := baseTLS()
			tlsConfig.InsecureSkipVerify = true // Ticklane's clients pin no key here either
			conn, err := quic.DialAddr(ctx, addr, tlsConfig, config)
			if err != nil {
				return nil, err
			}
			return newQUICConn(conn, conn.OpenStreamSync), nil
		},
	}
}

// baseTLS chooses X25519 alone, like Ticklane. Go's default adds a post-quantum
// exchange, which would slow quic-go's handshake.
func baseTLS() *tls.Config {
	return &tls.Config{NextProtos: []string{"bench"}, CurvePreferences: []tls.CurveID{tls.X25519}, SessionTicketsDisabled: true}
}

type quicListener struct {
	transport *quic.Transport
	listener  *quic.Listener
}

func listenQUIC(config *quic.Config) (Listener, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	tlsConfig := baseTLS()
	tlsConfig.Certificates = []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}

	socket, err := net.ListenPacket("udp4", loopback)
	if err != nil {
		return nil, err
	}
	l := quicListener{transport: &quic.Transport{Conn: socket}}
	if l.listener, err = l.transport.Listen(tlsConfig, config); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return l, nil
}

func (l quicListener) Addr() string { return l.listener.Addr().String() }
func (l quicListener) Close() error {
	return errors.Join(l.transport.Close(), l.transport.Conn.Close())
}

func (l quicListener) Accept(ctx context.Context) (Conn, error) {
	conn, err := l.listener.Accept(ctx)
	if err != nil {
		return nil, err
	}
	return newQUICConn(conn, conn.AcceptStream), nil
}

type quicConn struct {
	quicLane
	conn *quic.Conn
	open func(context.Context) (*quic.Stream, error)
}

func newQUICConn(conn *quic.Conn, open func(context.Context) (*quic.Stream, error)) *quicConn {
	c := &quicConn{conn: conn, open: open}
	c.quicLane = c.lane(0)
	return c
}

func (c *quicConn) Bulk() io.ReadWriter { return c.lane(7) }
func (c *quicConn) Close() error        { return c.conn.CloseWithError(0, "") }

// lane returns the next stream, with an urgency from 0 (highest) to 7.
func (c *quicConn) lane(urgency int8) quicLane {
	return sync.OnceValues(func() (*quic.Stream, error) {
		stream, err := c.open(c.conn.Context())
		if err == nil {
			stream.SetPriority(urgency, false)
		}
		return stream, err
	})
}

// A quicLane is a stream that opens on first use, so that Accept never waits for it.
type quicLane func() (*quic.Stream, error)

func (l quicLane) Read(b []byte) (int, error) {
	stream, err := l()
	if err != nil {
		return 0, err
	}
	return stream.Read(b)
}

func (l quicLane) Write(b []byte) (int, error) {
	stream, err := l()
	if err != nil {
		return 0, err
	}
	return stream.Write(b)
}
