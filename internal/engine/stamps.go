package engine

import (
	"time"

	"github.com/ticklane/ticklane/internal/wire"
)

// A Timekeeper writes and reads the payloads of clock frames, which are never
// retransmitted or repaired, and elicit no ack.
type Timekeeper interface {
	// AppendStamp is offered every ordinary packet, and appends a payload of
	// up to wire.MaxClockSize bytes, or nothing.
	AppendStamp(b []byte, now time.Duration) []byte
	// ReceiveStamp takes a payload. An error closes the connection.
	ReceiveStamp(payload []byte, now time.Duration) error
	// StampDue returns when a packet must go even with nothing to ride on. It
	// must move on once AppendStamp has been offered one.
	StampDue() time.Duration
}

// SetTimekeeper starts the exchange of clock frames, which needs wire.CanClock.
func (c *Conn) SetTimekeeper(t Timekeeper) { c.clock = t }

func (c *Conn) stampDue() time.Duration {
	if c.clock == nil {
		return Never
	}
	return c.clock.StampDue()
}

func (c *Conn) appendStamp(now time.Duration, p *packet) {
	if c.clock == nil {
		return
	}
	b := c.clock.AppendStamp(append(p.b, byte(wire.ClockFrame), 0), now)
	if size := len(b) - len(p.b) - 2; size > 0 {
		b[len(p.b)+1] = byte(size)
		p.b = b
	}
}

func (c *Conn) receiveStamp(now time.Duration, payload []byte) error {
	if !c.Can(wire.CanClock) {
		return errCapability
	}
	if c.clock == nil {
		if c.NewTimekeeper == nil || c.state != Open {
			return nil
		}
		c.clock = c.NewTimekeeper()
	}
	return c.clock.ReceiveStamp(payload, now)
}
