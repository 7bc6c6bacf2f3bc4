package hardening

import (
	"context"
	"encoding/binary"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticklane/ticklane/internal/enginetest"
	"github.com/ticklane/ticklane/internal/wire"
	"github.com/ticklane/ticklane/transport"
)

func TestFullServerLetsAPlayerReplaceItself(t *testing.T) {
	var players sync.Map
	config := &transport.Config{MaxConns: 1, Admit: func(_ context.Context, a *transport.Applicant) (string, error) {
		if stale, ok := players.Load(a.Protocol); ok {
			_ = stale.(*transport.Conn).CloseWithError(1, "signed in elsewhere")
		}
		return a.Protocol, nil
	}}
	simulate(t, config, func(w *world) {
		first := must(w.dial(w.socket(clean), &transport.Config{Protocol: "a"}))
		players.Store("a", must(w.listener.AcceptConn(w.Context())))

		_, err := w.dial(w.socket(clean), &transport.Config{Protocol: "b"})
		if wantCause(w.T, err, transport.CauseServerFull); !strings.Contains(err.Error(), "server full") {
			w.Errorf("the error reads %q", err)
		}
		second := must(w.dial(w.socket(clean), &transport.Config{Protocol: "a"}))
		exchange(w.T, second, must(w.listener.AcceptConn(w.Context())))
		wantCause(w.T, context.Cause(first.Context()), transport.CauseApplication)
	})
}

func TestAcceptQueueIsBounded(t *testing.T) {
	simulate(t, &transport.Config{Backlog: 2}, func(w *world) {
		must(w.dial(w.socket(clean), nil))
		must(w.dial(w.socket(clean), nil))
		_, err := w.dial(w.socket(clean), nil)
		if reason := wantCause(w.T, err, transport.CauseServerFull); !strings.Contains(reason, "accept queue") {
			w.Errorf("the reason is %q", reason)
		}
		must(w.listener.Accept())
		must(w.dial(w.socket(clean), nil))
	})
}

func TestKeyRotationKeepsOldPins(t *testing.T) {
	old, fresh := transport.GenerateKey(), transport.GenerateKey()
	pin := func(key transport.PrivateKey) *transport.Config {
		return &transport.Config{ServerKeys: []transport.PublicKey{key.Public()}}
	}
	simulate(t, &transport.Config{Keys: []transport.PrivateKey{old}}, func(w *world) {
		client, server := w.connect(w.socket(clean))
		if err := w.listener.SetKeys(fresh, old); err != nil {
			w.Fatal(err)
		}
		for config, want := range map[*transport.Config]transport.PrivateKey{pin(old): old, pin(fresh): fresh, nil: fresh} {
			if got := must(w.dial(w.socket(clean), config)).ServerKey(); got != want.Public() {
				w.Errorf("the server used %v, want %v", got, want.Public())
			}
		}
		if err := w.listener.SetKeys(fresh); err != nil {
			w.Fatal(err)
		}
		_, err := w.dial(w.socket(clean), pin(old))
		wantCause(w.T, err, transport.CauseWrongKey)
		exchange(w.T, client, server)
	})
}

func TestUnprovenAddressGetsNoMoreThanItSent(t *testing.T) {
	config := &transport.Config{Channels: make([]transport.ChannelConfig, 64)} // the largest welcome
	simulate(t, config, func(w *world) {
		pc := w.socket(clean)
		hello := newDial(enginetest.Config(), 1).Hello(0, nil)
		for _, c := range []struct {
			datagram []byte
			replies  int
		}{{hello[:len(hello)-1], 0}, {hello, 1}, {hello, 1}} {
			must(pc.WriteTo(c.datagram, w.listener.Addr()))
			got := arrivals(pc, time.Minute)
			if len(got) != c.replies || len(got) > 0 && len(got[0]) > len(c.datagram) {
				w.Errorf("%d bytes drew %d datagrams", len(c.datagram), len(got))
			}
		}
		if n := w.listener.Stats().Handshakes; n != 0 {
			w.Errorf("%d handshakes are left", n)
		}
	})
}

// hellos makes any number of distinct hellos cheaply.
func hellos() func(id int, cookie [16]byte) []byte {
	hello, _ := wire.ParseHello(newDial(enginetest.Config(), 1).Hello(0, nil))
	return func(id int, cookie [16]byte) []byte {
		hello.ClientID, hello.Cookie = uint32(id), cookie
		binary.BigEndian.PutUint32(hello.Noise, uint32(id))
		return hello.Append(nil)
	}
}

func TestFloodOfHellosMeetsCookies(t *testing.T) {
	simulate(t, &transport.Config{}, func(w *world) {
		client, server := w.connect(w.socket(clean))
		ctx, stop := context.WithCancel(w.Context())
		var flood sync.WaitGroup
		defer flood.Wait()
		defer stop()
		flood.Go(func() {
			pc, hello := w.socket(clean), hellos()
			for id := 0; ctx.Err() == nil; id++ {
				if must(pc.WriteTo(hello(id, [16]byte{}), w.listener.Addr())); id%20 == 0 {
					arrivals(pc, time.Millisecond)
				}
			}
		})
		time.Sleep(200 * time.Millisecond)
		before := liveHeap()

		start := time.Now()
		must(w.dial(w.socket(clean), nil))
		if took := time.Since(start); took != 6*oneWay {
			w.Errorf("a dial under the flood took %v, want three round trips", took)
		}
		for range 25 {
			if took := exchange(w.T, client, server); took > 2*oneWay {
				w.Fatalf("a player's round trip took %v", took)
			}
		}
		if s, grown := w.listener.Stats(), liveHeap()-before; s.Handshakes > 129 || s.CookiesSent < 20_000 || grown > 256<<10 {
			w.Errorf("%d handshakes, %d cookies, and the heap grew by %d KiB", s.Handshakes, s.CookiesSent, grown>>10)
		}
	})
}

func TestFloodThatReturnsCookiesIsBoundedToo(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	simulate(t, &transport.Config{}, func(w *world) {
		pc, other, hello := w.socket(clean), w.socket(clean), hellos()
		for id := range 2400 {
			if must(pc.WriteTo(hello(id, [16]byte{}), w.listener.Addr())); id%100 < 99 {
				continue
			}
			for _, datagram := range arrivals(pc, 3*oneWay) {
				if retry, ok := wire.ParseRetry(datagram); ok {
					must(pc.WriteTo(hello(int(retry.ClientID), retry.Cookie), w.listener.Addr()))
					if id == 2399 { // a cookie is bound to the address and to the ephemeral key
						must(other.WriteTo(hello(int(retry.ClientID), retry.Cookie), w.listener.Addr()))
						must(other.WriteTo(hello(int(retry.ClientID)+5000, retry.Cookie), w.listener.Addr()))
					}
				}
			}
		}
		answers := arrivals(other, 3*oneWay)
		for _, datagram := range answers {
			if _, ok := wire.ParseRetry(datagram); !ok {
				w.Fatal("a borrowed cookie was accepted")
			}
		}
		if n := w.listener.Stats().Handshakes; n != 2048 || len(answers) == 0 {
			w.Errorf("%d handshakes are held; %d borrowed cookies were answered", n, len(answers))
		}
		must(w.dial(pc.Host().Socket(), nil)) // even from the flood's own address
	})
}

func TestManyPlayersBehindOneAddress(t *testing.T) {
	const players = 600
	config := &transport.Config{Admit: func(context.Context, *transport.Applicant) (string, error) {
		time.Sleep(50 * time.Millisecond)
		return "", nil
	}}
	simulate(t, config, func(w *world) {
		host := w.network.NewNATHost(clean)
		var dials sync.WaitGroup
		for range players {
			dials.Go(func() {
				if _, err := w.dial(host.Socket(), nil); err != nil {
					w.Error(err)
				}
			})
		}
		dials.Wait()
		if n := w.listener.Stats().Conns; n != players {
			w.Errorf("%d of %d got in", n, players)
		}
	})
}

func TestEventsAreLoggedWithTheConnectionsID(t *testing.T) {
	var log strings.Builder
	config := &transport.Config{IDPrefix: []byte{0xab, 0xcd}, Logger: slog.New(slog.NewTextHandler(&log, nil))}
	simulate(t, config, func(w *world) {
		pc := w.socket(clean)
		client, server := w.connect(pc)
		pc.Rebind()
		exchange(w.T, client, server)
		_ = client.CloseWithError(7, "line\nlevel=ERROR \x1b[2J")
		<-server.Context().Done()
		synctest.Wait()

		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		if len(lines) != 3 || strings.Contains(log.String(), "\x1b") || server.ID()>>16 != 0xabcd {
			w.Fatalf("connection %x logged:\n%s", server.ID(), &log)
		}
		for i, event := range []string{"opened", "moved", "closed"} {
			if !strings.Contains(lines[i], event+`" conn=abcd`) {
				w.Errorf("line %d is %s", i, lines[i])
			}
		}
	})
}
