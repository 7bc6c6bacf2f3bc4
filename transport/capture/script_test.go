package capture_test

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticklane/ticklane/internal/secure"
	"github.com/ticklane/ticklane/internal/wire"
	"github.com/ticklane/ticklane/transport/capture"
)

const clientID, serverID = 0xc1, 0x5e

var (
	clientSecret, serverSecret = secure.Key{1}, secure.Key{2}
	keyLogLine                 = fmt.Sprintf("TICKLANE1 %08x %08x %x %x\n", clientID, serverID, clientSecret, serverSecret)
)

func readKeys(tb testing.TB, text string) *capture.KeyLog {
	tb.Helper()
	keys, err := capture.ReadKeyLog(strings.NewReader(text))
	if err != nil {
		tb.Fatal(err)
	}
	return keys
}

// A sender makes one end's data packets.
type sender struct {
	to     uint32
	sealer secure.Sealer
}

func newSenders() (client, server *sender) {
	return &sender{serverID, secure.NewSealer(clientSecret)}, &sender{clientID, secure.NewSealer(serverSecret)}
}

type frame interface{ Append(b []byte) []byte }

type raw string

func (r raw) Append(b []byte) []byte { return append(b, r...) }

func (s *sender) packet(number uint64, frames ...frame) []byte {
	header := wire.Header{ID: s.to, Number: uint32(number), Phase: s.sealer.Phase()}
	packet := header.Append(nil)
	for _, f := range frames {
		packet = f.Append(packet)
	}
	return s.sealer.Seal(packet, header.Size(), number)
}

// A scriptedSocket sends nowhere, and receives what it is told to.
type scriptedSocket struct {
	net.PacketConn
	local, peer net.Addr
	incoming    []byte
}

func (s *scriptedSocket) LocalAddr() net.Addr                       { return s.local }
func (s *scriptedSocket) WriteTo(p []byte, _ net.Addr) (int, error) { return len(p), nil }
func (s *scriptedSocket) Close() error                              { return nil }
func (s *scriptedSocket) ReadFrom(p []byte) (int, net.Addr, error) {
	return copy(p, s.incoming), s.peer, nil
}

func udpAddr(text string) net.Addr { return net.UDPAddrFromAddrPort(netip.MustParseAddrPort(text)) }

// A script records a capture, one datagram at a time.
type script struct {
	tb       testing.TB
	socket   scriptedSocket
	recorder *capture.Recorder
	file     bytes.Buffer
	step     time.Duration // slept before each datagram, in virtual time
}

func newScript(tb testing.TB, local, peer string) *script {
	tb.Helper()
	s := &script{tb: tb, socket: scriptedSocket{local: udpAddr(local), peer: udpAddr(peer)}}
	var err error
	if s.recorder, err = capture.Record(&s.socket, &s.file); err != nil {
		tb.Fatal(err)
	}
	return s
}

func (s *script) send(packets ...[]byte) {
	time.Sleep(s.step)
	if _, err := s.recorder.WriteTo(slices.Concat(packets...), s.socket.peer); err != nil {
		s.tb.Fatal(err)
	}
}

func (s *script) receive(packet []byte) {
	time.Sleep(s.step)
	s.socket.incoming = packet
	if _, _, err := s.recorder.ReadFrom(make([]byte, len(packet))); err != nil {
		s.tb.Fatal(err)
	}
}
