package rpc

import "encoding/binary"

// A frameKind says what a frame means. docs/protocol-rpc.md is the reference.
type frameKind uint8

const (
	frameHello          frameKind = iota // version; limits and method table
	frameOneWay                          // method index; request
	frameCall                            // method index, call id, timeout; request
	frameEnd                             // call id, code; response or error message
	frameCancel                          // call id
	frameCallCredit                      // calls, bytes
	frameRequest                         // call id; a stream's request
	frameResponse                        // call id; a stream's response
	frameCloseSend                       // call id
	frameRequestCredit                   // call id, bytes
	frameResponseCredit                  // call id, bytes
)

// fields returns how many integers lead the body of a frame. Unknown kinds have
// none, and are skipped.
func (k frameKind) fields() int {
	switch k {
	case frameHello, frameOneWay, frameCancel, frameRequest, frameResponse, frameCloseSend:
		return 1
	case frameEnd, frameCallCredit, frameRequestCredit, frameResponseCredit:
		return 2
	case frameCall:
		return 3
	}
	return 0
}

// A frame's header is one integer: body length, compression flag and kind.
const (
	kindMask       = 0x0f
	compressedFlag = 0x10
	lengthShift    = 5

	// maxFrameOverhead covers a header and three fields.
	maxFrameOverhead = 32
)

// A frame is the unit of the protocol. A channel message holds whole frames.
type frame struct {
	kind    frameKind
	fields  [3]uint64
	payload payload
}

func newFrame(kind frameKind, body payload, fields ...uint64) frame {
	f := frame{kind: kind, payload: body}
	copy(f.fields[:], fields)
	return f
}

func (f frame) append(b []byte) []byte {
	fields := make([]byte, 0, maxFrameOverhead)
	for _, field := range f.fields[:f.kind.fields()] {
		fields = binary.AppendUvarint(fields, field)
	}
	header := uint64(len(fields)+len(f.payload.data))<<lengthShift | uint64(f.kind)
	if f.payload.compressed {
		header |= compressedFlag
	}
	b = binary.AppendUvarint(b, header)
	b = append(b, fields...)
	return append(b, f.payload.data...)
}

// parseFrame splits the first frame from b. Its payload aliases b.
func parseFrame(b []byte) (f frame, rest []byte, err error) {
	header, b, ok := cutUvarint(b)
	length := header >> lengthShift
	if !ok || length > uint64(len(b)) {
		return frame{}, nil, errMalformed
	}
	body, rest := b[:length], b[length:]
	f.kind = frameKind(header & kindMask)
	for i := range f.kind.fields() {
		if f.fields[i], body, ok = cutUvarint(body); !ok {
			return frame{}, nil, errMalformed
		}
	}
	f.payload = payload{data: body, compressed: header&compressedFlag != 0}
	return f, rest, nil
}

func cutUvarint(b []byte) (v uint64, rest []byte, ok bool) {
	v, n := binary.Uvarint(b)
	if n <= 0 {
		return 0, nil, false
	}
	return v, b[n:], true
}
