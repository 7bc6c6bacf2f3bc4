package transport_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/ticklane/ticklane/transport"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A program written for TCP changes only its Listen and Dial.
func Example() {
	listener, err := transport.Listen("udp", "127.0.0.1:0", nil)
	check(err)
	defer listener.Close()
	go func() {
		conn, err := listener.Accept()
		check(err)
		defer conn.Close()
		_, err = io.Copy(conn, conn)
		check(err)
	}()

	conn, err := transport.Dial("udp", listener.Addr().String(), nil)
	check(err)
	defer conn.Close()
	_, err = io.WriteString(conn, "hello")
	check(err)
	check(conn.CloseWrite())
	echo, err := io.ReadAll(conn)
	check(err)
	fmt.Printf("%s\n", echo)
	// Output: hello
}

// A client pins the server's key, and presents a token.
func ExampleConfig_admission() {
	listener, err := transport.Listen("udp", "127.0.0.1:0", &transport.Config{
		Admit: func(_ context.Context, a *transport.Applicant) (string, error) {
			if string(a.Token) != "ticket-42" {
				return "", transport.Refuse(401, "unknown ticket")
			}
			return "player 42", nil
		},
	})
	check(err)
	defer listener.Close()

	config := &transport.Config{ServerKeys: []transport.PublicKey{listener.PublicKey()}, Token: []byte("ticket-42")}
	client, err := transport.Dial("udp", listener.Addr().String(), config)
	check(err)
	defer client.Close()
	player, err := listener.AcceptConn(context.Background())
	check(err)
	defer player.Close()
	fmt.Println(player.Identity())
	// Output: player 42
}

// One goroutine serves a room.
func ExampleGroup() {
	const inputs, snapshots = 0, 1
	config := &transport.Config{Channels: []transport.ChannelConfig{
		inputs:    {Delivery: transport.ReliableOrdered},
		snapshots: {Delivery: transport.Latest},
	}}
	ctx := context.Background()
	listener, err := transport.Listen("udp", "127.0.0.1:0", config)
	check(err)
	defer listener.Close()
	go func() {
		client, err := transport.Dial("udp", listener.Addr().String(), config)
		check(err)
		defer client.Close()
		check(client.Channel(inputs).Send([]byte("jump")))
		_, err = client.Channel(snapshots).Receive(ctx, nil)
		check(err)
	}()

	room := transport.NewGroup(inputs, snapshots)
	player, err := listener.AcceptConn(ctx)
	check(err)
	room.Add(player)
	for room.Len() > 0 {
		check(room.Wait(ctx)) // a game waits for its next tick instead
		room.Hold()
		for event := range room.Drain() {
			fmt.Printf("%v %q\n", event.Kind, event.Message)
			if event.Kind == transport.Received {
				check(room.Broadcast(snapshots, []byte("in the air")))
			}
		}
		room.Flush()
	}
	// Output:
	// Joined ""
	// Received "jump"
	// Left ""
}
