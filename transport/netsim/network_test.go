package netsim

import (
	"errors"
	"flag"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line is parsed later, and overrides it
	goleak.VerifyTestMain(m)
}

func send(t *testing.T, from net.PacketConn, text string, to net.Addr) {
	t.Helper()
	if _, err := from.WriteTo([]byte(text), to); err != nil {
		t.Fatal(err)
	}
}

// expect reads one datagram, and returns its source.
func expect(t *testing.T, c net.PacketConn, want string) net.Addr {
	t.Helper()
	buf := make([]byte, 100)
	_ = c.SetReadDeadline(time.Now().Add(time.Minute))
	n, from, err := c.ReadFrom(buf)
	if err != nil || string(buf[:n]) != want {
		t.Fatalf("read %q, %v; want %q", buf[:n], err, want)
	}
	return from
}

func expectSilence(t *testing.T, c *PacketConn) {
	t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(time.Minute))
	if n, from, err := c.ReadFrom(nil); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes from %v, %v; want silence", n, from, err)
	}
}

func TestDatagramsCrossBothHostsPaths(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := NewNetwork(1)
		a := n.NewHost(Path{Up: Link{Delay: 1 * ms}, Down: Link{Delay: 20 * ms}}).Socket()
		b := n.NewHost(Path{Up: Link{Delay: 300 * ms}, Down: Link{Delay: 4000 * ms}}).Socket()
		start := time.Now()
		send(t, a, "ping", b.LocalAddr())
		from := expect(t, b, "ping")
		there := time.Since(start)
		send(t, b, "pong", from)
		expect(t, a, "pong")
		if back := time.Since(start) - there; there != 4001*ms || back != 320*ms {
			t.Errorf("%v there, %v back", there, back)
		}
		if up, down := a.Host().Stats(); up != (Stats{Packets: 1, Bytes: 32}) || down != up {
			t.Errorf("up %+v, down %+v", up, down)
		}
	})
}

func TestSetPathLeavesDatagramsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := Pair(Lossy(time.Second, 0), 1)
		send(t, client, "before", server.LocalAddr())
		client.Host().SetPath(Lossy(0, 1))
		send(t, client, "lost", server.LocalAddr())
		client.Host().SetPath(Symmetric(Link{Duplicate: 1}))
		send(t, client, "after", server.LocalAddr())
		_ = client.Close()
		for _, want := range []string{"before", "after", "after"} {
			expect(t, server, want)
		}
		expectSilence(t, server)
	})
}

func TestAddressChanges(t *testing.T) {
	for name, move := range map[string]func(*PacketConn){
		"rebind": (*PacketConn).Rebind,
		"roam":   func(c *PacketConn) { c.Host().Roam() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, server := Pair(Lossy(100*ms, 0), 1)
				old := client.PublicAddr()
				send(t, server, "in flight", old)
				move(client)
				send(t, server, "too late", old)
				expectSilence(t, client)

				send(t, client, "moved", server.LocalAddr())
				from := expect(t, server, "moved").(*net.UDPAddr)
				if from.String() == old.String() || from.IP.Equal(old.IP) != (name == "rebind") {
					t.Errorf("moved from %v to %v", old, from)
				}
				send(t, server, "found you", from)
				expect(t, client, "found you")
			})
		})
	}
}

func TestNATNeedsAHoleForEachPort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := NewNetwork(1)
		a, b := n.NewNATHost(Path{}).Socket(), n.NewNATHost(Path{}).Socket()
		send(t, a, "knock", b.PublicAddr())
		expectSilence(t, b)
		send(t, b, "punch", a.PublicAddr())
		expect(t, a, "punch")
		send(t, a, "through", b.PublicAddr())
		expect(t, b, "through")

		send(t, a.Host().Socket(), "same host, other port", b.PublicAddr())
		send(t, a, "private address", b.LocalAddr())
		b.Rebind()
		send(t, a, "new mapping", b.PublicAddr())
		expectSilence(t, b)
	})
}

func TestBlockedReadWakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := Pair(Path{}, 1)
		wakes := func(wake func() error, want error) {
			t.Helper()
			result := make(chan error)
			go func() {
				_, _, err := c.ReadFrom(nil)
				result <- err
			}()
			synctest.Wait()
			_ = wake()
			if err := <-result; !errors.Is(err, want) {
				t.Errorf("read: %v, want %v", err, want)
			}
		}
		wakes(func() error { return c.SetDeadline(time.Now().Add(time.Second)) }, os.ErrDeadlineExceeded)
		if _, err := c.WriteTo(nil, c.LocalAddr()); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("write past the deadline: %v", err)
		}
		_ = c.SetDeadline(time.Time{})
		wakes(c.Close, net.ErrClosed)
	})
}

func TestPortsAndBadWrites(t *testing.T) {
	host := NewNetwork(1).NewHost(Path{})
	c, err := host.Listen(7777)
	if err != nil || c.LocalAddr().String() != "10.0.0.1:7777" {
		t.Fatal(c, err)
	}
	if _, err := host.Listen(7777); !errors.Is(err, errPortInUse) {
		t.Errorf("second Listen: %v", err)
	}
	if _, err := c.WriteTo(nil, &net.TCPAddr{}); !errors.Is(err, errNotUDP) {
		t.Errorf("write to a TCP address: %v", err)
	}
	if _, err := c.WriteTo(make([]byte, maxDatagram+1), c.LocalAddr()); !errors.Is(err, errTooLong) {
		t.Errorf("oversized write: %v", err)
	}
	for range maxUnread + 3 {
		send(t, c, "", c.LocalAddr())
	}
	if _, down := host.Stats(); down.Overflowed != 3 {
		t.Errorf("unread socket: %+v", down)
	}
	_ = c.Close()
	if _, err := host.Listen(7777); err != nil {
		t.Errorf("Listen after Close: %v", err)
	}
}
