package fuzz

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticklane/ticklane/internal/secure"
	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

// The steps of a FuzzListener input.
const (
	rawDatagram = iota
	paddedDatagram
	datagramForPlayer // with the id of an honest player's connection
	sealedFrames      // from a player who has been admitted
	listenerPause
	listenerSteps
)

// An arena is a listener on a simulated network, with two players in.
type arena struct {
	t        *testing.T
	network  *netsim.Network
	sockets  []*netsim.PacketConn
	listener *transport.Listener
}

func (a *arena) socket() *netsim.PacketConn {
	a.sockets = append(a.sockets, a.network.NewHost(netsim.Lossy(2*time.Millisecond, 0)).Socket())
	return a.sockets[len(a.sockets)-1]
}

func (a *arena) config(keyLog io.Writer) *transport.Config {
	return &transport.Config{KeyLog: keyLog, Channels: []transport.ChannelConfig{
		{}, {Delivery: transport.ReliableUnordered}, {Delivery: transport.Unreliable}, {Delivery: transport.Sequenced}, {Delivery: transport.Latest},
	}}
}

func (a *arena) join(keyLog io.Writer) (client, server *transport.Conn) {
	client = orPanic(transport.DialPacketConn(a.t.Context(), a.socket(), a.listener.Addr(), a.config(keyLog)))
	return client, orPanic(a.listener.AcceptConn(a.t.Context()))
}

// bytesWaiting drains a socket.
func bytesWaiting(socket net.PacketConn) (total int) {
	socket.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	for buf := make([]byte, 1500); ; {
		n, _, err := socket.ReadFrom(buf)
		if total += n; err != nil {
			return total
		}
	}
}

// FuzzListener sends a listener raw datagrams from a stranger, and arbitrary frames
// from an insider. The stranger must get back no more than it sent, nobody new may
// be accepted, and an honest player must not notice.
func FuzzListener(f *testing.F) {
	for _, datagram := range sampleDatagrams() {
		chunk := chunkOf(datagram)
		f.Add(slices.Concat([]byte{rawDatagram}, chunk, []byte{paddedDatagram}, chunk, []byte{datagramForPlayer}, chunk))
	}
	for frames := range slices.Chunk(sampleFrames(), 2) {
		f.Add(slices.Concat([]byte{sealedFrames}, chunkOf(slices.Concat(frames...)), []byte{listenerPause, 0x4f}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		synctest.Test(t, func(t *testing.T) { besiege(t, tape(data[:min(len(data), 2000)])) })
	})
}

func besiege(t *testing.T, input tape) {
	a := &arena{t: t, network: netsim.NewNetwork(1)}
	defer func() {
		for _, socket := range a.sockets {
			socket.Close()
		}
	}()
	a.listener = orPanic(transport.NewListener(a.socket(), a.config(nil)))
	player, playerAtServer := a.join(nil)

	// The insider's own transport is cut off, and the input speaks with its keys.
	var keyLog bytes.Buffer
	var clientID, serverID uint32
	var secret []byte
	a.join(&keyLog)
	orPanic(fmt.Fscanf(&keyLog, "TICKLANE1 %x %x %x", &clientID, &serverID, &secret))
	a.sockets[len(a.sockets)-1].Host().SetPath(netsim.Lossy(0, 1))
	insider, sealer := a.socket(), secure.NewSealer(secure.Key(secret))

	stranger, sent := a.socket(), 0
	for number := uint64(100); input.more(); number++ {
		switch step := input.below(listenerSteps); step {
		case sealedFrames:
			orPanic(insider.WriteTo(sealFrames(&sealer, serverID, number, input.chunk()), a.listener.Addr()))
		case listenerPause:
			time.Sleep(input.pause())
		default:
			datagram := bytes.Clone(input.chunk())
			if step == paddedDatagram {
				datagram = padded(datagram)
			} else if step == datagramForPlayer && len(datagram) >= 5 {
				binary.BigEndian.PutUint32(datagram[1:], playerAtServer.ID())
			}
			sent += orPanic(stranger.WriteTo(datagram, a.listener.Addr()))
		}
	}

	if got := bytesWaiting(stranger); got > sent {
		t.Errorf("the stranger sent %d bytes and got %d", sent, got)
	}
	if accepted := a.listener.Stats().Accepted; accepted != 2 {
		t.Errorf("%d connections were accepted, want 2", accepted)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	for _, ends := range [][2]*transport.Conn{{player, playerAtServer}, {playerAtServer, player}} {
		sendErr := ends[0].Channel(0).Send([]byte("tick"))
		if msg, err := ends[1].Channel(0).Receive(ctx, nil); string(msg) != "tick" {
			t.Errorf("the player's message arrived as %q: %v, %v", msg, sendErr, err)
		}
	}
}
