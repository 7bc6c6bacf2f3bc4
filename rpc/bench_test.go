package rpc

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ticklane/ticklane/rpc/internal/rpctest"
	"github.com/ticklane/ticklane/transport"
)

// loopback returns a client's Peer for a server on a real socket.
func loopback(b *testing.B, handlers ...Handler) *Peer {
	listener, err := transport.Listen("udp", "127.0.0.1:0", rpctest.Config())
	check(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	near, err := transport.DialContext(b.Context(), "udp", listener.Addr().String(), rpctest.Config())
	check(b, err)
	b.Cleanup(func() { _ = near.Close() })
	far, err := listener.AcceptConn(b.Context())
	check(b, err)
	b.Cleanup(func() { _ = far.Close() })
	attach(b, newNode(b, Config{}, OnGoroutine, handlers...), far)
	b.ReportAllocs()
	return attach(b, newNode(b, Config{}, OnGoroutine), near)
}

func BenchmarkCall(b *testing.B) {
	for _, callers := range []int{1, 64} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			p, request := loopback(b, HandleAnswered(ask, echo[blob])), noise(32)
			var made atomic.Int64
			var group sync.WaitGroup
			b.ResetTimer()
			for range callers {
				group.Go(func() {
					for made.Add(1) <= int64(b.N) {
						if _, err := Call[blob](context.Background(), p, ask, request); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			group.Wait()
		})
	}
}

func BenchmarkOneWay(b *testing.B) {
	p, request := loopback(b, HandleOneWay(tell, func(context.Context, blob) error { return nil })), noise(32)
	for b.Loop() {
		check(b, Send(b.Context(), p, tell, request))
	}
}

func BenchmarkStream(b *testing.B) {
	const size = 10_000
	stream, err := OpenServerStream[blob](b.Context(), loopback(b, flood(new(atomic.Int64))), download, num(size))
	check(b, err)
	b.SetBytes(size)
	for b.Loop() {
		check(b, errOf(stream.Recv()))
	}
}
