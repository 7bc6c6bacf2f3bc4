package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticklane/ticklane/arq"
	"github.com/ticklane/ticklane/fec"
	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

// coreParameters state two reliable ordered channels and a protocol, among things
// from a future version: parameters, a capability, and a channel's delivery.
var coreParameters = slices.Concat(
	parameter(1<<40, []byte("from the future")),
	parameter(1, varint(1<<50)),
	parameter(4, slices.Concat([]byte{0}, varint(1<<20), []byte{0}, varint(1<<20), []byte{99}, varint(1))),
	parameter(99, nil),
	parameter(5, []byte("core")),
)

// A world is a real listener and a core client's socket, in virtual time.
type world struct {
	t        *testing.T
	key      transport.PrivateKey
	server   *netsim.Host
	listener *transport.Listener
	port     *netsim.PacketConn // the listener's
	socket   *netsim.PacketConn
}

func inWorld(t *testing.T, path netsim.Path, test func(t *testing.T, w *world)) {
	synctest.Test(t, func(t *testing.T) {
		network := netsim.NewNetwork(1)
		w := &world{t: t, key: transport.GenerateKey(), server: network.NewHost(netsim.Path{}), socket: network.NewNATHost(path).Socket()}
		w.start()
		defer w.socket.Close()
		defer w.kill()
		test(t, w)
	})
}

// start listens with every optional feature asked for, none of which a core client may see.
func (w *world) start() {
	w.port = must(w.server.Listen(7777))
	w.listener = must(transport.NewListener(w.port, &transport.Config{
		Keys:     []transport.PrivateKey{transport.GenerateKey(), w.key},
		Channels: []transport.ChannelConfig{{FEC: fec.XOR(4)}, {ARQ: arq.GoBackN}, {}},
		Admit: func(_ context.Context, a *transport.Applicant) (string, error) {
			if string(a.Token) != "ticket" {
				return "", transport.Refuse(401, "no ticket")
			}
			return a.Protocol + " player", nil
		},
	}))
}

// kill ends the listener without a word to its clients.
func (w *world) kill() {
	w.port.Close()
	synctest.Wait()
}

func (w *world) handshake(id uint64, version byte) (*coreClient, error) {
	c, pin := newCoreClient(w.socket, w.listener.Addr(), id), w.key.Public()
	return c, c.handshake(version, pin[:], coreParameters)
}

func (w *world) connect() (*coreClient, *transport.Conn) {
	w.t.Helper()
	c, err := w.handshake(0xc0ffee, 1)
	if err == nil {
		err = c.present("ticket")
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return c, must(w.listener.AcceptConn(w.t.Context()))
}

func (w *world) run(c *coreClient, done func() bool) {
	w.t.Helper()
	if err := c.runUntil(done); err != nil {
		w.t.Fatal(err)
	}
}

func echo(ctx context.Context, conn *transport.Conn) {
	for index := range 2 {
		go func() {
			for ch := conn.Channel(index); ; {
				msg, err := ch.Receive(ctx, nil)
				if err != nil || ch.SendContext(ctx, msg) != nil {
					return
				}
			}
		}()
	}
	if _, err := io.Copy(conn, conn); err == nil {
		_ = conn.CloseWrite() // the client sees whether it worked
	}
}

func TestCoreClientEchoesThroughLoss(t *testing.T) {
	link := netsim.Link{Delay: 20 * time.Millisecond, Loss: 0.05, Duplicate: 0.02}
	inWorld(t, netsim.Symmetric(link), func(t *testing.T, w *world) {
		c, conn := w.connect()
		if conn.Identity() != "core player" || conn.Channel(2).Err() == nil {
			t.Errorf("identity %q; the channel from the future says %v", conn.Identity(), conn.Channel(2).Err())
		}
		go echo(t.Context(), conn)

		// The stream and the first channel each outrun their initial credit.
		data := make([]byte, 300_000)
		must(rand.NewChaCha8([32]byte{}).Read(data))
		messages := [][][]byte{{data[:10], {}, data[:270_000], data[:3000], data[:1]}, {data[:5000], data[:100]}}
		c.writeAll(data)
		for channel, list := range messages {
			for _, msg := range list {
				c.sendMessage(byte(channel), msg)
			}
		}

		w.run(c, func() bool { return c.stream().prefix > 100_000 })
		c.sendKey++
		w.socket.Host().Roam()
		c.control = append(c.control, []byte{0x01})
		w.run(c, func() bool {
			return c.stream().whole() && len(c.lanes[0].messages) == len(messages[0]) && len(c.lanes[1].messages) == len(messages[1])
		})

		if !bytes.Equal(c.stream().data, data) {
			t.Error("the stream came back changed")
		}
		for channel, want := range messages {
			if !slices.EqualFunc(c.lanes[channel].messages, want, bytes.Equal) {
				t.Errorf("the messages of channel %d came back changed", channel)
			}
		}
		if got, want := conn.CurrentAddr(), w.socket.PublicAddr().AddrPort(); got != want {
			t.Errorf("the server sends to %v, want %v", got, want)
		}
	})
}

var cleanPath = netsim.Lossy(20*time.Millisecond, 0)

func never() bool { return false }

func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestCoreClientIsTurnedDown(t *testing.T) {
	inWorld(t, cleanPath, func(t *testing.T, w *world) {
		_, err := w.handshake(1, 2)
		checkError(t, err, "rejected with cause 12 by version 1")
		checkError(t, must(w.handshake(2, 1)).present("forgery"), `cause 1, code 401, reason "no ticket"`)
	})
}

func TestCoreClientAnswersARetry(t *testing.T) {
	inWorld(t, cleanPath, func(t *testing.T, w *world) {
		for id := range uint64(1000) { // handshakes left half open, until the listener is wary
			if c := must(w.handshake(id, 1)); c.retries > 0 {
				checkError(t, c.present("ticket"), "<nil>")
				return
			}
		}
		t.Error("the listener never sent a retry")
	})
}

func TestCoreClientClosesAndIsClosed(t *testing.T) {
	inWorld(t, cleanPath, func(t *testing.T, w *world) {
		c, conn := w.connect()
		c.send(closeFrame(0, 0, ""), false)
		checkError(t, c.runUntil(never), "closed with cause 0") // the echo
		if _, err := conn.Read(make([]byte, 1)); err != io.EOF {
			t.Errorf("after a clean close, Read = %v", err)
		}
	})
	inWorld(t, cleanPath, func(t *testing.T, w *world) {
		c, conn := w.connect()
		checkError(t, conn.CloseWithError(9, "kicked"), "<nil>")
		checkError(t, c.runUntil(never), `cause 1, code 9, reason "kicked"`)
	})
}

func TestCoreClientStaysAliveOnTheServersPings(t *testing.T) {
	inWorld(t, cleanPath, func(t *testing.T, w *world) {
		c, conn := w.connect()
		for range 3 {
			until := time.Now().Add(50 * time.Second)
			w.run(c, func() bool { return time.Now().After(until) })
		}
		checkError(t, context.Cause(conn.Context()), "<nil>")
	})
}

func TestCoreClientVerifiesAReset(t *testing.T) {
	inWorld(t, cleanPath, func(t *testing.T, w *world) {
		checkError(t, w.listener.SetKeys(w.key), "<nil>") // the only key that survives the restart
		c, _ := w.connect()

		w.kill()
		w.start()

		c.control = append(c.control, []byte{0x01})
		if err := c.runUntil(never); !errors.Is(err, errReset) {
			t.Errorf("got %v, want a reset", err)
		}
	})
}

// A listener rotates only after millions of packets, so the page's vectors stand in.
func TestCoreClientFollowsARotation(t *testing.T) {
	vectors := map[string][]byte{}
	for _, e := range readEntries(t, "Key and packet vectors") {
		vectors[e.name] = e.bytes
	}
	inWorld(t, cleanPath, func(t *testing.T, w *world) {
		c := newCoreClient(w.socket, w.listener.Addr(), serverID)
		c.sendSecret, c.receiveSecret = vectors["secret[0]"], vectors["secret[0]"]
		c.expected = 0x12000
		c.handle(vectors["ping, key[0], number 0x12345"])
		c.expected = 0xffff_fff0
		c.handle(vectors["ping, key[1], number 0x100000002"])
		if !c.opened[0x12345] || !c.opened[0x100000002] || c.receiveKey != 1 {
			t.Errorf("opened %v, and is at key %d", c.opened, c.receiveKey)
		}
	})
}
