package rpc_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/ticklane/ticklane/examples/lobby/lobbypb"
	"github.com/ticklane/ticklane/rpc"
	"github.com/ticklane/ticklane/transport"
)

type lobby struct {
	lobbypb.UnimplementedLobbyServer
	names []string
}

func (l *lobby) Login(_ context.Context, req *lobbypb.LoginRequest) (*lobbypb.LoginReply, error) {
	reply := &lobbypb.LoginReply{Others: l.names}
	l.names = append(l.names, req.GetName())
	return reply, nil
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// connect returns the two ends of a connection over loopback.
func connect(ctx context.Context) (client, server *transport.Conn) {
	config := &transport.Config{Channels: []transport.ChannelConfig{{Delivery: transport.ReliableOrdered}}}
	listener := must(transport.Listen("udp", "127.0.0.1:0", config))
	defer listener.Close()
	client = must(transport.DialContext(ctx, "udp", listener.Addr().String(), config))
	return client, must(listener.AcceptConn(ctx))
}

func Example() {
	ctx := context.Background()
	clientConn, serverConn := connect(ctx)
	defer serverConn.Close()
	defer clientConn.Close()

	server := rpc.NewNode(nil)
	if err := lobbypb.RegisterLobbyServer(server, &lobby{names: []string{"bo"}}, rpc.OnGoroutine); err != nil {
		panic(err)
	}
	must(server.Attach(serverConn))

	client := lobbypb.NewLobbyClient(must(rpc.NewNode(nil).Attach(clientConn)))
	reply, err := client.Login(ctx, &lobbypb.LoginRequest{Name: "ada"})
	fmt.Println(reply.GetOthers(), err)
	// Output: [bo] <nil>
}

// One loop plays both ends here. Neither blocks, and the lobby has no lock.
func ExampleNode_Poll() {
	ctx := context.Background()
	clientConn, serverConn := connect(ctx)
	defer serverConn.Close()
	defer clientConn.Close()

	server, state := rpc.NewNode(nil), new(lobby)
	if err := lobbypb.RegisterLobbyServer(server, state, rpc.OnPoll); err != nil {
		panic(err)
	}
	must(server.Attach(serverConn))

	client := lobbypb.NewLobbyAsyncClient(must(rpc.NewNode(nil).Attach(clientConn)))
	login := client.Login(ctx, &lobbypb.LoginRequest{Name: "ada"})
	for range time.Tick(time.Second / 60) {
		server.Poll()
		if login.Ready() {
			break
		}
	}
	_, err := login.Result()
	fmt.Println(state.names, err)
	// Output: [ada] <nil>
}

func (*lobby) FindMatch(_ context.Context, _ *emptypb.Empty, statuses *rpc.Sender[*lobbypb.MatchStatus]) error {
	for missing := int32(2); missing >= 0; missing-- {
		if err := statuses.Send(&lobbypb.MatchStatus{Missing: missing}); err != nil {
			return err
		}
	}
	return nil
}

// A client follows a stream from the server to its end.
func ExampleReceiver() {
	ctx := context.Background()
	clientConn, serverConn := connect(ctx)
	defer serverConn.Close()
	defer clientConn.Close()

	server := rpc.NewNode(nil)
	if err := lobbypb.RegisterLobbyServer(server, new(lobby), rpc.OnGoroutine); err != nil {
		panic(err)
	}
	must(server.Attach(serverConn))

	client := lobbypb.NewLobbyClient(must(rpc.NewNode(nil).Attach(clientConn)))
	for status, err := range must(client.FindMatch(ctx, &emptypb.Empty{})).All() {
		fmt.Println("missing", must(status, err).GetMissing())
	}
	// Output:
	// missing 2
	// missing 1
	// missing 0
}

// The server turns down every call from a client that it has not identified.
func ExampleInterceptor() {
	ctx := context.Background()
	clientConn, serverConn := connect(ctx)
	defer serverConn.Close()
	defer clientConn.Close()

	membersOnly := func(ctx context.Context, call *rpc.Invocation, next func(context.Context) error) error {
		if call.Peer.Identity() == "" {
			return rpc.Errorf(rpc.Unauthenticated, "%v is for members", call.Method)
		}
		return next(ctx)
	}
	server := rpc.NewNode(&rpc.Config{ServerInterceptors: []rpc.Interceptor{membersOnly}})
	if err := lobbypb.RegisterLobbyServer(server, new(lobby), rpc.OnGoroutine); err != nil {
		panic(err)
	}
	must(server.Attach(serverConn))

	client := lobbypb.NewLobbyClient(must(rpc.NewNode(nil).Attach(clientConn)))
	_, err := client.Login(ctx, &lobbypb.LoginRequest{Name: "ada"})
	fmt.Println(err)
	// Output: rpc: unauthenticated: "lobby.Lobby.Login is for members"
}
