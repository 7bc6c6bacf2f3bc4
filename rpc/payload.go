package rpc

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"google.golang.org/protobuf/proto"
)

// A payload is an encoded message. Compressed, it is the message's size
// followed by a DEFLATE stream, so limits are checked before any inflating.
type payload struct {
	data       []byte
	compressed bool
}

// A compressor is hundreds of KiB of tables, too much to make for each message.
var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only for a bad level
	return w
}}

var errInflatedSize = errors.New("compressed data does not match its stated size")

// encode compresses m if it is longer than compressAbove and shrinks.
func encode(m proto.Message, compressAbove int) (payload, error) {
	data, err := proto.Marshal(m)
	if err != nil || compressAbove <= 0 || len(data) <= compressAbove {
		return payload{data: data}, err
	}
	packed := bytes.NewBuffer(binary.AppendUvarint(nil, uint64(len(data))))
	w := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	w.Reset(packed)
	_, err = w.Write(data)
	if err = errors.Join(err, w.Close()); err != nil || packed.Len() >= len(data) {
		return payload{data: data}, err
	}
	return payload{data: packed.Bytes(), compressed: true}, nil
}

// size returns what the payload counts for against limits: the larger of its
// lengths on the wire and once inflated.
func (p payload) size() int {
	if !p.compressed {
		return len(p.data)
	}
	stated, _, _ := cutUvarint(p.data)
	return max(len(p.data), int(min(stated, maxLimit+1)))
}

// cost returns what the payload counts for in a queue.
func (p payload) cost() int { return p.size() + messageOverhead }

// clone detaches the payload from the receive buffer.
func (p payload) clone() payload {
	p.data = bytes.Clone(p.data)
	return p
}

// decode fills m. The payload's size must have been checked.
func (p payload) decode(m proto.Message) error {
	if !p.compressed {
		return proto.Unmarshal(p.data, m)
	}
	stated, packed, ok := cutUvarint(p.data)
	if !ok {
		return errInflatedSize
	}
	data, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), int64(stated)+1))
	if err != nil {
		return fmt.Errorf("decompressing: %w", err)
	}
	if uint64(len(data)) != stated {
		return errInflatedSize
	}
	return proto.Unmarshal(data, m)
}

// newMessage returns an empty message of the generated type M.
func newMessage[M proto.Message]() M {
	var none M
	return none.ProtoReflect().Type().New().Interface().(M)
}
