package capture_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"regexp"

	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/capture"
	"github.com/ticklane/ticklane/transport/netsim"
)

// A client records its socket and its keys, and then reads back what it sent.
// With files for the two buffers, ticklane-dump prints the whole exchange.
func Example() {
	listener, err := transport.Listen("udp", "127.0.0.1:0", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()

	var pcap, keyLog bytes.Buffer
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	recorder, err := capture.Record(socket, &pcap)
	if err != nil {
		log.Panic(err)
	}
	conn, err := transport.DialPacketConn(context.Background(), recorder, listener.Addr(), &transport.Config{KeyLog: &keyLog})
	if err != nil {
		log.Panic(err)
	}
	fmt.Fprint(conn, "hello")
	conn.Close()

	keys, err := capture.ReadKeyLog(&keyLog)
	if err != nil {
		log.Panic(err)
	}
	reader := capture.NewReader(&pcap)
	for {
		datagram, err := reader.Next()
		if err == io.EOF {
			return
		} else if err != nil {
			log.Panic(err)
		}
		var packet capture.Packet
		if packet.DecodeFromBytes(datagram.Payload, nil) != nil || keys.Decrypt(&packet) != nil {
			continue
		}
		for _, frame := range packet.Frames {
			if frame.Name == "stream" {
				fmt.Printf("%q at offset %d\n", frame.Data, frame.Offset)
				return
			}
		}
	}
	// Output: "hello" at offset 0
}

// Dump tells the story of a capture. This picks the close out of it.
func ExampleDump() {
	clientSocket, serverSocket := netsim.Pair(netsim.Path{}, 1)
	listener, err := transport.NewListener(serverSocket, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()

	var pcap, keyLog, timeline bytes.Buffer
	recorder, err := capture.Record(clientSocket, &pcap)
	if err != nil {
		log.Panic(err)
	}
	conn, err := transport.DialPacketConn(context.Background(), recorder, listener.Addr(), &transport.Config{KeyLog: &keyLog})
	if err != nil {
		log.Panic(err)
	}
	if err := errors.Join(conn.CloseWithError(7, "bye"), conn.Close()); err != nil {
		log.Panic(err)
	}

	keys, err := capture.ReadKeyLog(&keyLog)
	if err != nil {
		log.Panic(err)
	}
	if err := capture.Dump(&timeline, &pcap, keys); err != nil {
		log.Panic(err)
	}
	fmt.Println(regexp.MustCompile(`close .*`).FindString(timeline.String()))
	// Output: close cause=application code=7 reason="bye"
}
