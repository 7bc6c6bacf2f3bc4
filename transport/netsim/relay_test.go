package netsim

import (
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func loopbackSocket(t *testing.T) net.PacketConn {
	t.Helper()
	c, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func startRelay(t *testing.T, path Path) (relay *Relay, server net.PacketConn) {
	t.Helper()
	server = loopbackSocket(t)
	relay, err := NewRelay(server.LocalAddr().String(), path, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := relay.Close(); err != nil {
			t.Error(err)
		}
	})
	return relay, server
}

func TestRelayKeepsClientsApartInOneBottleneck(t *testing.T) {
	// 29 bytes take 10 ms.
	relay, server := startRelay(t, Path{Up: Link{Rate: 23.2 * Kbps}, Down: Link{Delay: 5 * ms}})
	a, b := loopbackSocket(t), loopbackSocket(t)
	start := time.Now()
	send(t, a, "a", relay.Addr())
	send(t, b, "b", relay.Addr())
	fromA, fromB := expect(t, server, "a"), expect(t, server, "b")
	send(t, server, "to b", fromB)
	send(t, server, "to a", fromA)
	expect(t, a, "to a")
	expect(t, b, "to b")
	if elapsed := time.Since(start); elapsed < 25*ms {
		t.Errorf("the exchange took %v, less than the path allows", elapsed)
	}
	if up, down := relay.Stats(); up.Bytes != 2*29 || down.Bytes != 2*32 {
		t.Errorf("up %+v, down %+v", up, down)
	}
}

func TestRelayServesSeveralServersOverOnePath(t *testing.T) {
	relay, first := startRelay(t, Path{})
	second, client := loopbackSocket(t), loopbackSocket(t)
	addr, err := relay.AddServer(second.LocalAddr().String())
	if err != nil {
		t.Fatal(err)
	}
	send(t, client, "1", relay.Addr())
	send(t, client, "2", addr)
	expect(t, first, "1")
	send(t, second, "reply", expect(t, second, "2"))
	if from := expect(t, client, "reply"); from.String() != addr.String() {
		t.Errorf("the reply came from %v, want %v", from, addr)
	}
	if up, _ := relay.Stats(); up.Packets != 2 {
		t.Errorf("up %+v", up)
	}
}

func TestRelayChangesWhileRunning(t *testing.T) {
	relay, server := startRelay(t, Path{})
	client := loopbackSocket(t)
	send(t, client, "first", relay.Addr())
	before := expect(t, server, "first")

	relay.SetPath(Symmetric(Link{MTU: HeaderSize + 5}))
	relay.Rebind()
	send(t, client, "too big", relay.Addr())
	send(t, client, "fits", relay.Addr())
	after := expect(t, server, "fits")
	if after.String() == before.String() {
		t.Errorf("still at %v", after)
	}
	send(t, server, "old", before)
	send(t, server, "new", after)
	expect(t, client, "new")
}

func TestFullRelayForgetsItsLongestSilentClient(t *testing.T) {
	relay, _ := startRelay(t, Path{})
	relay.courier.mu.Lock()
	defer relay.courier.mu.Unlock()
	key := func(i int) relayKey { return relayKey{addr: netip.AddrPortFrom(netip.IPv6Loopback(), uint16(i))} }
	const silent = 7
	for i := range maxRelayClients + 1 {
		if c := relay.client(key(i), relay.Addr().(*net.UDPAddr)); i != silent {
			c.lastSeen = time.Second
		}
	}
	if len(relay.clients) != maxRelayClients || relay.clients[key(silent)] != nil {
		t.Errorf("%d clients, the silent one %v", len(relay.clients), relay.clients[key(silent)])
	}
}

func TestNewRelayNamesWhatIsWrong(t *testing.T) {
	for _, tc := range []struct {
		server string
		path   Path
		want   string
	}{
		{"127.0.0.1", Path{}, "missing port"},
		{"", Path{}, "no port"},
		{"127.0.0.1:1", Lossy(0, 10), "Link.Loss"},
	} {
		if _, err := NewRelay(tc.server, tc.path, 1); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("NewRelay(%q): %v, want %q", tc.server, err, tc.want)
		}
	}
}
