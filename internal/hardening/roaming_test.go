package hardening

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticklane/ticklane/internal/wire"
	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// transfer sends data from one end to the other, and calls midway half-way through.
func transfer(t *testing.T, from, to net.Conn, data []byte, midway func()) {
	t.Helper()
	go func() { _, _ = from.Write(data) }()
	got := make([]byte, len(data))
	to.SetReadDeadline(time.Now().Add(time.Minute))
	must(io.ReadFull(to, got[:len(got)/2]))
	midway()
	must(io.ReadFull(to, got[len(got)/2:]))
	if !bytes.Equal(got, data) {
		t.Error("the data changed")
	}
}

var moves = map[string]func(w *world, pc *netsim.PacketConn, client *transport.Conn) *netsim.PacketConn{
	"port": func(_ *world, pc *netsim.PacketConn, _ *transport.Conn) *netsim.PacketConn {
		pc.Rebind()
		return pc
	},
	"address": func(_ *world, pc *netsim.PacketConn, _ *transport.Conn) *netsim.PacketConn {
		pc.Host().Roam()
		return pc
	},
	"socket": func(w *world, _ *netsim.PacketConn, client *transport.Conn) *netsim.PacketConn {
		pc := w.socket(netsim.DSL(0.02))
		if err := client.Rebind(pc); err != nil {
			w.Fatal(err)
		}
		return pc
	},
}

func TestRoamingMidTransfer(t *testing.T) {
	for name, move := range moves {
		t.Run(name, func(t *testing.T) {
			simulate(t, &transport.Config{}, func(w *world) {
				pc := w.socket(netsim.DSL(0.02))
				client, server := w.connect(pc)
				first := server.RemoteAddr().String()
				for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
					var moved time.Time
					transfer(w.T, ends[0], ends[1], noise(2<<20), func() { pc, moved = move(w, pc, client), time.Now() })
					if took := time.Since(moved); took > 3*time.Second {
						w.Errorf("a megabyte after the move took %v", took)
					}
					exchange(w.T, client, server)
				}
				if server.CurrentAddr().String() != pc.PublicAddr().String() || server.RemoteAddr().String() != first || server.Stats().Migrations != 2 {
					w.Errorf("the client is at %v, the server has %v and began with %v", pc.PublicAddr(), server.CurrentAddr(), server.RemoteAddr())
				}
			})
		})
	}
}

func TestRoamingAfterSuspension(t *testing.T) {
	for name, move := range moves {
		t.Run(name, func(t *testing.T) {
			simulate(t, &transport.Config{}, func(w *world) {
				pc := w.socket(clean)
				client, server := w.connect(pc)
				pc.Host().SetPath(netsim.Lossy(0, 1))
				must(server.Write([]byte("missed")))
				time.Sleep(40 * time.Second)
				pc.Host().SetPath(clean)
				move(w, pc, client)

				woke := time.Now()
				must(client.Write([]byte("back")))
				must(io.CopyN(io.Discard, server, 4))
				must(io.CopyN(io.Discard, client, 6))
				if took := time.Since(woke); took > 500*time.Millisecond {
					w.Errorf("catching up took %v", took)
				}
			})
		})
	}
}

func TestUnvalidatedPathsGetLittleAndMoveNothing(t *testing.T) {
	simulate(t, &transport.Config{}, func(w *world) {
		r, conn := w.admitted()
		home := conn.CurrentAddr()
		go func() { _, _ = conn.Write(make([]byte, 1<<20)) }()
		ping := []byte{byte(wire.PingFrame)}
		for range 50 {
			elsewhere, datagram := w.socket(clean), r.seal(ping)
			must(elsewhere.WriteTo(datagram, w.listener.Addr()))
			must(elsewhere.WriteTo(r.seal(wire.PathNonce{}.Append(nil, wire.ResponseFrame)), w.listener.Addr()))
			got := bytes.Join(arrivals(elsewhere, 500*time.Millisecond), nil)
			if len(got) == 0 || len(got) > 3*len(datagram) {
				w.Fatalf("%d bytes drew %d", len(datagram), len(got))
			}
			replayer := w.socket(clean)
			must(replayer.WriteTo(datagram, w.listener.Addr()))
			if got := arrivals(replayer, 3*oneWay); len(got) > 0 || conn.CurrentAddr() != home {
				w.Fatalf("a replay drew %d datagrams, and the peer is at %v", len(got), conn.CurrentAddr())
			}
		}
	})
}

func TestRestartIsReportedOnlyByTheSameInstance(t *testing.T) {
	key, other := transport.GenerateKey(), transport.GenerateKey()
	for name, after := range map[string]struct {
		config transport.Config
		cause  transport.Cause
	}{
		"same":           {transport.Config{Keys: []transport.PrivateKey{key}, Instance: "a"}, transport.CauseReset},
		"rotated":        {transport.Config{Keys: []transport.PrivateKey{other, key}, Instance: "a"}, transport.CauseReset},
		"other instance": {transport.Config{Keys: []transport.PrivateKey{key}, Instance: "b"}, transport.CauseSilence},
		"other key":      {transport.Config{Keys: []transport.PrivateKey{other}, Instance: "a"}, transport.CauseSilence},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{T: t, network: netsim.NewNetwork(1), config: &transport.Config{Keys: []transport.PrivateKey{key}, Instance: "a"}}
				w.host = w.network.NewHost(netsim.Path{})
				pc := w.listen()
				client, server := w.connect(w.socket(clean))
				exchange(t, client, server)
				_ = pc.Close() // as a crash would
				w.config = &after.config
				w.listen()

				start := time.Now()
				must(client.Write([]byte("tick")))
				_, err := client.Read(make([]byte, 1))
				wantCause(t, err, after.cause)
				if took := time.Since(start); after.cause == transport.CauseReset && took > 500*time.Millisecond {
					t.Errorf("the client found out after %v", took)
				}
			})
		})
	}
}

func TestResetsAreSmallAndFew(t *testing.T) {
	simulate(t, &transport.Config{}, func(w *world) {
		pc := w.socket(clean)
		smallest := append(wire.Header{ID: 5}.Append(nil), make([]byte, 1+wire.TagSize)...)
		for range 500 {
			must(pc.WriteTo(smallest, w.listener.Addr()))
		}
		resets := arrivals(pc, time.Second)
		if len(resets) != 200 || len(resets[0]) >= len(smallest) {
			w.Fatalf("500 packets of %d bytes drew %d resets", len(smallest), len(resets))
		}
		must(pc.WriteTo(resets[0], w.listener.Addr()))
		if len(arrivals(pc, time.Second)) > 0 {
			w.Error("a reset was answered")
		}
	})
}

func TestCrossedDialsThroughNATs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := netsim.NewNetwork(1)
		var sockets [2]*netsim.PacketConn
		var dialled, accepted [2]*transport.Conn
		for i := range sockets {
			sockets[i] = network.NewNATHost(netsim.Lossy(time.Duration(i+1)*oneWay, 0.05)).Socket()
		}
		foreign := make(chan string, 1)
		var peers sync.WaitGroup
		for i, pc := range sockets {
			endpoint := transport.NewEndpoint(pc, &transport.EndpointConfig{
				Foreign: func(datagram []byte, _ netip.AddrPort) { foreign <- string(datagram) },
			})
			defer endpoint.Close()
			listener := must(endpoint.Listen(nil))
			defer listener.Close()
			peers.Go(func() {
				dialled[i] = must(endpoint.Dial(t.Context(), sockets[1-i].PublicAddr(), nil))
				accepted[i] = must(listener.AcceptConn(t.Context()))
			})
		}
		peers.Wait()
		exchange(t, dialled[0], accepted[1])
		if err := dialled[0].Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
		exchange(t, dialled[1], accepted[0])

		const stun = "\x00\x01\x00\x00\x21\x12\xa4\x42transactions"
		sockets[0].Host().SetPath(clean)
		sockets[1].Host().SetPath(clean)
		must(sockets[0].WriteTo([]byte(stun), sockets[1].PublicAddr()))
		if got := <-foreign; got != stun {
			t.Errorf("the application was handed %q", got)
		}
		_ = dialled[1].Shutdown(context.Background())
	})
}
