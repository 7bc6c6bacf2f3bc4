package workload

import (
	"context"
	"io"
	"runtime"
	"time"

	"github.com/ticklane/ticklane/bench/peers/internal/contender"
)

// messageSize is the size of the messages that are echoed.
const messageSize = 100

// An EchoResult is the mean cost of a round trip, both ends included.
type EchoResult struct {
	RoundTrip   time.Duration
	Allocations float64
}

// Echo bounces one small message back and forth. It counts the allocations of
// the whole process, so nothing else may run meanwhile.
func Echo(ctx context.Context, c contender.Contender, timing Timing) (EchoResult, error) {
	r := newRig(ctx)
	defer r.close()
	p, err := r.connectDirectly(c)
	if err != nil {
		return EchoResult{}, err
	}
	r.run(func() error { return echo(p.server, func(int) {}) })

	msg := make([]byte, messageSize)
	bounce := func(d time.Duration) (trips int, elapsed time.Duration, err error) {
		for start := time.Now(); elapsed < d && err == nil; elapsed = time.Since(start) {
			err = roundTrip(p.client, msg)
			trips++
		}
		return trips, elapsed, err
	}
	if _, _, err := bounce(timing.WarmUp); err != nil {
		return EchoResult{}, err
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	trips, elapsed, err := bounce(timing.Measure)
	runtime.ReadMemStats(&after)
	return EchoResult{elapsed / time.Duration(trips), float64(after.Mallocs-before.Mallocs) / float64(trips)}, err
}

func roundTrip(conn io.ReadWriter, msg []byte) error {
	if _, err := conn.Write(msg); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, msg)
	return err
}

// echo sends back what conn sends, and reports the bytes to count.
func echo(conn io.ReadWriter, count func(bytes int)) error {
	buf := make([]byte, 2048)
	for {
		n, err := conn.Read(buf)
		if err != nil {
			return err
		}
		if _, err := conn.Write(buf[:n]); err != nil {
			return err
		}
		count(n)
	}
}
