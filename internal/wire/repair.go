package wire

import (
	"encoding/binary"
	"math"
)

// The frame types of repair. Those that concern a channel's own block code
// name the channel in their second byte.
const (
	SourceFrame        FrameType = 0x20
	BlockSourceFrame   FrameType = 0x21
	RepairedFrame      FrameType = 0x22
	BlockRepairedFrame FrameType = 0x23
	XORRepairFrame     FrameType = 0x24
	BlockRepairFrame   FrameType = 0x25
	RepairFrame        FrameType = 0x26 // one symbol of the sliding code
	RepairPairFrame    FrameType = 0x27 // two, of consecutive rows
)

const (
	// SlidingWindow names the connection's window where a channel's number
	// would name that channel's.
	SlidingWindow = MaxChannels
	// SymbolBits is how much of a source symbol's id a frame carries.
	SymbolBits = 16
	// SlidingRows is where the rows of the sliding code wrap to zero.
	SlidingRows = 128

	// SourceOverhead is the most that a Source adds to its frames.
	SourceOverhead = 6
	// RepairOverhead is the most that a Repair adds to its symbols.
	RepairOverhead = 8
	// MaxRepairedSize bounds a Repaired frame.
	MaxRepairedSize = 14
)

// OfRepair reports whether t is one of the frame types of repair.
func (t FrameType) OfRepair() bool { return t >= SourceFrame && t <= RepairPairFrame }

// appendSymbolID encodes what every frame of repair starts with.
func appendSymbolID(b []byte, t FrameType, window int, id uint16) []byte {
	if b = append(b, byte(t)); window != SlidingWindow {
		b = append(b, byte(window))
	}
	return binary.BigEndian.AppendUint16(b, id)
}

func (r *Reader) symbolID(t FrameType) (window int, id uint16) {
	window = SlidingWindow
	if t == BlockSourceFrame || t >= BlockRepairedFrame && t <= BlockRepairFrame {
		window = r.channel()
	}
	return window, uint16(r.fixed(2))
}

// A Source wraps the frames of a packet that make one source symbol.
type Source struct {
	Window int
	ID     uint16
	Frames []byte
}

// Append encodes the frame.
func (f Source) Append(b []byte) []byte {
	t := BlockSourceFrame
	if f.Window == SlidingWindow {
		t = SourceFrame
	}
	return appendBlob(appendSymbolID(b, t, f.Window, f.ID), f.Frames)
}

// Source reads a source frame of either type.
func (r *Reader) Source(t FrameType) (f Source) {
	f.Window, f.ID = r.symbolID(t)
	f.Frames = r.blob()
	return f
}

// A Repair carries repair symbols for Count source symbols, from First on.
type Repair struct {
	Type   FrameType // XORRepairFrame, BlockRepairFrame, RepairFrame or RepairPairFrame
	Window int
	First  uint16
	Count  uint8
	Row    uint8
	Data   []byte
	Second []byte // in a pair, the symbol of the next row, as long as Data
}

// AppendHeader encodes the frame up to its symbols, which the caller appends
// and which are length bytes each.
func (f Repair) AppendHeader(b []byte, length int) []byte {
	b = append(appendSymbolID(b, f.Type, f.Window, f.First), f.Count, f.Row)
	return binary.AppendUvarint(b, uint64(length))
}

// Append encodes the frame.
func (f Repair) Append(b []byte) []byte {
	return append(append(f.AppendHeader(b, len(f.Data)), f.Data...), f.Second...)
}

// Repair reads a repair frame of any of the four types.
func (r *Reader) Repair(t FrameType) Repair {
	f := Repair{Type: t}
	f.Window, f.First = r.symbolID(t)
	f.Count, f.Row, f.Data = r.byte(), r.byte(), r.blob()
	if t == RepairPairFrame {
		f.Second = r.bytes(len(f.Data))
	}
	return f
}

// A Repaired reports source symbols that were rebuilt: Newest, and Newest-1-i
// for each bit i set in Earlier.
type Repaired struct {
	Window  int
	Newest  uint16
	Earlier uint64
}

// Append encodes the frame.
func (f Repaired) Append(b []byte) []byte {
	t := BlockRepairedFrame
	if f.Window == SlidingWindow {
		t = RepairedFrame
	}
	return binary.AppendUvarint(appendSymbolID(b, t, f.Window, f.Newest), f.Earlier)
}

// Repaired reads a report of either type.
func (r *Reader) Repaired(t FrameType) (f Repaired) {
	f.Window, f.Newest = r.symbolID(t)
	f.Earlier = r.varint(math.MaxUint64)
	return f
}
