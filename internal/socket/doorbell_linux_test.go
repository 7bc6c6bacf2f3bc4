package socket

import (
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// forceCrowd fixes the verdict for the length of any test.
func forceCrowd(s *Socket, present bool) {
	s.fast.doorbell.crowd = crowd{since: time.Now().Add(time.Hour), verdict: present}
}

func TestDoorbellIgnoresTheSocketWhileACrowdSends(t *testing.T) {
	server := loopback(t, Options{Coalesce: time.Hour})
	send(loopback(t, Options{}), pathTo(server), payloads(10)...)
	for _, present := range []bool{false, true, false} {
		forceCrowd(server, present)
		d := server.fast.doorbell
		_ = d.raw.Control(func(epoll uintptr) {
			server.control(func(socket uintptr) { d.set(epoll, socket) })
			wait := int(hang.Milliseconds())
			if present {
				wait = 0
			}
			n, err := unix.EpollWait(int(epoll), make([]unix.EpollEvent, 2), wait)
			if err != nil || (n == 0) != present {
				t.Errorf("with a crowd %v: %d events, error %v", present, n, err)
			}
		})
	}
}

func TestCrowdIsReadByTheTimer(t *testing.T) {
	s, client := loopback(t, Options{Coalesce: 100 * time.Microsecond}), loopback(t, Options{})
	forceCrowd(s, true)
	server := serve(t, s)
	for _, data := range payloads(1, 2, 3, 4, 5) {
		send(client, pathTo(s), data)
		server.expect(t, data)
	}
}

func TestDoorbellLeavesNoDescriptor(t *testing.T) {
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(entries)
	}
	loopback(t, Options{}) // Go's poller makes its own at first use
	before := descriptors()
	s := loopback(t, Options{Coalesce: time.Millisecond})
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if after := descriptors(); after != before {
		t.Errorf("%d descriptors, from %d", after, before)
	}
	again, err := net.ListenPacket("udp4", s.LocalAddr().String())
	if err != nil {
		t.Fatalf("the port is not free: %v", err)
	}
	again.Close()
}
