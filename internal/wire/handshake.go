package wire

import "encoding/binary"

// EphemeralSize is the length of the public key that opens a Noise message.
const EphemeralSize = 32

// Prologue returns the Noise prologue, which binds the handshake to the
// version and to the client's id.
func Prologue(clientID uint32) []byte {
	return binary.BigEndian.AppendUint32(append([]byte("ticklane"), Version), clientID)
}

func appendKind(b []byte, kind PacketKind, id uint32) []byte {
	return binary.BigEndian.AppendUint32(append(b, byte(kind)), id)
}

// openPacket returns a reader of what follows the kind and the id.
func openPacket(datagram []byte, want PacketKind) (r Reader, id uint32) {
	kind, id := Classify(datagram)
	if kind != want {
		return Reader{failed: true}, 0
	}
	return NewReader(datagram[5:]), id
}

// A Hello is the client's first message.
type Hello struct {
	ClientID uint32
	Version  byte
	Cookie   [16]byte // zero until the server has sent a Retry
	Noise    []byte   // the ephemeral key, then the client's Params
}

// Append encodes the hello, padded so that no reply is larger.
func (h Hello) Append(b []byte) []byte {
	end := len(b) + MinDatagram
	b = append(appendKind(b, HelloPacket, h.ClientID), h.Version)
	b = appendBlob(append(b, h.Cookie[:]...), h.Noise)
	return append(b, make([]byte, max(end-len(b), 0))...)
}

// ParseHello decodes a hello. Of another version, it reads only the id and
// the version, which every version keeps in place.
func ParseHello(datagram []byte) (h Hello, ok bool) {
	r, id := openPacket(datagram, HelloPacket)
	h = Hello{ClientID: id, Version: r.byte()}
	if r.failed || len(datagram) < MinDatagram {
		return h, false
	}
	if h.Version != Version {
		return h, true
	}
	copy(h.Cookie[:], r.bytes(len(h.Cookie)))
	h.Noise = r.blob()
	return h, len(h.Noise) >= EphemeralSize
}

// A Welcome is the server's answer to a Hello.
type Welcome struct {
	ClientID uint32
	Noise    []byte
}

// Append encodes the welcome.
func (w Welcome) Append(b []byte) []byte {
	return append(appendKind(b, WelcomePacket, w.ClientID), w.Noise...)
}

// ParseWelcome decodes a welcome.
func ParseWelcome(datagram []byte) (w Welcome, ok bool) {
	r, id := openPacket(datagram, WelcomePacket)
	return Welcome{ClientID: id, Noise: r.Rest()}, !r.failed
}

// A Retry asks the client to prove its address by repeating its Hello with a cookie.
type Retry struct {
	ClientID uint32
	Cookie   [16]byte
}

// Append encodes the retry.
func (p Retry) Append(b []byte) []byte {
	return append(appendKind(b, RetryPacket, p.ClientID), p.Cookie[:]...)
}

// ParseRetry decodes a retry.
func ParseRetry(datagram []byte) (p Retry, ok bool) {
	r, id := openPacket(datagram, RetryPacket)
	p.ClientID = id
	copy(p.Cookie[:], r.bytes(len(p.Cookie)))
	return p, !r.failed
}

// A Reject turns a Hello down before any key is agreed, so anyone on the path
// can forge it.
type Reject struct {
	ClientID uint32
	Cause    Cause
	Version  byte // the server's
}

// Append encodes the reject.
func (p Reject) Append(b []byte) []byte {
	return append(appendKind(b, RejectPacket, p.ClientID), byte(p.Cause), p.Version)
}

// ParseReject decodes a reject.
func ParseReject(datagram []byte) (p Reject, ok bool) {
	r, id := openPacket(datagram, RejectPacket)
	return Reject{ClientID: id, Cause: Cause(r.byte()), Version: r.byte()}, !r.failed
}

// A Reset tells a client that the server no longer knows its connection. It
// is smaller than any data packet, so resets neither amplify nor loop.
type Reset struct {
	ServerID uint32
	Number   uint16 // the low bits of the number of the packet that drew it
	Proof    [16]byte
}

// Append encodes the reset.
func (p Reset) Append(b []byte) []byte {
	b = binary.BigEndian.AppendUint16(appendKind(b, ResetPacket, p.ServerID), p.Number)
	return append(b, p.Proof[:]...)
}

// ParseReset decodes a reset.
func ParseReset(datagram []byte) (p Reset, ok bool) {
	r, id := openPacket(datagram, ResetPacket)
	p = Reset{ServerID: id, Number: uint16(r.fixed(2))}
	copy(p.Proof[:], r.bytes(len(p.Proof)))
	return p, !r.failed
}
