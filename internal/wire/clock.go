package wire

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"
)

// A Stamp is the payload of a clock frame: a client's request for the time, or
// the server's reply. Times are cut to whole microseconds on the wire.
type Stamp struct {
	Reply    bool
	Starting bool   // a request wants the epoch; a reply has it
	Sent     uint32 // the client's clock in microseconds, wrapping; a reply echoes it

	// The rest belongs to a reply.
	Received time.Duration // when the request arrived, since the epoch
	Held     time.Duration // how long after that the reply left
	Lead     time.Duration // in whole milliseconds; zero for no advice
	Epoch    int64         // in Unix nanoseconds
}

const (
	stampReply    = 0x01
	stampStarting = 0x02

	// maxStampReceived is 71 years in microseconds, well inside a Duration.
	maxStampReceived = 1<<51 - 1
	// A reply held for longer says this, which makes it look slow on the way
	// back, and so harmless.
	maxStampHeld = 1<<24 - 1
)

// Append appends the payload alone, without a frame's type and length.
func (s Stamp) Append(b []byte) []byte {
	var flags byte
	if s.Reply {
		flags |= stampReply
	}
	if s.Starting {
		flags |= stampStarting
	}
	b = binary.BigEndian.AppendUint32(append(b, flags), s.Sent)
	if !s.Reply {
		return b
	}
	b = binary.AppendUvarint(b, uint64(s.Received.Microseconds()))
	b = binary.AppendUvarint(b, uint64(min(s.Held.Microseconds(), maxStampHeld)))
	b = binary.AppendUvarint(b, uint64(min(s.Lead.Milliseconds(), math.MaxUint16)))
	if s.Starting {
		b = binary.BigEndian.AppendUint64(b, uint64(s.Epoch))
	}
	return b
}

// ParseStamp decodes the payload of a clock frame.
func ParseStamp(payload []byte) (Stamp, error) {
	r := NewReader(payload)
	flags := r.byte()
	s := Stamp{Reply: flags&stampReply != 0, Starting: flags&stampStarting != 0, Sent: r.fixed(4)}
	if s.Reply {
		s.Received = time.Duration(r.varint(maxStampReceived)) * time.Microsecond
		s.Held = time.Duration(r.varint(maxStampHeld)) * time.Microsecond
		s.Lead = time.Duration(r.varint(math.MaxUint16)) * time.Millisecond
		if s.Starting {
			s.Epoch = int64(r.fixed(4))<<32 | int64(r.fixed(4))
		}
	}
	if r.Failed() || r.More() || flags&^(stampReply|stampStarting) != 0 {
		return Stamp{}, fmt.Errorf("malformed clock frame [%x]", payload)
	}
	return s, nil
}

// String describes the stamp for a dump.
func (s Stamp) String() string {
	if !s.Reply {
		return fmt.Sprintf("request sent=%d starting=%t", s.Sent, s.Starting)
	}
	text := fmt.Sprintf("reply sent=%d received=%v held=%v lead=%v", s.Sent, s.Received, s.Held, s.Lead)
	if s.Starting {
		text += " epoch=" + time.Unix(0, s.Epoch).UTC().Format(time.RFC3339Nano)
	}
	return text
}
