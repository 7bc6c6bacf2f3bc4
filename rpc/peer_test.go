package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/ticklane/ticklane/rpc/internal/rpctest"
	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

func TestLostConnectionFailsEveryCall(t *testing.T) {
	for name, lose := range map[string]func(near, far *transport.Conn, host *netsim.Host){
		"closed here":  func(near, _ *transport.Conn, _ *netsim.Host) { _ = near.Close() },
		"closed there": func(_, far *transport.Conn, _ *netsim.Host) { _ = far.Close() },
		"kicked":       func(_, far *transport.Conn, _ *netsim.Host) { _ = far.CloseWithError(7, "kicked") },
		"silent":       func(_, _ *transport.Conn, host *netsim.Host) { host.SetPath(netsim.Lossy(roundTrip, 1)) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, ctx context.Context) {
				socket, serverSocket := netsim.Pair(cleanPath, 1)
				near, far := rpctest.ConnectOver(t, socket, serverSocket)
				server := newNode(t, Config{MaxCalls: 1}, OnGoroutine, HandleAnswered(ask, hang[number]), HandleTwoWayStream(converse, deaf))
				p, toClient := attach(t, newNode(t, Config{}, OnGoroutine), near), attach(t, server, far)
				stream, err := OpenStream[blob, blob](ctx, p, converse)
				check(t, err)
				check(t, stream.Send(noise(defaultStreamWindow)))
				sent, waiting := Start[number](ctx, p, ask, num(1)), Start[number](ctx, p, ask, num(2))
				failures := make(chan error)
				blocked := []func() error{
					func() error { return errOf(sent.Result()) },
					func() error { return errOf(waiting.Result()) },
					func() error { return errOf(stream.Recv()) },
					func() error { return stream.Send(noise(1)) },
					func() error { return Send(ctx, p, tell, num(1)) },
				}
				for _, wait := range blocked {
					go func() { failures <- wait() }()
				}
				settle()

				lose(near, far, socket.Host())
				<-near.Context().Done()
				lost := time.Now()
				for range blocked {
					err := <-failures
					if wantError(t, err, Unavailable, ""); errors.Is(err, io.EOF) || time.Since(lost) > 0 {
						t.Errorf("got %v after %v", err, time.Since(lost))
					}
				}
				wantError(t, errOf(Call[number](ctx, p, ask, num(1))), Unavailable, "")
				<-toClient.Context().Done()
				if settle(); server.Peer(far) != nil {
					t.Error("the node still holds the peer")
				}
			})
		})
	}
}

func TestOneWayCallsSurviveClose(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		var seen numbers
		p, toClient := link(t, roughPath, newNode(t, Config{}, OnGoroutine), newNode(t, Config{}, OnGoroutine, HandleOneWay(tell, seen.tell)))
		for i := range 1000 {
			check(t, Send(ctx, p, tell, num(i)))
		}
		check(t, p.Conn().Close())
		<-toClient.Context().Done()
		settle()
		seen.want(t, upTo(1000)...)
	})
}

func TestUnpolledPeerIsForgotten(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		server := newNode(t, Config{}, OnPoll, HandleOneWay(tell, new(numbers).tell))
		p, toClient := link(t, cleanPath, newNode(t, Config{}, OnGoroutine), server)
		check(t, Send(ctx, p, tell, num(1)))
		check(t, p.Conn().Close())
		time.Sleep(pollLinger)
		if settle(); server.Peer(toClient.Conn()) != nil || server.Poll() != 0 {
			t.Error("the node still holds the peer")
		}
	})
}

func TestShutdownFinishesCallsUnderWay(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		p, toClient := link(t, cleanPath, newNode(t, Config{}, OnGoroutine), newNode(t, Config{}, OnGoroutine,
			HandleAnswered(ask, func(_ context.Context, n number) (number, error) { time.Sleep(3 * time.Second); return n, nil })))
		underWay := Start[number](ctx, p, ask, num(1))
		settle()
		done := make(chan error)
		go func() { done <- toClient.Shutdown(ctx) }()
		settle()
		wantError(t, errOf(Call[number](ctx, p, ask, num(2))), Unavailable, "shutting down")
		check(t, errOf(underWay.Result()))
		check(t, <-done)
		<-p.Context().Done()
	})
}

func TestBroadcast(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		encodings := 0 // each pass through the interceptors encodes once
		server := newNode(t, Config{ClientInterceptors: []Interceptor{
			func(ctx context.Context, _ *Invocation, next func(context.Context) error) error {
				encodings++
				return next(ctx)
			},
		}}, OnGoroutine)
		var first, second, excepted numbers
		group := transport.NewGroup(2)
		join := func(handlers ...Handler) *Peer {
			_, p := link(t, cleanPath, newNode(t, Config{}, OnGoroutine, handlers...), server)
			group.Add(p.Conn())
			return p
		}
		toFirst := join(HandleOneWay(tell, first.tell))
		join(HandleAnswered(ask, echo[number]), HandleOneWay(tell, second.tell)) // at another index
		skipped, outdated, gone := join(HandleOneWay(tell, excepted.tell)), join(), join()
		check(t, gone.Conn().Close())
		settle()

		check(t, TrySend(ctx, toFirst, tell, num(1)))
		err := Broadcast(ctx, server, group, tell, num(2), skipped.Conn())
		check(t, TrySend(ctx, toFirst, tell, num(3)))
		if member, ok := errors.AsType[*MemberError](err); !ok || member.Peer != outdated || CodeOf(err) != Unimplemented || err.Error() != member.Error() {
			t.Errorf("got %v, want one failure, for the member without the method", err)
		}
		settle()
		first.want(t, 1, 2, 3)
		second.want(t, 2)
		excepted.want(t)
		if encodings != 3 {
			t.Errorf("three calls were encoded %d times", encodings)
		}
	})
}

func TestRegisterRefusals(t *testing.T) {
	handler := func(name string) Handler { return HandleAnswered(&Method{Name: name}, echo[number]) }
	var many []Handler
	for i := range maxMethods {
		many = append(many, handler(fmt.Sprint(i)))
	}
	n := newNode(t, Config{}, OnGoroutine, handler("test.Test.M17177"))
	for want, handlers := range map[string][]Handler{
		"test.Test.M17177 and test.Test.M23091 have the same id": {handler("fresh"), handler("test.Test.M23091")},
		"registered twice":                       {handler("test.Test.M17177")},
		"is one-way but its handler is answered": {HandleAnswered(tell, echo[number])},
		"exceed the limit of 4096":               many,
	} {
		wantError(t, n.Register(OnGoroutine, handlers...), Unknown, want)
	}
	check(t, n.Register(OnPoll, handler("fresh"))) // a failed Register added nothing
}

func TestAttachRefusals(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		conn, _ := rpctest.Connect(t, cleanPath)
		wantError(t, errOf(NewNode(&Config{Channel: 1}).Attach(conn)), Unknown, "channel 1 is")
		wantError(t, errOf(NewNode(&Config{UnreliableChannel: 2}).Attach(conn)), Unknown, "channel 2 is")
		wantError(t, errOf(NewNode(&Config{Channel: 9}).Attach(conn)), Unknown, "9")
		n := NewNode(nil)
		p := attach(t, n, conn)
		wantError(t, errOf(n.Attach(conn)), Unknown, "already attached")
		wantError(t, n.Register(OnPoll), Unknown, "Register after Attach")
		wantError(t, Send(ctx, p, shout, num(1)), FailedPrecondition, "no UnreliableChannel")
	})
}

func TestInterceptors(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		var trace record[string]
		tracer := func(name string) Interceptor {
			return func(ctx context.Context, call *Invocation, next func(context.Context) error) error {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				trace.add(name + "(")
				err := next(ctx)
				resp, _ := call.Response.(number)
				trace.add(fmt.Sprintf("%d %v)", resp.GetValue(), CodeOf(err)))
				return err
			}
		}
		wantTrace := func(want string) {
			t.Helper()
			settle()
			if got := strings.Join(trace.all(), ""); got != want {
				t.Errorf("trace %s, want %s", got, want)
			}
			trace.items = nil
		}
		guard := func(ctx context.Context, call *Invocation, next func(context.Context) error) error {
			if n, _ := call.Request.(number); n.GetValue() < 0 {
				return Errorf(PermissionDenied, "negative")
			}
			return next(ctx)
		}
		retry := func(ctx context.Context, call *Invocation, next func(context.Context) error) error {
			if err := next(ctx); CodeOf(err) != PermissionDenied {
				return err
			}
			call.Request = num(7)
			return next(ctx)
		}
		p, _ := link(t, cleanPath,
			newNode(t, Config{ClientInterceptors: []Interceptor{tracer("a"), retry, tracer("b")}}, OnGoroutine),
			newNode(t, Config{ServerInterceptors: []Interceptor{tracer("s"), guard}}, OnGoroutine,
				HandleAnswered(ask, echo[number]), HandleOneWay(tell, new(numbers).tell), HandleTwoWayStream(converse, mirror)))

		wantEcho(t, p)
		wantTrace("a(b(s(42 ok)42 ok)42 ok)")
		check(t, Send(ctx, p, tell, num(1)))
		wantTrace("a(b(0 ok)0 ok)s(0 ok)")
		if got, err := Start[number](ctx, p, ask, num(-1)).Result(); got.GetValue() != 7 {
			t.Errorf("got %v, %v; want the retry's 7", got, err)
		}
		wantTrace("a(b(s(0 permission denied)0 permission denied)b(s(7 ok)7 ok)7 ok)")

		stream, err := OpenStream[number, number](ctx, p, converse)
		check(t, err)
		check(t, stream.Send(num(3)))
		wantTrace("a(b(s(")
		stream.CloseSend()
		wantTrace("0 ok)0 ok)0 ok)")
		if got, err := stream.Recv(); got.GetValue() != 3 {
			t.Errorf("got %v, %v after the interceptors returned; want 3", got, err)
		}
		wantError(t, errOf(OpenStream[number, number](ctx, p, upload)), Unimplemented, upload.Name)
	})
}

func TestServerInterceptorCannotRunAHandlerTwice(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		var seen numbers
		twice := func(ctx context.Context, _ *Invocation, next func(context.Context) error) error {
			return errors.Join(next(ctx), next(ctx))
		}
		p := serve(t, Config{ServerInterceptors: []Interceptor{twice}}, HandleAnswered(ask, seen.ask))
		wantError(t, errOf(Call[number](ctx, p, ask, num(1))), Internal, "next twice")
		seen.want(t, 1)
	})
}
