package transport_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

// connectOverLoopback returns both ends of a connection with the given channels.
func connectOverLoopback(channels ...transport.ChannelConfig) (client, server *transport.Conn) {
	config := &transport.Config{Channels: channels}
	listener, err := transport.Listen("udp", "127.0.0.1:0", config)
	check(err)
	defer listener.Close() // which leaves accepted connections running
	client, err = transport.Dial("udp", listener.Addr().String(), config)
	check(err)
	server, err = listener.AcceptConn(context.Background())
	check(err)
	return client, server
}

// Messages keep their boundaries, and one buffer serves for all of them.
func ExampleChannel() {
	const chat = 0
	client, server := connectOverLoopback(transport.ChannelConfig{Delivery: transport.ReliableOrdered})
	defer server.Close()
	check(client.Channel(chat).Send([]byte("good luck")))
	check(client.Channel(chat).Send([]byte("have fun")))
	check(client.Close())

	var msg []byte
	for {
		var err error
		if msg, err = server.Channel(chat).Receive(context.Background(), msg[:0]); err != nil {
			fmt.Println(err)
			return
		}
		fmt.Printf("%s\n", msg)
	}
	// Output:
	// good luck
	// have fun
	// EOF
}

// A receipt tells a server which snapshot it can compress the next against.
func ExampleChannel_SendWithReceipt() {
	const snapshots, tick = 0, 41
	client, server := connectOverLoopback(transport.ChannelConfig{Delivery: transport.Latest})
	defer server.Close()
	defer client.Close()

	check(server.Channel(snapshots).SendWithReceipt([]byte("the world"), tick))
	receipt, err := server.Channel(snapshots).NextReceipt(context.Background())
	check(err)
	fmt.Printf("%+v\n", receipt)
	// Output: {Tag:41 Delivered:true}
}

// A kicked player gets what was sent before, and then the reason.
func ExampleConn_CloseWithError() {
	client, server := connectOverLoopback()
	defer server.Close()
	defer client.Close()
	_, err := io.WriteString(server, "last warning")
	check(err)
	check(server.CloseWithError(403, "team killing"))

	text, err := io.ReadAll(client)
	if kick, ok := errors.AsType[*transport.CloseError](err); ok {
		fmt.Printf("%s, then %d %q\n", text, kick.Code, kick.Reason)
	}
	// Output: last warning, then 403 "team killing"
}

// The server names a tick, and the client knows when it begins.
func ExampleConn_Clock() {
	const interval, kickOff = time.Second / 50, 500
	client, server := connectOverLoopback()
	defer server.Close()
	defer client.Close()

	check(client.Clock().Wait(context.Background()))
	begins := server.Clock().TickTime(kickOff, interval)
	fmt.Println("the client calls it tick", client.Clock().Tick(begins, interval))
	// Output: the client calls it tick 500
}

// Package net/http runs over Ticklane unchanged.
func ExampleDialer() {
	listener, err := transport.Listen("udp", "127.0.0.1:0", nil)
	check(err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "the scores of ", r.URL.Path)
	})}
	go func() { _ = server.Serve(listener) }() // it fails once the server is closed
	defer server.Close()

	client := &http.Client{Transport: &http.Transport{DialContext: new(transport.Dialer).DialContext}}
	defer client.CloseIdleConnections()
	response, err := client.Get("http://" + listener.Addr().String() + "/today")
	check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(err)
	fmt.Printf("%s\n", body)
	// Output: the scores of /today
}

// Any net.PacketConn can carry a connection. These two lose a tenth of their packets.
func ExampleDialPacketConn() {
	clientSocket, serverSocket := netsim.Pair(netsim.Lossy(10*time.Millisecond, 0.1), 1)
	listener, err := transport.NewListener(serverSocket, nil)
	check(err)
	defer listener.Close()
	client, err := transport.DialPacketConn(context.Background(), clientSocket, listener.Addr(), nil)
	check(err)
	server, err := listener.Accept()
	check(err)
	defer server.Close()

	_, err = client.Write(make([]byte, 50_000))
	check(err)
	check(client.Close())
	fmt.Println(io.Copy(io.Discard, server))
	// Output: 50000 <nil>
}

// A player hosts a match and stays connected to a lobby, all on one port.
func ExampleEndpoint() {
	ctx := context.Background()
	lobby, err := transport.Listen("udp", "127.0.0.1:0", nil)
	check(err)
	defer lobby.Close()

	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(err)
	host := transport.NewEndpoint(socket, nil)
	defer host.Close()
	match, err := host.Listen(nil)
	check(err)
	defer match.Close()
	toLobby, err := host.Dial(ctx, lobby.Addr(), nil)
	check(err)
	defer toLobby.Close()

	// The lobby sends a guest to the address that it sees the host at.
	hostInLobby, err := lobby.AcceptConn(ctx)
	check(err)
	defer hostInLobby.Close()
	guest, err := transport.Dial("udp", hostInLobby.RemoteAddr().String(), nil)
	check(err)
	defer guest.Close()
	fmt.Println("the guest reached the match:", guest.ServerKey() == match.PublicKey())
	// Output: the guest reached the match: true
}
