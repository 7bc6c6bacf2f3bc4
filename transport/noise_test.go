package transport_test

import (
	"bytes"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

// connectTaped returns a session, and a function that lists what its client has sent.
func (w *world) connectTaped(config *transport.Config) (s session, tape func() [][]byte) {
	var mu sync.Mutex
	var sent [][]byte
	s.host = w.network.NewHost(cleanPath)
	s.socket = s.host.Socket()
	s.client = must(w.dialFrom(tap{s.socket, func(datagram []byte) bool {
		mu.Lock()
		defer mu.Unlock()
		sent = append(sent, datagram)
		return true
	}}, config))(w)
	s.server = accept(w, w.listener)
	return s, func() [][]byte {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(sent)
	}
}

func (w *world) inject(from *netsim.PacketConn, datagrams ...[]byte) {
	for _, datagram := range datagrams {
		must(from.WriteTo(datagram, w.listener.Addr()))(w)
	}
	pass(roundTrip)
}

func TestBadDatagramsAreDroppedAndCounted(t *testing.T) {
	config := channelsOf(transport.Unreliable)
	simulate(t, config, func(w *world) {
		s, tape := w.connectTaped(config)
		pass(5 * time.Second)
		noError(w, s.client.Channel(0).Send([]byte("once")))
		sent := tape()
		hello, packet := sent[0], sent[len(sent)-1]
		expectMessages(w, s.server.Channel(0), []byte("once"))
		flipped := func(at int) []byte {
			b := bytes.Clone(packet)
			b[at] ^= 0x10
			return b
		}

		var want transport.Drops
		for _, c := range []struct {
			name     string
			datagram []byte
			counter  *uint64
		}{
			{"empty", nil, &want.Foreign},
			{"garbage", []byte("GET / HTTP/1.1\r\n"), &want.Foreign},
			{"truncated packet", packet[:10], &want.Malformed},
			{"truncated hello", hello[:600], &want.Malformed},
			{"oversized packet", append(bytes.Clone(packet), noise(9000)...), &want.Malformed},
			{"oversized hello", append(bytes.Clone(hello), noise(9000)...), &want.Malformed},
			{"wrong id", flipped(2), &want.Unknown},
			{"wrong number", flipped(6), &want.Forged},
			{"replayed", packet, &want.Replayed},
		} {
			w.inject(s.socket, c.datagram)
			*c.counter++
			if got := w.listener.Stats().Drops; got != want {
				w.Errorf("%s: drops are %+v, want %+v", c.name, got, want)
				want = got
			}
		}
		for size := range packet {
			w.inject(s.socket, packet[:size], flipped(size))
		}
		expectNoMessage(w, s.server.Channel(0))
		expectAlive(w, s.client, s.server)
		if s.server.Stats().PacketsDiscarded == 0 {
			w.Error("the connection counted nothing")
		}
	})
}

func TestStreamSurvivesCorruption(t *testing.T) {
	simulateSession(t, netsim.Symmetric(netsim.Link{Delay: oneWay, Corrupt: 0.2}), nil, func(w *world, s session) {
		noError(w, transfer(s.server, s.client, noise(300<<10)))
		if s.client.Stats().PacketsDiscarded == 0 {
			w.Error("no packet was discarded")
		}
	})
}

func TestLateDuplicatesMakeNoSecondConnection(t *testing.T) {
	simulate(t, nil, func(w *world) {
		s, tape := w.connectTaped(nil)
		expectAlive(w, s.client, s.server)
		for _, wait := range []time.Duration{time.Second, 2 * idleTimeout} {
			w.inject(s.socket, tape()...)
			w.inject(s.socket, tape()...)
			w.expectNoAccept(wait)
			expectAlive(w, s.client, s.server)
		}

		noError(w, s.client.Close())
		sameAddress := must(s.host.Listen(s.socket.PublicAddr().AddrPort().Port()))(w)
		defer sameAddress.Close()
		w.inject(sameAddress, tape()...)
		w.inject(sameAddress, tape()...)
		w.expectNoAccept(idleTimeout)
		if stats := w.listener.Stats(); stats.Accepted != 1 || stats.Handshakes != 0 {
			w.Errorf("%d connections were accepted, and %d handshakes are left", stats.Accepted, stats.Handshakes)
		}
	})
}

func TestDuplicatedHandshakeMakesOneConnection(t *testing.T) {
	simulateSession(t, netsim.Symmetric(netsim.Link{Delay: 700 * time.Millisecond, Duplicate: 1}), nil, func(w *world, s session) {
		w.expectNoAccept(idleTimeout)
		expectAlive(w, s.client, s.server)
	})
}
