package socket

import (
	"slices"
	"testing"
)

func echo(s *Socket) func([]Datagram) {
	return func(batch []Datagram) {
		b := NewBatch()
		defer b.Release()
		for _, d := range batch {
			if b.Next() == nil {
				s.Send(b)
			}
			add(b, d.Path, d.Data)
		}
		s.Send(b)
	}
}

// echoPair returns a function that sends the datagrams to a wildcard socket and
// waits for them to come back.
func echoPair(t testing.TB, o Options, datagrams [][]byte) (roundTrip func()) {
	server, client := open(t, "udp", ":0", o), loopback(t, o)
	run(t, server, echo(server), nil)
	back, count := make(chan struct{}, 1), 0
	run(t, client, func(batch []Datagram) {
		if count += len(batch); count == len(datagrams) {
			count = 0
			back <- struct{}{}
		}
	}, nil)
	path := pathVia("127.0.0.1", server)
	return func() {
		send(client, path, datagrams...)
		<-back
	}
}

func benchmarkEcho(b *testing.B, count, size int) {
	for _, c := range []struct {
		name string
		o    Options
	}{{"path=default", Options{}}, {"path=portable", Options{Portable: true}}} {
		b.Run(c.name, func(b *testing.B) {
			roundTrip := echoPair(b, c.o, payloads(slices.Repeat([]int{size}, count)...))
			b.SetBytes(int64(2 * count * size))
			b.ReportAllocs()
			for b.Loop() {
				roundTrip()
			}
		})
	}
}

func BenchmarkEcho(b *testing.B)      { benchmarkEcho(b, 1, 100) }
func BenchmarkEchoTrain(b *testing.B) { benchmarkEcho(b, 44, 1472) }
