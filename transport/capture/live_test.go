package capture_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/capture"
	"github.com/ticklane/ticklane/transport/netsim"
)

// recordLossyTicks returns the recording of a client that ticks through loss, and both ends' counters.
func recordLossyTicks(t *testing.T) (pcap, keyLog *bytes.Buffer, client, server transport.Stats) {
	pcap, keyLog = new(bytes.Buffer), new(bytes.Buffer)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	clientSocket, serverSocket := netsim.Pair(netsim.Lossy(100*time.Millisecond, 0.1), 1)
	recorder, err := capture.Record(clientSocket, pcap)
	check(err)
	channels := []transport.ChannelConfig{{}}
	listener, err := transport.NewListener(serverSocket, &transport.Config{Channels: channels, KeyLog: keyLog})
	check(err)
	defer listener.Close()
	conn, err := transport.DialPacketConn(t.Context(), recorder, listener.Addr(), &transport.Config{Channels: channels})
	check(err)
	accepted, err := listener.AcceptConn(t.Context())
	check(err)
	defer accepted.Close()

	for range 300 {
		check(conn.Channel(0).Send(make([]byte, 100)))
		time.Sleep(time.Second / 60)
	}
	time.Sleep(2 * time.Second)
	check(conn.Shutdown(t.Context()))
	time.Sleep(2 * time.Second)
	return pcap, keyLog, conn.Stats(), accepted.Stats()
}

func TestDumpAgreesWithTheConnectionsOwnCounters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pcap, keyLog, client, server := recordLossyTicks(t)
		var out strings.Builder
		if err := capture.Dump(&out, pcap, readKeys(t, keyLog.String())); err != nil {
			t.Fatal(err)
		}
		_, totals, _ := strings.Cut(out.String(), "other datagrams\n")
		fromClient, _, _ := strings.Cut(totals, "\n")
		if client.PacketsLost == 0 {
			t.Error("nothing was lost")
		}
		for _, want := range []string{
			fmt.Sprintf(": %d packets, %d bytes,", client.PacketsSent, client.BytesSent),
			fmt.Sprintf(" %d retransmissions,", client.BytesRetransmitted/100),
			fmt.Sprintf(" %d repaired", server.PacketsRepaired),
		} {
			if !strings.Contains(fromClient, want) {
				t.Errorf("the totals are %q, and the counters say %q", fromClient, want)
			}
		}
	})
}
