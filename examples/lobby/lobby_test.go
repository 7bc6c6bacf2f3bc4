package main

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/ticklane/ticklane/examples/lobby/lobbypb"
	"github.com/ticklane/ticklane/rpc"
	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

func Example() {
	main()
	// Output:
	// ada logs in and sees []
	// bo logs in and sees ["ada"]
	// cy logs in and sees ["ada" "bo"]
	// bo hears "anyone for a match?" from "ada"
	// cy hears "anyone for a match?" from "ada"
	// ada sees the match at ["ada"], 2 missing
	// ada sees the match at ["ada" "bo"], 1 missing
	// ada sees the match at ["ada" "bo" "cy"], 0 missing
}

func TestLobbyRulesOnALossyPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, network := t.Context(), netsim.NewNetwork(1)
		want := func(code rpc.Code, err error) {
			t.Helper()
			if rpc.CodeOf(err) != code {
				t.Fatalf("got %v, want %v", err, code)
			}
		}
		listener, err := transport.NewListener(network.NewHost(netsim.Path{}).Socket(), config)
		want(rpc.OK, err)
		defer listener.Close()
		go func() { _ = serve(ctx, listener) }()
		connect := func() *player {
			socket := network.NewHost(netsim.Lossy(100*time.Millisecond, 0.1)).Socket()
			conn, err := transport.DialPacketConn(ctx, socket, listener.Addr(), config)
			want(rpc.OK, err)
			t.Cleanup(func() { _ = conn.Close() })
			p, err := newPlayer("", conn)
			want(rpc.OK, err)
			return p
		}
		login := func(p *player, name string) error {
			_, err := p.lobby.Login(ctx, &lobbypb.LoginRequest{Name: name})
			return err
		}
		search := func(ctx context.Context, p *player) *rpc.Receiver[*lobbypb.MatchStatus] {
			statuses, err := p.lobby.FindMatch(ctx, &emptypb.Empty{})
			want(rpc.OK, err)
			return statuses
		}

		ada, bo := connect(), connect()
		_, err = search(ctx, ada).Recv()
		want(rpc.Unauthenticated, err)
		want(rpc.InvalidArgument, login(ada, ""))
		want(rpc.OK, login(ada, "ada"))
		want(rpc.AlreadyExists, login(bo, "ada"))
		want(rpc.OK, login(bo, "bo"))

		want(rpc.OK, bo.lobby.Say(ctx, &lobbypb.Line{From: "ada", Text: "hi"}))
		if line := <-ada.heard; line.GetFrom() != "bo" {
			t.Errorf("heard %v, want a line from bo", line)
		}

		statuses := search(ctx, ada)
		wantPlayers := func(names ...string) {
			t.Helper()
			if status, err := statuses.Recv(); !slices.Equal(status.GetPlayers(), names) {
				t.Fatalf("got %v, %v; want %q", status, err, names)
			}
		}
		wantPlayers("ada")
		boSearch, giveUp := context.WithCancel(ctx)
		search(boSearch, bo)
		wantPlayers("ada", "bo")
		giveUp()
		wantPlayers("ada")
	})
}
