package rpc

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ticklane/ticklane/transport/netsim"
)

func mirror(_ context.Context, in *Receiver[number], out *Sender[number]) error {
	for n, err := range in.All() {
		if err == nil {
			err = out.Send(n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// flood sends until it fails, and counts its bytes.
func flood(sent *atomic.Int64) Handler {
	return HandleServerStream(download, func(_ context.Context, size number, out *Sender[blob]) error {
		for chunk := noise(int(size.GetValue())); ; sent.Add(size.GetValue()) {
			if err := out.Send(chunk); err != nil {
				return err
			}
		}
	})
}

func TestStreamsOfEachShape(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		const count = 500
		config := Config{StreamWindow: 2000} // a fraction of each stream
		p, _ := link(t, roughPath, newNode(t, config, OnGoroutine), newNode(t, config, OnGoroutine,
			HandleTwoWayStream(converse, mirror),
			HandleServerStream(download, func(_ context.Context, n number, out *Sender[number]) error {
				for i := range int(n.GetValue()) {
					if err := out.Send(num(i)); err != nil {
						return err
					}
				}
				return Errorf(OutOfRange, "no more")
			}),
			HandleClientStream(upload, func(_ context.Context, in *Receiver[number]) (number, error) {
				sum := num(0)
				for n, err := range in.All() {
					if err != nil {
						return nil, err
					}
					sum.Value += n.GetValue()
				}
				return sum, nil
			})))
		sendAll := func(s *Stream[number, number]) {
			for i := range count {
				if err := s.Send(num(i)); err != nil {
					t.Error(err)
				}
			}
			s.CloseSend()
		}
		receiveAll := func(r *Receiver[number]) error {
			for i := range count {
				if got, err := r.Recv(); err != nil || got.GetValue() != int64(i) {
					t.Fatalf("got %v, %v; want %d", got, err, i)
				}
			}
			return errOf(r.Recv())
		}

		down, err := OpenServerStream[number](ctx, p, download, num(count))
		check(t, err)
		if _, ok, err := down.TryRecv(); ok || err != nil {
			t.Errorf("TryRecv before any message: %v, %v", ok, err)
		}
		wantError(t, receiveAll(down), OutOfRange, "no more")

		up, err := OpenStream[number, number](ctx, p, upload)
		check(t, err)
		sendAll(up)
		if err := up.Send(num(1)); !errors.Is(err, errSendClosed) {
			t.Errorf("Send after CloseSend: %v", err)
		}
		if got, err := up.CloseAndRecv(); got.GetValue() != count*(count-1)/2 {
			t.Errorf("sum %v, %v", got, err)
		}

		both, err := OpenStream[number, number](ctx, p, converse)
		check(t, err)
		go sendAll(both)
		if err := receiveAll(&both.Receiver); !errors.Is(err, io.EOF) {
			t.Errorf("ended with %v, want io.EOF", err)
		}
	})
}

func TestStalledStreamsHoldUpNothingElse(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		var sent atomic.Int64
		p := serve(t, Config{MaxCalls: 1, MaxStreams: 2}, HandleAnswered(ask, echo[number]), flood(&sent), HandleTwoWayStream(converse, deaf))
		stalled, cancel := context.WithCancel(ctx)
		down, err := OpenServerStream[blob](stalled, p, download, num(1000))
		check(t, err)
		up, err := OpenStream[blob, blob](stalled, p, converse)
		check(t, err)
		uploaded := make(chan int)
		go func() {
			n := 0
			for up.Send(noise(1000)) == nil {
				n += 1000
			}
			uploaded <- n
		}()
		settle()

		start := time.Now()
		if wantEcho(t, p); time.Since(start) > 2*roundTrip {
			t.Errorf("a call took %v", time.Since(start))
		}
		third, err := OpenStream[blob, blob](ctx, p, converse)
		check(t, err)
		wantError(t, errOf(third.Recv()), ResourceExhausted, "MaxStreams of 2")
		wantError(t, third.Send(noise(1)), ResourceExhausted, "MaxStreams of 2")

		cancel()
		wantError(t, errOf(down.Recv()), Canceled, "")
		for _, n := range []int{int(sent.Load()), <-uploaded} {
			if n < defaultStreamWindow/2 || n > defaultStreamWindow+1000 {
				t.Errorf("a sender got %d bytes ahead, want about %d", n, defaultStreamWindow)
			}
		}
		settle()
		down, err = OpenServerStream[blob](ctx, p, download, num(2*defaultStreamWindow))
		check(t, err)
		for range 2 {
			check(t, errOf(down.Recv())) // its place is free again, and a message may exceed the window
		}
	})
}

func TestBulkDelaysOtherCallsByABoundedTime(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		var sent atomic.Int64
		p, _ := link(t, netsim.DSL(0), newNode(t, Config{}, OnGoroutine),
			newNode(t, Config{}, OnGoroutine, HandleAnswered(ask, echo[number]), HandleAnswered(other, hang[blob]), flood(&sent)))
		down, err := OpenServerStream[blob](ctx, p, download, num(10_000))
		check(t, err)
		go func() {
			for errOf(down.Recv()) == nil {
				continue
			}
		}()
		settle()
		wantWithin := func(limit time.Duration) {
			t.Helper()
			start := time.Now()
			if wantEcho(t, p); time.Since(start) > limit {
				t.Errorf("a call took %v, want at most %v", time.Since(start), limit)
			}
		}
		for range 5 {
			wantWithin(150 * time.Millisecond) // 50 ms of path, and a window takes as long again
		}
		large := Start[blob](ctx, p, other, noise(1_000_000))
		wantWithin(time.Second)
		wantWithin(150 * time.Millisecond)
		if large.Ready() || sent.Load() < 1_000_000 {
			t.Errorf("the large call is over: %v; the stream moved %d bytes", large.Ready(), sent.Load())
		}
	})
}

func TestUndecodableMessageEndsItsStream(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		type text = *wrapperspb.StringValue
		p := serve(t, Config{MaxStreams: 1}, flood(new(atomic.Int64)),
			HandleClientStream(upload, func(_ context.Context, in *Receiver[text]) (text, error) { return in.Recv() }))
		down, err := OpenServerStream[text](ctx, p, download, num(1000))
		check(t, err)
		for range 2 {
			wantError(t, errOf(down.Recv()), Internal, "decoding a message")
		}
		settle()
		up, err := OpenStream[blob, text](ctx, p, upload)
		check(t, err)
		check(t, up.Send(noise(100)))
		wantError(t, errOf(up.CloseAndRecv()), InvalidArgument, "decoding a message")
	})
}
