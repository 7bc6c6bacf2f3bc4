package socket

import (
	"encoding/binary"
	"net/netip"
	"unsafe"
)

// Control messages (RFC 3542, section 20) have one shape on every system, but
// for the width of their length, which is also their alignment. The parsers in
// x/net and x/sys allocate.
type controlHeader struct {
	length controlLength // of header and data, without padding
	kind   controlKind
}

type controlKind struct{ level, name int32 }

const (
	controlHeaderSize = int(unsafe.Sizeof(controlHeader{}))
	controlAlignment  = int(unsafe.Sizeof(controlLength(0)))

	// An in6_pktinfo is an address and then an interface index.
	packetInfo6Size = 16 + 4
)

// A controlBuffer has room for the control messages of one datagram: ours, and
// a few more that a wrapped socket's former owner may have asked for.
type controlBuffer struct {
	_     [0]controlLength // for alignment
	bytes [160]byte
}

func controlSpace(length int) int {
	return (length + controlAlignment - 1) &^ (controlAlignment - 1)
}

// nextControl splits the first message from b. Its data is nil at the end.
func nextControl(b []byte) (kind controlKind, data, rest []byte) {
	if len(b) < controlHeaderSize {
		return controlKind{}, nil, nil
	}
	header := (*controlHeader)(unsafe.Pointer(&b[0]))
	length := int(header.length)
	if length < controlHeaderSize || length > len(b) {
		return controlKind{}, nil, nil
	}
	return header.kind, b[controlHeaderSize:length], b[min(controlSpace(length), len(b)):]
}

// appendControl adds a message to b, a prefix of a controlBuffer, and returns
// its zeroed data for the caller to fill.
func appendControl(b []byte, kind controlKind, size int) (extended, data []byte) {
	length := controlHeaderSize + size
	message := b[len(b) : len(b)+controlSpace(length)]
	clear(message)
	*(*controlHeader)(unsafe.Pointer(&message[0])) = controlHeader{controlLength(length), kind}
	return b[:len(b)+len(message)], message[controlHeaderSize:length]
}

// parseControl returns the address that a datagram was sent to and, if it is a
// GRO train, the size of its segments. Either is zero if not reported.
func parseControl(b []byte) (local netip.Addr, segmentSize int) {
	for kind, data, rest := nextControl(b); data != nil; kind, data, rest = nextControl(rest) {
		switch {
		case kind == controlKind{levelIPv4, packetInfo4} && len(data) >= packetInfo4Size:
			local = netip.AddrFrom4([4]byte(data[packetInfo4Destination:]))
		case kind == controlKind{levelIPv6, packetInfo6} && len(data) >= packetInfo6Size:
			local = netip.AddrFrom16([16]byte(data)).Unmap()
		case kind == controlKind{levelUDP, receiveOffload} && len(data) >= 4:
			segmentSize = int(binary.NativeEndian.Uint32(data))
		}
	}
	return local, segmentSize
}

// appendSource adds the message that makes source, if valid, a datagram's
// source address. It names no interface: the routing table chooses that.
func appendSource(b []byte, source netip.Addr) []byte {
	var data []byte
	switch {
	case source.Is4():
		b, data = appendControl(b, controlKind{levelIPv4, packetInfo4}, packetInfo4Size)
		*(*[4]byte)(data[packetInfo4Source:]) = source.As4()
	case source.Is6():
		b, data = appendControl(b, controlKind{levelIPv6, packetInfo6}, packetInfo6Size)
		*(*[16]byte)(data) = source.As16()
	}
	return b
}

// IP protocol numbers, which serve as levels everywhere, and Linux's UDP_GRO,
// which no other system sends.
const (
	levelIPv4 = 0
	levelUDP  = 17
	levelIPv6 = 41

	receiveOffload = 104
)
