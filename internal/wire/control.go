package wire

import (
	"encoding/binary"
	"math"
)

const (
	// MaxReasonSize keeps a Close well inside one packet.
	MaxReasonSize = 256
	// MaxClockSize bounds the payload of a clock frame.
	MaxClockSize = 40
)

// A Cause says why a connection ended, or never began.
type Cause byte

// The causes. A peer may send others, which count as failures.
const (
	CauseClean        Cause = iota // everything sent was delivered
	CauseApplication               // with the application's code and reason
	CauseAbandoned                 // closed with data undelivered
	CauseProtocol                  // the peer broke a rule
	CauseLimit                     // the peer passed a limit
	CauseMemory                    // the listener ran out of its budget
	CauseSilence                   // the idle timeout
	CauseRefused                   // by admission, with no code
	CauseServerFull                // too many connections
	CauseNotAccepting              // the listener is closed
	CauseOverload                  // the congestion controller gave up
	CauseReset                     // the server forgot the connection
	CauseVersion                   // no wire version in common
	CauseWrongKey                  // the server's key is not pinned
	CauseSocket                    // the socket failed or was closed
)

// A Close ends the connection.
type Close struct {
	Cause  Cause
	Code   uint32
	Reason string
}

// Append encodes the frame.
func (f Close) Append(b []byte) []byte {
	b = binary.AppendUvarint(append(b, byte(CloseFrame), byte(f.Cause)), uint64(f.Code))
	return appendBlob(b, []byte(f.Reason))
}

// Close reads a close frame.
func (r *Reader) Close() Close {
	f := Close{Cause: Cause(r.byte()), Code: uint32(r.varint(math.MaxUint32))}
	f.Reason = string(r.bytes(int(r.varint(MaxReasonSize))))
	return f
}

// A PathNonce is sent in a challenge and echoed in a response.
type PathNonce [8]byte

// Append encodes a ChallengeFrame or a ResponseFrame.
func (n PathNonce) Append(b []byte, t FrameType) []byte { return append(append(b, byte(t)), n[:]...) }

// PathNonce reads a challenge or response frame.
func (r *Reader) PathNonce() (n PathNonce) {
	copy(n[:], r.bytes(len(n)))
	return n
}

// Clock reads a clock frame and returns its payload.
func (r *Reader) Clock() []byte { return r.bytes(int(r.varint(MaxClockSize))) }
