package transport

import (
	"errors"
	"time"

	"github.com/ticklane/ticklane/clock"
	"github.com/ticklane/ticklane/internal/engine"
	"github.com/ticklane/ticklane/internal/wire"
)

var (
	errNoClock   = errors.New("ticklane: the server does not offer a clock")
	errStampRole = errors.New("clock frame that only the other end may send")
)

// Clock returns the listener's timeline, which all its clients share.
func (l *Listener) Clock() *clock.Clock { return l.clock }

// Clock returns the listener's timeline. On a client, the first call starts
// the synchronisation, and [clock.Clock.Wait] waits for it.
func (c *Conn) Clock() *clock.Clock {
	c.mu.Lock()
	if c.timekeeper != nil {
		defer c.mu.Unlock()
		return c.timekeeper.Clock()
	}
	keeper := c.newTimekeeper()
	switch {
	case !c.engine.Can(wire.CanClock):
		keeper.Stop(errNoClock)
	case c.engine.End() != nil:
		keeper.Stop(readError(c.engine.End()))
	default:
		c.engine.SetTimekeeper(keeper)
	}
	c.now = max(c.now, c.endpoint.now())
	c.flush()
	return keeper.Clock()
}

// A timekeeper joins one end of package clock to the engine's clock frames.
type timekeeper interface {
	engine.Timekeeper
	Clock() *clock.Clock
	Stop(cause error)
}

func (c *Conn) newTimekeeper() timekeeper {
	if c.listener == nil {
		c.timekeeper = clockClient{clock.NewClient(c.endpoint.origin, nil)}
	} else {
		c.timekeeper = clockServer{clock.NewServer(c.endpoint.origin)}
	}
	return c.timekeeper
}

type clockClient struct{ *clock.Client }

func (k clockClient) StampDue() time.Duration { return k.Due() }

func (k clockClient) AppendStamp(b []byte, now time.Duration) []byte {
	r, ok := k.Request(now)
	if !ok {
		return b
	}
	return wire.Stamp{Starting: r.Starting, Sent: uint32(r.Sent.Microseconds())}.Append(b)
}

func (k clockClient) ReceiveStamp(payload []byte, now time.Duration) error {
	s, err := wire.ParseStamp(payload)
	if err != nil {
		return err
	}
	if !s.Reply {
		return errStampRole
	}
	age := time.Duration(uint32(now.Microseconds())-s.Sent) * time.Microsecond
	return k.Receive(clock.Reply{
		Sent: now.Truncate(time.Microsecond) - age, Received: s.Received, Answered: s.Received + s.Held, Epoch: s.Epoch, Lead: s.Lead,
	}, now)
}

type clockServer struct{ *clock.Server }

// Stop has nothing to do: a server's clock is always synchronised.
func (clockServer) Stop(error) {}

func (k clockServer) StampDue() time.Duration { return k.Due() }

func (k clockServer) AppendStamp(b []byte, now time.Duration) []byte {
	r, ok := k.Reply(now)
	if !ok {
		return b
	}
	return wire.Stamp{
		Reply: true, Starting: r.Epoch != 0, Sent: uint32(r.Sent.Microseconds()),
		Received: r.Received, Held: r.Answered - r.Received, Lead: r.Lead, Epoch: r.Epoch,
	}.Append(b)
}

func (k clockServer) ReceiveStamp(payload []byte, now time.Duration) error {
	s, err := wire.ParseStamp(payload)
	if err != nil {
		return err
	}
	if s.Reply {
		return errStampRole
	}
	k.Receive(clock.Request{Sent: time.Duration(s.Sent) * time.Microsecond, Starting: s.Starting}, now)
	return nil
}
