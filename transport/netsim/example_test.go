package netsim_test

import (
	"fmt"
	"log"
	"net"
	"time"

	"github.com/ticklane/ticklane/transport/netsim"
)

// A burst meets a bottleneck with a short queue, in a simulation's own time.
func ExamplePipe() {
	pipe := netsim.NewPipe(netsim.Link{
		Rate:  10 * netsim.Mbps,
		Queue: 2 * time.Millisecond,
		Delay: 25 * time.Millisecond,
	}, 1)
	for range 5 {
		pipe.Send(0, make([]byte, 1250-netsim.HeaderSize))
	}
	for now, ok := pipe.Next(); ok; now, ok = pipe.Next() {
		datagram, _ := pipe.Receive(now)
		fmt.Println(len(datagram), "bytes at", now)
	}
	fmt.Println(pipe.Stats().Overflowed, "overflowed")
	// Output:
	// 1222 bytes at 26ms
	// 1222 bytes at 27ms
	// 1222 bytes at 28ms
	// 2 overflowed
}

// A player behind a NAT reaches a server. Inside synctest.Test, the same code
// takes no real time.
func ExampleNetwork() {
	network := netsim.NewNetwork(1)
	server, err := network.NewHost(netsim.Path{}).Listen(7777)
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	player := network.NewNATHost(netsim.Lossy(20*time.Millisecond, 0)).Socket()
	defer player.Close()

	_, _ = player.WriteTo([]byte("hello"), server.LocalAddr())
	buf := make([]byte, 1500)
	n, from, _ := server.ReadFrom(buf)
	fmt.Printf("%s from %v, who thinks it is %v\n", buf[:n], from, player.LocalAddr())
	// Output: hello from 10.0.0.2:49153, who thinks it is 192.168.0.2:49152
}

// Any UDP client gets an impaired path by dialling the relay for the server.
func ExampleRelay() {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	path := netsim.Symmetric(netsim.Link{Delay: 10 * time.Millisecond, Duplicate: 1})
	relay, err := netsim.NewRelay(server.LocalAddr().String(), path, 1)
	if err != nil {
		log.Panic(err)
	}
	defer relay.Close()
	client, err := net.Dial("udp", relay.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	_, _ = client.Write([]byte("hello"))
	buf := make([]byte, 1500)
	for range 2 {
		n, _, _ := server.ReadFrom(buf)
		fmt.Printf("%s\n", buf[:n])
	}
	// Output:
	// hello
	// hello
}
