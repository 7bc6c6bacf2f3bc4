package transport_test

import (
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ticklane/ticklane/arq"
	"github.com/ticklane/ticklane/fec"
	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

func TestBadConfigNamesItsField(t *testing.T) {
	type role int
	const both, dial, listen role = 0, 1, 2
	second := func(ch transport.ChannelConfig) transport.Config { return *configOf(transport.ChannelConfig{}, ch) }
	for _, c := range []struct {
		field  string
		role   role
		config transport.Config
	}{
		{"Channels", both, *configOf(make([]transport.ChannelConfig, 65)...)},
		{"Channels[1].Delivery", both, second(transport.ChannelConfig{Delivery: 5})},
		{"Channels[1].ARQ", both, second(transport.ChannelConfig{ARQ: 9})},
		{"Channels[1].ARQ", both, second(transport.ChannelConfig{Delivery: transport.Unreliable, ARQ: arq.GoBackN})},
		{"Channels[1].FEC", both, second(transport.ChannelConfig{FEC: fec.XOR(0)})},
		{"Channels[1].Priority", both, second(transport.ChannelConfig{Priority: 128})},
		{"Channels[1].Weight", both, second(transport.ChannelConfig{Weight: -1})},
		{"Channels[1].Lifetime", both, second(transport.ChannelConfig{Lifetime: time.Second})},
		{"Channels[1].Lifetime", both, second(transport.ChannelConfig{Delivery: transport.Latest, Lifetime: time.Second})},
		{"Channels[1].Lifetime", both, second(transport.ChannelConfig{Delivery: transport.Unreliable, Lifetime: -1})},
		{"Channels[1].MaxMessageSize", both, second(transport.ChannelConfig{MaxMessageSize: 16<<20 + 1})},
		{"Channels[1].MaxMessageSize", both, second(transport.ChannelConfig{Delivery: transport.Sequenced, MaxMessageSize: 2 << 20})},
		{"Channels[1].QueueSize", both, second(transport.ChannelConfig{QueueSize: -1})},
		{"Repair", both, transport.Config{Repair: 99}},
		{"MaxSendRate", both, transport.Config{MaxSendRate: -1}},
		{"MaxDatagramSize", both, transport.Config{MaxDatagramSize: 1199}},
		{"MaxDatagramSize", both, transport.Config{MaxDatagramSize: 1473}},
		{"HandshakeTimeout", both, transport.Config{HandshakeTimeout: 10}}, // the unit was forgotten
		{"IdleTimeout", both, transport.Config{IdleTimeout: 60}},
		{"KeepAlive", both, transport.Config{KeepAlive: -time.Second}},
		{"Linger", both, transport.Config{Linger: -time.Second}},
		{"ConnMemory", both, transport.Config{ConnMemory: 1000}},
		{"SocketBuffer", both, transport.Config{SocketBuffer: -1}},
		{"DSCP", both, transport.Config{DSCP: 64}},
		{"ServerKeys", dial, transport.Config{ServerKeys: make([]transport.PublicKey, 17)}},
		{"Token", dial, transport.Config{Token: []byte("unpinned")}},
		{"Token", dial, transport.Config{Token: make([]byte, 4097), AllowUnpinnedToken: true}},
		{"Protocol", dial, transport.Config{Protocol: strings.Repeat("x", 256)}},
		{"Keys", listen, transport.Config{Keys: make([]transport.PrivateKey, 1)}},
		{"MaxConns", listen, transport.Config{MaxConns: -1}},
		{"Backlog", listen, transport.Config{Backlog: -1}},
		{"ListenerMemory", listen, transport.Config{ListenerMemory: 1}},
		{"IDPrefix", listen, transport.Config{IDPrefix: []byte{1, 2, 3}}},
		{"Coalesce", listen, transport.Config{Coalesce: time.Second}},
		{"Sockets", listen, transport.Config{Sockets: -1}},
	} {
		client, server := netsim.Pair(netsim.Path{}, 1)
		if c.role != listen {
			wantMention(t, errorOf(transport.DialPacketConn(t.Context(), client, server.LocalAddr(), &c.config)), "Config."+c.field+" ")
			wantError(t, client.Close(), net.ErrClosed)
		}
		if c.role != dial {
			wantMention(t, errorOf(transport.NewListener(server, &c.config)), "Config."+c.field+" ")
			wantError(t, server.Close(), net.ErrClosed)
		}
	}
}

func TestEveryBadFieldIsNamed(t *testing.T) {
	wantMention(t, errorOf(transport.Listen("udp", "127.0.0.1:0", &transport.Config{DSCP: -1, Backlog: -1})), "DSCP", "Backlog")
}

func TestLargestConfigConnects(t *testing.T) {
	config := configOf(make([]transport.ChannelConfig, 64)...)
	for i := range config.Channels {
		config.Channels[i].MaxMessageSize = 16 << 20
	}
	config.Protocol, config.Token, config.IdleTimeout = strings.Repeat("p", 255), noise(4096), 30*24*time.Hour
	for range 16 {
		config.Keys = append(config.Keys, transport.GenerateKey())
		config.ServerKeys = append(config.ServerKeys, config.Keys[len(config.Keys)-1].Public())
	}
	simulateSession(t, cleanPath, config, func(w *world, s session) { expectAlive(w, s.client, s.server) })
}

func TestConfigIsCopied(t *testing.T) {
	config := channelsOf(transport.Latest)
	simulate(t, config, func(w *world) {
		config.Channels[0].Delivery = transport.Unreliable
		client := channelsOf(transport.Latest)
		client.Token, client.AllowUnpinnedToken = []byte("guest"), true
		s := w.connect(cleanPath, client)
		noError(w, s.server.Channel(0).Err())
		if string(client.Token) != "guest" || client.IdleTimeout != 0 || client.Channels[0].Weight != 0 {
			w.Errorf("the dial changed its Config to %+v", client)
		}
	})
}

func TestMaxDatagramSizeCapsBothDirections(t *testing.T) {
	const size = 1300
	simulate(t, nil, func(w *world) {
		s := w.connect(cleanPath, &transport.Config{MaxDatagramSize: size})
		noError(w, transfer(s.client, s.server, noise(200<<10)))
		noError(w, transfer(s.server, s.client, noise(200<<10)))
		pass(5 * time.Second)
		if up, down := s.client.Stats().MTU, s.server.Stats().MTU; up != size || down != size {
			w.Errorf("the MTUs are %d and %d, want %d", up, down, size)
		}
	})
}

func TestListenerWithSeveralSockets(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("Config.Sockets needs Linux")
	}
	l := listenLoopback(t, &transport.Config{Sockets: 4})
	for range 12 { // the kernel spreads them by port
		client := must(transport.Dial("udp", l.Addr().String(), nil))(t)
		server := accept(t, l)
		expectAlive(t, client, server)
		noError(t, client.Rebind(must(net.ListenPacket("udp", "127.0.0.1:0"))(t)))
		expectAlive(t, client, server)
		noError(t, client.Close())
	}
}
