package transport_test

import (
	"errors"
	"maps"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

func wantBetween[T ~int | ~int64 | ~uint64 | ~float64](t testing.TB, name string, got, low, high T) {
	t.Helper()
	if got < low || got > high || math.IsNaN(float64(got)) {
		t.Errorf("%s = %v, want from %v to %v", name, got, low, high)
	}
}

// play sends a message each way at every frame, on channel 0.
func (s session) play(t testing.TB, frames int) {
	for n := range frames {
		for _, c := range []*transport.Conn{s.client, s.server} {
			noError(t, c.Channel(0).Send(numbered(n, 100)))
			takeNumbers(t, c.Channel(0))
		}
		pass(frame)
	}
}

func TestStatsDescribePath(t *testing.T) {
	path := netsim.Path{
		Up:   netsim.Link{Delay: oneWay, Jitter: 10 * time.Millisecond, Loss: 0.2},
		Down: netsim.Link{Delay: oneWay, Loss: 0.05},
	}
	simulateSession(t, path, channelsOf(transport.ReliableOrdered), func(w *world, s session) {
		s.play(w, 900)
		client, server := s.client.Stats(), s.server.Stats()
		up, down := s.host.Stats()
		wantBetween(w, "RTT", client.RTT, roundTrip, roundTrip+15*time.Millisecond)
		wantBetween(w, "Jitter", client.Jitter, 500*time.Microsecond, 10*time.Millisecond)
		wantBetween(w, "the client's SendLoss", client.SendLoss, 0.13, 0.27)
		wantBetween(w, "the server's ReceiveLoss", server.ReceiveLoss, 0.13, 0.27)
		wantBetween(w, "the server's SendLoss", server.SendLoss, 0.01, 0.1)
		wantBetween(w, "the client's ReceiveLoss", client.ReceiveLoss, 0.01, 0.1)
		wantBetween(w, "SendRate", client.SendRate, 60*123, 60*600)
		wantBetween(w, "ReceiveRate", server.ReceiveRate, client.SendRate/2, client.SendRate)

		// The handshake's packets are not the connection's, and a few are on their way.
		wantBetween(w, "PacketsSent", int64(client.PacketsSent), up.Packets-10, up.Packets)
		wantBetween(w, "PacketsReceived", int64(client.PacketsReceived), down.Packets-down.Lost-20, down.Packets-down.Lost)
		wantBetween(w, "PacketsLost", int64(client.PacketsLost), up.Lost-20, up.Lost)
		payload := up.Bytes - up.Packets*netsim.HeaderSize
		wantBetween(w, "BytesSent", int64(client.BytesSent), payload-10_000, payload)
		wantBetween(w, "PacketsRepaired", server.PacketsRepaired, 1, uint64(up.Lost))
		wantBetween(w, "RepairBytesSent", client.RepairBytesSent, 1, client.BytesSent)
		if got := s.client.Channel(0).Stats(); got.MessagesSent != 900 || got.BytesRetransmitted != client.BytesRetransmitted {
			w.Errorf("the channel has %+v, and its connection %+v", got, client.Counters)
		}

		pass(10 * time.Second)
		s.client.Stats()
		pass(2 * time.Second)
		wantBetween(w, "SendRate when idle", s.client.Stats().SendRate, 0, 100)
	})
}

func TestStatsDescribeQueue(t *testing.T) {
	simulateSession(t, narrowPath, channelsOf(transport.ReliableOrdered), func(w *world, s session) {
		ch, msg := s.server.Channel(0), noise(1<<20)
		noError(w, ch.Send(msg))
		pass(4 * time.Second)
		stats := s.server.Stats()
		if lane := ch.Stats(); lane.Queued != stats.Queued || lane.QueueWait != stats.QueueWait {
			w.Errorf("the only channel has %+v, and its connection %+v", lane, stats)
		}
		wantBetween(w, "Capacity", stats.Capacity, 100_000, 140_000)
		wantBetween(w, "Queued", stats.Queued, len(msg)-550_000, len(msg)-400_000)
		wantBetween(w, "InFlight", stats.InFlight, 5000, 60_000) // from half the path, to twice what it and its queue hold
		took := timed(func() { expectMessages(w, s.client.Channel(0), msg) })
		wantBetween(w, "QueueWait", stats.QueueWait, took*8/10, took*12/10)

		pass(time.Second)
		if stats := s.server.Stats(); stats.Queued != 0 || stats.QueueWait != 0 || stats.InFlight != 0 {
			w.Errorf("after the transfer: %+v", stats)
		}
	})
}

func nonzero(counts transport.CauseCounts) map[transport.Cause]uint64 {
	all := maps.Collect(counts.All())
	maps.DeleteFunc(all, func(_ transport.Cause, n uint64) bool { return n == 0 })
	return all
}

func TestListenerStatsIncludeClosedConnections(t *testing.T) {
	config := channelsOf(transport.ReliableOrdered)
	config.Admit = admitByToken
	simulate(t, config, func(w *world) {
		var room [3]session
		for i := range room {
			room[i] = w.connect(roughPath, config)
			room[i].play(w, 100)
			noError(w, transfer(room[i].server, room[i].client, noise(50<<10)))
			room[i].host.SetPath(cleanPath)
		}
		wantCause(w, errorOf(w.dial(cleanPath, w.withToken("broken"))), transport.CauseRefused)
		wantBetween(w, "Conns", w.listener.Stats().Conns, 3, 3)

		noError(w, errors.Join(room[0].client.Close(), room[1].server.CloseWithError(1, "kicked")))
		room[2].host.SetPath(darkPath)
		pass(2 * idleTimeout)

		got := w.listener.Stats()
		closed := map[transport.Cause]uint64{transport.CauseClean: 1, transport.CauseApplication: 1, transport.CauseSilence: 1}
		if got.Conns != 0 || got.Accepted != 3 || !maps.Equal(nonzero(got.Closed), closed) ||
			!maps.Equal(nonzero(got.Refused), map[transport.Cause]uint64{transport.CauseRefused: 1}) || got.Closed.Of(transport.CauseSilence) != 1 {
			w.Errorf("%d open of %d accepted; closed %v; refused %v", got.Conns, got.Accepted, nonzero(got.Closed), nonzero(got.Refused))
		}
		var resent, repaired uint64
		for _, s := range room {
			resent += s.server.Stats().BytesRetransmitted
			repaired += s.server.Stats().PacketsRepaired
		}
		wantBetween(w, "BytesRetransmitted", got.BytesRetransmitted, max(resent, 1), resent)
		wantBetween(w, "PacketsRepaired", got.PacketsRepaired, max(repaired, 1), repaired)
		out, in := w.socket.Host().Stats()
		wantBetween(w, "PacketsSent", int64(got.PacketsSent), out.Packets, out.Packets)
		wantBetween(w, "PacketsReceived", int64(got.PacketsReceived), in.Packets, in.Packets)
	})
}

func TestSmallSocketBufferWorksAndShows(t *testing.T) {
	t.Parallel()
	const size = 16 << 10
	client, server := connectLoopback(t, &transport.Config{SocketBuffer: size})
	noError(t, transfer(server, client, noise(1<<20)))
	if stats := server.Stats(); runtime.GOOS == "linux" { // which doubles it, for its bookkeeping
		wantBetween(t, "SocketReceiveBuffer", stats.SocketReceiveBuffer, size, 2*size)
		wantBetween(t, "SocketSendBuffer", stats.SocketSendBuffer, size, 2*size)
	}
}
