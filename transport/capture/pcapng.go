package capture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"time"

	"github.com/google/gopacket/layers"
)

// The format is that of draft-ietf-opsawg-pcapng.
const (
	// pcapngMagic is the type of a section's first block, in either byte order.
	pcapngMagic    = "\n\r\r\n"
	byteOrderMagic = 0x1a2b3c4d

	sectionBlock        = 0x0a0d0d0a
	interfaceBlock      = 1
	simplePacketBlock   = 3
	enhancedPacketBlock = 6

	resolutionOption = 9
	timeOffsetOption = 14

	// blockOverhead is a block's type, and its length before and after the body.
	blockOverhead = 12
)

var errDamagedBlock = errors.New("a pcapng block is damaged")

// A pcapngReader reads the format that Wireshark and tshark write by default.
// The one in pcapgo trusts every length, so a hundred damaged bytes can make it
// panic or allocate gigabytes. This one holds only bytes that the file really has.
type pcapngReader struct {
	input      io.Reader
	order      binary.ByteOrder
	interfaces []pcapngInterface
}

type pcapngInterface struct {
	linkType       layers.LinkType
	ticksPerSecond uint64
	offsetSeconds  int64
}

func (r *pcapngReader) next() (record, error) {
	for {
		kind, body, err := r.readBlock()
		if err != nil {
			return record{}, err
		}
		switch kind {
		case sectionBlock:
			r.interfaces = nil
		case interfaceBlock:
			if err := r.addInterface(body); err != nil {
				return record{}, err
			}
		case simplePacketBlock:
			return r.simplePacket(body)
		case enhancedPacketBlock:
			return r.enhancedPacket(body)
		}
	}
}

func (r *pcapngReader) readBlock() (kind uint32, body []byte, err error) {
	start := make([]byte, blockOverhead)
	if _, err := io.ReadFull(r.input, start); err != nil {
		return 0, nil, err
	}
	if string(start[:4]) == pcapngMagic {
		if r.order = binary.LittleEndian; r.order.Uint32(start[8:]) != byteOrderMagic {
			r.order = binary.BigEndian
		}
	}
	kind, length := r.order.Uint32(start), r.order.Uint32(start[4:])
	if length < blockOverhead || length%4 != 0 || kind == sectionBlock && r.order.Uint32(start[8:]) != byteOrderMagic {
		return 0, nil, errDamagedBlock
	}
	rest := bytes.NewBuffer(start[8:])
	if _, err := io.CopyN(rest, r.input, int64(length-blockOverhead)); err == io.EOF {
		return 0, nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, nil, err
	}
	if body = rest.Next(rest.Len() - 4); r.order.Uint32(rest.Bytes()) != length {
		return 0, nil, errDamagedBlock
	}
	return kind, body, nil
}

func (r *pcapngReader) addInterface(body []byte) error {
	const optionsAt = 8
	if len(body) < optionsAt {
		return errDamagedBlock
	}
	added := pcapngInterface{linkType: layers.LinkType(r.order.Uint16(body)), ticksPerSecond: 1e6}
	for options := body[optionsAt:]; len(options) > 0; {
		code, length := r.order.Uint16(options), int(r.order.Uint16(options[2:]))
		end := 4 + (length+3)&^3
		if end > len(options) {
			return errDamagedBlock
		}
		switch {
		case code == resolutionOption && length == 1:
			added.ticksPerSecond = ticksPerSecond(options[4])
		case code == timeOffsetOption && length == 8:
			added.offsetSeconds = int64(r.order.Uint64(options[4:]))
		}
		options = options[end:]
	}
	if added.ticksPerSecond == 0 {
		return errDamagedBlock
	}
	r.interfaces = append(r.interfaces, added)
	return nil
}

// ticksPerSecond decodes a power of ten or, with the top bit set, of two. It
// returns zero for one that overflows.
func ticksPerSecond(resolution byte) uint64 {
	if resolution&0x80 != 0 {
		return 1 << (resolution & 0x7f)
	}
	ticks := uint64(1)
	for range resolution {
		var overflow uint64
		if overflow, ticks = bits.Mul64(ticks, 10); overflow != 0 {
			return 0
		}
	}
	return ticks
}

// simplePacket reads a block that has no time, and is from the first interface.
func (r *pcapngReader) simplePacket(body []byte) (record, error) {
	if len(body) < 4 || len(r.interfaces) == 0 {
		return record{}, errDamagedBlock
	}
	data := body[4:]
	return record{linkType: r.interfaces[0].linkType, data: data[:min(uint32(len(data)), r.order.Uint32(body))]}, nil
}

func (r *pcapngReader) enhancedPacket(body []byte) (record, error) {
	const dataAt = 20
	if len(body) < dataAt {
		return record{}, errDamagedBlock
	}
	index, length := r.order.Uint32(body), r.order.Uint32(body[12:])
	if index >= uint32(len(r.interfaces)) || length > uint32(len(body)-dataAt) {
		return record{}, errDamagedBlock
	}
	from := r.interfaces[index]
	ticks := uint64(r.order.Uint32(body[4:]))<<32 | uint64(r.order.Uint32(body[8:]))
	return record{time: from.time(ticks), linkType: from.linkType, data: body[dataAt:][:length]}, nil
}

func (i pcapngInterface) time(ticks uint64) time.Time {
	high, low := bits.Mul64(ticks%i.ticksPerSecond, uint64(time.Second))
	nanoseconds, _ := bits.Div64(high, low, i.ticksPerSecond)
	return time.Unix(int64(ticks/i.ticksPerSecond)+i.offsetSeconds, int64(nanoseconds)).UTC()
}
