package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ticklane/ticklane/rpc/internal/rpctest"
	"github.com/ticklane/ticklane/transport/netsim"
)

func TestHandlerKnowsItsPeerAndCallsBack(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		var callers record[*Peer]
		server := newNode(t, Config{}, OnGoroutine, HandleAnswered(ask, func(ctx context.Context, n number) (number, error) {
			callers.add(PeerFrom(ctx))
			return Call[number](ctx, PeerFrom(ctx), other, n)
		}))
		toServer, toClient := link(t, roughPath, newNode(t, Config{}, OnGoroutine, HandleAnswered(other, echo[number])), server)
		wantEcho(t, toServer)
		callers.want(t, toClient)
		if toClient.Identity() != rpctest.Identity || server.Peer(toClient.Conn()) != toClient || PeerFrom(ctx) != nil {
			t.Errorf("identity %q, Node.Peer %p, PeerFrom %p", toClient.Identity(), server.Peer(toClient.Conn()), PeerFrom(ctx))
		}
	})
}

func TestErrorsCarryCodeAndMessage(t *testing.T) {
	long := "x" + strings.Repeat("é", maxErrorMessage)
	tests := []struct {
		returned error
		want     Error
	}{
		{Errorf(NotFound, "no room %d", 7), Error{Code: NotFound, Message: "no room 7"}},
		{fmt.Errorf("private: %w", &Error{Code: 1000, Message: "banned"}), Error{Code: 1000, Message: "banned"}},
		{io.EOF, Error{Code: Unknown, Message: "EOF"}},
		{&Error{Message: "no code"}, Error{Code: Unknown, Message: `rpc: ok: "no code"`}},
		{Errorf(Aborted, "%s", long), Error{Code: Aborted, Message: long[:maxErrorMessage-1]}},
		{Errorf(Aborted, "\x1b[2J\n"), Error{Code: Aborted, Message: "\x1b[2J\n"}},
	}
	simulate(t, func(t *testing.T, ctx context.Context) {
		p := serve(t, Config{}, HandleAnswered(ask, func(_ context.Context, n number) (number, error) {
			return n, tests[n.GetValue()].returned
		}))
		for i, test := range tests {
			resp, err := Call[number](ctx, p, ask, num(i))
			if got, ok := errors.AsType[*Error](err); !ok || *got != test.want || resp != nil {
				t.Errorf("handler returned %v: caller got %v, %v", test.returned, resp, err)
			} else if strings.ContainsAny(err.Error(), "\x1b\n") {
				t.Errorf("the peer's text is not quoted in %q", err)
			}
		}
	})
}

func TestDeadlineAndCancellationReachTheHandler(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		ended := make(chan error)
		p := serve(t, Config{}, HandleAnswered(ask, func(ctx context.Context, n number) (number, error) {
			ended <- errOf(hang(ctx, n))
			return n, nil
		}))
		settle()
		timed, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		cancelled, cancel := context.WithCancel(ctx)
		time.AfterFunc(2*time.Second, cancel)
		start := time.Now()
		for i, ctx := range []context.Context{timed, cancelled} {
			if _, err := Call[number](ctx, p, ask, num(1)); !errors.Is(err, ctx.Err()) {
				t.Errorf("caller got %v, want %v", err, ctx.Err())
			}
			err := <-ended
			if late := time.Since(start) - time.Duration(i+1)*time.Second; !errors.Is(err, ctx.Err()) || late < 0 || late > roundTrip {
				t.Errorf("handler got %v, %v late; want %v", err, late, ctx.Err())
			}
		}
		wantError(t, errOf(Call[number](cancelled, p, ask, num(1))), Canceled, "")
	})
}

func TestOneCallFailsAlone(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		var log logbook
		method := func(name string) *Method { return &Method{Name: name} }
		panics, exits, text, grows := method("panics"), method("exits"), method("text"), method("grows")
		server := newNode(t, Config{Logger: log.logger(), MaxMessageSize: 1000}, OnGoroutine,
			HandleAnswered(ask, echo[number]),
			HandleAnswered(other, hang[number]),
			HandleAnswered(text, echo[*wrapperspb.StringValue]),
			HandleAnswered(panics, func(context.Context, number) (number, error) { panic("secret") }),
			HandleAnswered(exits, func(context.Context, number) (number, error) { runtime.Goexit(); return nil, nil }),
			HandleAnswered(grows, func(_ context.Context, n number) (blob, error) { return noise(int(n.GetValue())), nil }),
			HandleOneWay(tell, func(context.Context, number) error { return errors.New("unheard") }))
		p, _ := link(t, cleanPath, newNode(t, Config{MaxMessageSize: 2000}, OnGoroutine), server)
		bystander := Start[number](ctx, p, other, num(1))

		for _, test := range []struct {
			method  *Method
			request proto.Message
			code    Code
			text    string
		}{
			{method("absent"), num(1), Unimplemented, "does not offer absent"},
			{method(tell.Name), num(1), FailedPrecondition, "answered here but one-way at the peer"},
			{tell, num(1), FailedPrecondition, "has no answer"},
			{text, wrapperspb.Bytes([]byte{0xff}), InvalidArgument, "decoding the request of text"},
			{text, wrapperspb.String("\xff"), InvalidArgument, "encoding the request of text"},
			{grows, num(100), Internal, "decoding the response of grows"},
			{grows, num(2000), ResourceExhausted, "MaxMessageSize of 2000"},
			{ask, noise(1000), ResourceExhausted, "MaxMessageSize of 1000"},
			{panics, num(1), Internal, `"the handler of panics panicked"`},
			{exits, num(1), Internal, "panicked"},
		} {
			wantError(t, errOf(Call[*wrapperspb.StringValue](ctx, p, test.method, test.request)), test.code, test.text)
			wantEcho(t, p)
		}
		wantError(t, Send(ctx, p, shout, num(1)), Unimplemented, shout.Name)
		wantError(t, Send(ctx, p, &Method{Name: ask.Name, Shape: OneWay}, num(1)), FailedPrecondition, "answered at the peer")
		wantError(t, errOf(OpenStream[number, number](ctx, p, &Method{Name: ask.Name, Shape: TwoWayStream})), FailedPrecondition, "streaming here")
		check(t, Send(ctx, p, tell, num(1)))
		wantEcho(t, p)
		if bystander.Ready() {
			t.Errorf("another call ended: %v", errOf(bystander.Result()))
		}
		log.wantMention(t, "panic=secret")
		log.wantMention(t, "call_test.go")
		log.wantMention(t, "unheard")
	})
}

// A Duration is an Int64Value that has gained a field.
func TestOldClientAndNewerServer(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		p := serve(t, Config{}, HandleAnswered(other, echo[number]),
			HandleAnswered(ask, func(_ context.Context, d *durationpb.Duration) (*durationpb.Duration, error) {
				return &durationpb.Duration{Seconds: d.GetSeconds(), Nanos: 5}, nil
			}))
		for m, want := range map[*Method]bool{ask: true, tell: false, {Name: ask.Name, Shape: OneWay}: false} {
			if got, err := p.Offers(ctx, m); got != want || err != nil {
				t.Errorf("Offers(%v, %v) = %v, %v", m, m.Shape, got, err)
			}
		}
		wantEcho(t, p)
	})
}

func TestCallsBeforeThePeerAttaches(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		var log logbook
		var told, shouted numbers
		near, far := rpctest.Connect(t, cleanPath)
		p := attach(t, newNode(t, Config{Logger: log.logger()}, OnGoroutine), near)
		check(t, TrySend(ctx, p, tell, num(1)))
		check(t, TrySend(ctx, p, shout, num(2)))
		check(t, TrySend(ctx, p, &Method{Name: "absent", Shape: OneWay}, num(3)))
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		pending := Start[number](brief, p, ask, num(4))
		wantError(t, Send(brief, p, tell, num(5)), DeadlineExceeded, "")
		wantError(t, errOf(pending.Result()), DeadlineExceeded, "has it called Attach?")

		attach(t, newNode(t, Config{}, OnGoroutine, HandleOneWay(tell, told.tell), HandleAnswered(ask, told.ask), HandleOneWay(shout, shouted.tell)), far)
		settle()
		told.want(t, 1)
		shouted.want(t, 2)
		log.wantMention(t, "does not offer absent")
	})
}

func TestUnreliableCallsAreLostButNeverRepeated(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		const calls = 300 // of each kind, and more than MaxCalls
		var seen numbers
		p, _ := link(t, roughPath, newNode(t, Config{}, OnGoroutine),
			newNode(t, Config{}, OnGoroutine, HandleOneWay(shout, seen.tell), HandleAnswered(ping, seen.ask)))
		settle()
		var pings []*Pending[number]
		for i := range calls {
			check(t, Send(ctx, p, shout, num(-i-1)))
			pings = append(pings, Start[number](ctx, p, ping, num(i)))
			time.Sleep(10 * time.Millisecond)
		}
		answered := 0
		for i, pending := range pings {
			if got, err := pending.Result(); err != nil {
				wantError(t, err, DeadlineExceeded, "")
			} else if answered++; got.GetValue() != int64(i) {
				t.Errorf("ping %d got %v", i, got)
			}
		}
		ran := slices.Sorted(slices.Values(seen.all()))
		if distinct := len(slices.Compact(ran)); distinct != len(ran) || distinct < calls*3/2 || answered < calls/2 || answered == calls {
			t.Errorf("%d handlers ran for %d calls, and %d of %d pings were answered", len(ran), distinct, answered, calls)
		}
	})
}

func TestCompression(t *testing.T) {
	simulate(t, func(t *testing.T, ctx context.Context) {
		config := Config{CompressAbove: 100, MaxMessageSize: 200_000}
		// Uncompressed, a request alone would take 0.8 s.
		slow := netsim.Symmetric(netsim.Link{Delay: roundTrip / 2, Rate: 1000 * netsim.Kbps})
		p, _ := link(t, slow, newNode(t, config, OnGoroutine), newNode(t, config, OnGoroutine, HandleAnswered(ask, echo[blob])))
		for _, request := range []blob{wrapperspb.Bytes(make([]byte, 100_000)), noise(1000), noise(10)} {
			start := time.Now()
			if got, err := Call[blob](ctx, p, ask, request); !proto.Equal(got, request) || time.Since(start) > 5*roundTrip {
				t.Errorf("%d bytes came back as %d after %v: %v", len(request.GetValue()), len(got.GetValue()), time.Since(start), err)
			}
		}
		wantError(t, errOf(Call[blob](ctx, p, ask, wrapperspb.Bytes(make([]byte, 200_000)))), ResourceExhausted, "MaxMessageSize")
	})
}
