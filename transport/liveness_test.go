package transport_test

import (
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

func TestStoppedReaderBlocksWriter(t *testing.T) {
	simulateSession(t, cleanPath, nil, func(w *world, s session) {
		const chunk = 32 << 10
		data := noise(3 << 20)
		var written atomic.Int64
		writer := background(func() error {
			for at := 0; at < len(data); at += chunk {
				if _, err := s.server.Write(data[at : at+chunk]); err != nil {
					return err
				}
				written.Add(chunk)
			}
			return s.server.CloseWrite()
		})
		other := w.connect(cleanPath, nil)
		pass(2 * idleTimeout)
		if n, held := written.Load(), w.listener.Stats().Memory; n == 0 || n > 1<<20 || held > 1<<20 {
			w.Errorf("%d bytes were written with nobody reading, and the listener holds %d", n, held)
		}
		expectAlive(w, other.client, other.server)

		s.host.SetPath(roughPath) // the news that there is room can be lost too
		expectStream(w, s.client, data)
		noError(w, <-writer)
	})
}

func TestBlackoutWithFullWindowHeals(t *testing.T) {
	for name, dark := range map[string]netsim.Path{
		"both ways": darkPath,
		"data":      {Up: darkPath.Up, Down: cleanPath.Down},
		"acks":      {Up: cleanPath.Up, Down: darkPath.Down},
	} {
		t.Run(name, func(t *testing.T) {
			simulateSession(t, netsim.DSL(0), nil, func(w *world, s session) {
				done := background(func() error { return transfer(s.client, s.server, noise(3<<20)) })
				pass(time.Second)
				s.host.SetPath(dark)
				pass(3 * time.Second)
				if stats := s.client.Stats(); stats.Queued == 0 || stats.InFlight == 0 {
					w.Fatalf("the window was not full: %+v", stats)
				}
				s.host.SetPath(netsim.DSL(0))
				// The whole transfer needs 1.3 s of this link.
				if took := timed(func() { noError(w, <-done) }); took > 3*time.Second {
					w.Errorf("the rest took %v", took)
				}
			})
		})
	}
}

func TestStalledApplicationStaysConnected(t *testing.T) {
	simulate(t, nil, func(w *world) {
		client := must(w.dial(roughPath, nil))(w)
		pass(10 * time.Minute) // with no Accept, either
		expectAlive(w, client, accept(w, w.listener))
	})
}

func TestKeepAlivesAreFew(t *testing.T) {
	simulateSession(t, cleanPath, nil, func(w *world, s session) {
		pass(keepAlive / 2)
		before, _ := s.host.Stats()
		var longest time.Duration
		for range 10 * keepAlive / time.Second {
			pass(time.Second)
			longest = max(longest, s.server.Stats().Silence)
		}
		after, _ := s.host.Stats()
		if sent := after.Packets - before.Packets; sent < 9 || sent > 20 || (longest-keepAlive).Abs() > time.Second {
			w.Errorf("%d packets in ten periods, and the longest silence was %v", sent, longest)
		}
	})
}

func TestSilenceShorterThanIdleTimeoutIsSurvived(t *testing.T) {
	simulateSession(t, cleanPath, nil, func(w *world, s session) {
		const away = 50 * time.Second
		expectAlive(w, s.client, s.server)
		s.host.SetPath(darkPath)
		pass(away)
		if got := s.server.Stats().Silence; (got - away).Abs() > time.Second {
			w.Errorf("Silence = %v, want about %v", got, away)
		}
		s.host.SetPath(cleanPath)
		pass(idleTimeout)
		expectAlive(w, s.client, s.server)
	})
}

func TestKilledPeer(t *testing.T) {
	for want, config := range map[time.Duration]*transport.Config{idleTimeout: nil, 5 * time.Second: {IdleTimeout: 5 * time.Second}} {
		simulate(t, nil, func(w *world) {
			s := w.connect(cleanPath, config) // the lower timeout holds for both
			s.host.SetPath(darkPath)
			writing := background(func() error { return errorOf(s.server.Write(noise(1 << 20))) })
			var errs []error
			took := timed(func() { errs = append(errs, readError(s.server), readError(s.client), <-writing) })
			if (took - want).Abs() > time.Second {
				w.Errorf("the death was noticed after %v, want %v", took, want)
			}
			<-s.server.Context().Done()
			for _, err := range append(errs, context.Cause(s.server.Context())) {
				wantCause(w, err, transport.CauseSilence)
				wantMention(w, err, "stopped responding")
				if errorAs[net.Error](w, err).Timeout() || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
					w.Errorf("%v passes for a timeout or a local close", err)
				}
			}
		})
	}
}

// A routeless socket fails every send while it is down.
type routeless struct {
	net.PacketConn
	down atomic.Bool
}

func (c *routeless) WriteTo(b []byte, to net.Addr) (int, error) {
	if c.down.Load() {
		return 0, &net.OpError{Op: "write", Err: syscall.ENETUNREACH}
	}
	return c.PacketConn.WriteTo(b, to)
}

func TestPassingSocketErrorIsLoss(t *testing.T) {
	simulate(t, nil, func(w *world) {
		pc := &routeless{PacketConn: w.network.NewHost(cleanPath).Socket()}
		outage := func() {
			pc.down.Store(true)
			time.AfterFunc(3*time.Second, func() { pc.down.Store(false) })
		}
		outage()
		client := must(w.dialFrom(pc, nil))(w)
		outage()
		expectAlive(w, client, accept(w, w.listener))
	})
}

func TestFailedSocketEndsEverything(t *testing.T) {
	simulateSession(t, cleanPath, nil, func(w *world, s session) {
		pc := w.network.NewHost(darkPath).Socket()
		dialling := background(func() error { return errorOf(w.dialFrom(pc, nil)) })
		pass(time.Second)
		took := timed(func() {
			noError(w, errors.Join(w.socket.Close(), pc.Close()))
			wantCause(w, readError(s.server), transport.CauseSocket)
			wantError(w, errorOf(w.listener.Accept()), net.ErrClosed)
			wantCause(w, <-dialling, transport.CauseSocket)
		})
		if took != 0 {
			w.Errorf("the failure was noticed after %v", took)
		}
	})
}
