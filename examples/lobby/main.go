// Lobby shows RPC in both directions: a login, chat that the server pushes to a
// group, and a stream of matchmaking progress. It runs a server and three
// players over loopback UDP.
package main

import (
	"cmp"
	"context"
	"errors"
	"log"
	"net"
	"os"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/ticklane/ticklane/examples/lobby/lobbypb"
	"github.com/ticklane/ticklane/rpc"
	"github.com/ticklane/ticklane/transport"
)

// One reliable, ordered channel is all that RPC needs.
var config = &transport.Config{Channels: []transport.ChannelConfig{{Delivery: transport.ReliableOrdered}}}

func main() {
	if err := run(log.New(os.Stdout, "", 0)); err != nil {
		log.Fatal(err)
	}
}

func run(out *log.Logger) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	listener, err := transport.Listen("udp", "127.0.0.1:0", config)
	if err != nil {
		return err
	}
	defer listener.Close()
	go func() {
		if err := serve(ctx, listener); ctx.Err() == nil && !errors.Is(err, net.ErrClosed) {
			out.Print("server: ", err)
		}
	}()

	var players []*player
	for _, name := range []string{"ada", "bo", "cy"} {
		conn, err := transport.DialContext(ctx, "udp", listener.Addr().String(), config)
		if err != nil {
			return err
		}
		defer conn.Close()
		p, err := newPlayer(name, conn)
		if err != nil {
			return err
		}
		players = append(players, p)
	}
	for _, scene := range []func(context.Context, *log.Logger, []*player) error{logIn, chat, findMatch} {
		if err := scene(ctx, out, players); err != nil {
			return err
		}
	}
	return nil
}

func logIn(ctx context.Context, out *log.Logger, players []*player) error {
	for _, p := range players {
		reply, err := p.lobby.Login(ctx, &lobbypb.LoginRequest{Name: p.name})
		if err != nil {
			return err
		}
		out.Printf("%s logs in and sees %q", p.name, reply.GetOthers())
	}
	return nil
}

func chat(ctx context.Context, out *log.Logger, players []*player) error {
	if err := players[0].lobby.Say(ctx, &lobbypb.Line{Text: "anyone for a match?"}); err != nil {
		return err
	}
	for _, p := range players[1:] {
		select {
		case line := <-p.heard:
			out.Printf("%s hears %q from %q", p.name, line.GetText(), line.GetFrom())
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// findMatch has the players join the search one by one, while the first follows it.
func findMatch(ctx context.Context, out *log.Logger, players []*player) error {
	var first *rpc.Receiver[*lobbypb.MatchStatus]
	for _, p := range players {
		search, err := p.lobby.FindMatch(ctx, &emptypb.Empty{})
		if err != nil {
			return err
		}
		first = cmp.Or(first, search)
		status, err := first.Recv()
		if err != nil {
			return err
		}
		out.Printf("%s sees the match at %q, %d missing", players[0].name, status.GetPlayers(), status.GetMissing())
	}
	return nil
}
