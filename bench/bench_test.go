package bench

import (
	"fmt"
	"io"
	"sync"
	"testing"

	"github.com/ticklane/ticklane/transport"
)

const messageSize = 100

func must(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

func listen(b *testing.B, config *transport.Config) *transport.Listener {
	listener, err := transport.Listen("udp4", "127.0.0.1:0", config)
	must(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	return listener
}

func dial(b *testing.B, listener *transport.Listener, config *transport.Config) (client, server *transport.Conn) {
	client, err := transport.Dial("udp4", listener.Addr().String(), config)
	must(b, err)
	server, err = listener.AcceptConn(b.Context())
	must(b, err)
	return client, server
}

// connect returns both ends of a connection that lasts as long as the benchmark.
func connect(b *testing.B, listener *transport.Listener, config *transport.Config) (client, server *transport.Conn) {
	client, server = dial(b, listener, config)
	b.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

func oneChannel(delivery transport.Delivery) *transport.Config {
	return &transport.Config{Channels: []transport.ChannelConfig{{Delivery: delivery}}}
}

func BenchmarkDownload(b *testing.B) {
	const chunk = 64 << 10
	client, server := connect(b, listen(b, nil), nil)
	go func() {
		buf := make([]byte, chunk)
		for {
			if _, err := server.Write(buf); err != nil {
				return
			}
		}
	}()
	buf := make([]byte, chunk)
	b.SetBytes(chunk)
	b.ReportAllocs()
	for b.Loop() {
		_, err := io.ReadFull(client, buf)
		must(b, err)
	}
}

func BenchmarkEchoStream(b *testing.B) {
	client, server := connect(b, listen(b, nil), nil)
	go func() { _, _ = io.Copy(server, server) }()
	msg := make([]byte, messageSize)
	b.ReportAllocs()
	for b.Loop() {
		_, err := client.Write(msg)
		must(b, err)
		_, err = io.ReadFull(client, msg)
		must(b, err)
	}
}

func BenchmarkEchoChannel(b *testing.B) {
	for _, size := range []int{messageSize, 4 << 10} {
		b.Run(fmt.Sprintf("bytes=%d", size), func(b *testing.B) {
			ctx, config := b.Context(), oneChannel(transport.ReliableOrdered)
			client, server := connect(b, listen(b, config), config)
			go func() {
				msg, err := []byte(nil), error(nil)
				for err == nil {
					if msg, err = server.Channel(0).Receive(ctx, msg[:0]); err == nil {
						err = server.Channel(0).Send(msg)
					}
				}
			}()
			msg := make([]byte, size)
			b.ReportAllocs()
			for b.Loop() {
				must(b, client.Channel(0).Send(msg))
				_, err := client.Channel(0).Receive(ctx, msg[:0])
				must(b, err)
			}
		})
	}
}

// BenchmarkRoomTick times a whole tick of a room: a broadcast, and an input back
// from every player.
func BenchmarkRoomTick(b *testing.B) {
	for _, players := range []int{10, 100} {
		b.Run(fmt.Sprintf("players=%d", players), func(b *testing.B) {
			ctx, config := b.Context(), oneChannel(transport.ReliableOrdered)
			listener, room := listen(b, config), transport.NewGroup(0)
			var inputs []*transport.Channel
			for range players {
				client, server := connect(b, listener, config)
				room.Add(server)
				inputs = append(inputs, client.Channel(0))
			}
			msg := make([]byte, messageSize)
			b.ReportAllocs()
			for b.Loop() {
				must(b, room.Broadcast(0, msg))
				for _, input := range inputs {
					_, err := input.Receive(ctx, msg[:0])
					must(b, err)
					must(b, input.Send(msg))
				}
				for received := 0; received < players; {
					must(b, room.Wait(ctx))
					for event := range room.Drain() {
						if len(event.Message) > 0 {
							received++
						}
					}
				}
			}
		})
	}
}

// BenchmarkHandshake times Dial and Accept, and starting to close.
func BenchmarkHandshake(b *testing.B) {
	listener := listen(b, nil)
	var closing sync.WaitGroup
	defer closing.Wait()
	b.ReportAllocs()
	for b.Loop() {
		client, server := dial(b, listener, nil)
		closing.Go(func() { _, _ = client.Close(), server.Close() })
	}
}
