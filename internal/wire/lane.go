package wire

import (
	"encoding/binary"
	"math"
)

// Limits and sizes of the lanes.
const (
	// MaxChannels is how many channels a frame's type can name.
	MaxChannels = 64
	// StreamLane names the stream in a Credit.
	StreamLane = MaxChannels
	// MaxMessageSize is the largest limit that a receiver can state.
	MaxMessageSize = 16 << 20
	// MaxTokenSize leaves room for a JWT.
	MaxTokenSize = 4 << 10
	// InitialCredit is where every reliable lane's credit starts.
	InitialCredit = 256 << 10
	// MessageCost is the credit that a message takes beyond its size, so that
	// empty messages are not free.
	MessageCost = 64
	// MaxMessageSpan is how far past its oldest incomplete message a reliable
	// channel may run.
	MaxMessageSpan = 1 << 15

	// OffsetBits and NumberBits are how much of a stream offset and of a
	// message number a frame carries. Neither can advance by half its range
	// within the packets of one replay window.
	OffsetBits = 32
	NumberBits = 23

	// StreamOverhead is the most that a Stream frame adds to its data.
	StreamOverhead = 7
	// MessageOverhead is the most that a frame adds to a whole message.
	MessageOverhead = 6
	// MaxLaneControlSize bounds a Credit, Skip, Receipt or Progress frame.
	MaxLaneControlSize = 15

	numberMask  = 1<<NumberBits - 1
	flagReceipt = 1 << NumberBits
)

// A Stream frame carries part of the byte stream, or of the client's token.
type Stream struct {
	Token  bool
	End    bool // nothing follows Data
	Offset uint32
	Data   []byte
}

// AppendHeader encodes the frame up to its data, of which the caller appends
// length bytes.
func (f Stream) AppendHeader(b []byte, length int) []byte {
	t := StreamFrame
	if f.Token {
		t = TokenFrame
	}
	if f.End {
		t++
	}
	b = binary.BigEndian.AppendUint32(append(b, byte(t)), f.Offset)
	return binary.AppendUvarint(b, uint64(length))
}

// Append encodes the frame.
func (f Stream) Append(b []byte) []byte { return append(f.AppendHeader(b, len(f.Data)), f.Data...) }

// Stream reads a stream or token frame.
func (r *Reader) Stream(t FrameType) Stream {
	return Stream{Token: t >= TokenFrame, End: t&1 != 0, Offset: r.fixed(4), Data: r.blob()}
}

// A Message frame carries a message or, if Data is shorter than Size, a
// fragment of one.
type Message struct {
	Channel      int
	Number       uint32
	Receipt      bool // the sender wants a Receipt
	Size, Offset int
	Data         []byte
}

// FragmentOverhead returns the most that a frame adds to a fragment.
func FragmentOverhead(size, offset int) int {
	return MessageOverhead + varintSize(size) + varintSize(offset)
}

// Append encodes the frame.
func (f Message) Append(b []byte) []byte {
	number := f.Number & numberMask
	if f.Receipt {
		number |= flagReceipt
	}
	if len(f.Data) == f.Size {
		b = appendUint24(append(b, byte(MessageFrame)|byte(f.Channel)), number)
	} else {
		b = appendUint24(append(b, byte(FragmentFrame)|byte(f.Channel)), number)
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(f.Size)), uint64(f.Offset))
	}
	return appendBlob(b, f.Data)
}

// Message reads a message or fragment frame.
func (r *Reader) Message(t FrameType) Message {
	number := r.fixed(3)
	f := Message{Channel: int(t - t.Base()), Number: number & numberMask, Receipt: number&flagReceipt != 0}
	if t.Base() == MessageFrame {
		f.Data = r.blob()
		f.Size = len(f.Data)
		return f
	}
	f.Size, f.Offset, f.Data = int(r.varint(MaxMessageSize)), int(r.varint(MaxMessageSize)), r.blob()
	if len(f.Data) == 0 || f.Offset+len(f.Data) > f.Size {
		r.fail()
	}
	return f
}

// A Credit lets a lane send up to Limit: a stream offset, or the summed cost
// of a channel's messages below which another may start.
type Credit struct {
	Lane  int
	Limit uint64
}

// Append encodes the frame.
func (f Credit) Append(b []byte) []byte {
	return binary.AppendUvarint(append(b, byte(CreditFrame), byte(f.Lane)), f.Limit)
}

// Credit reads a credit frame.
func (r *Reader) Credit() Credit {
	return Credit{Lane: int(r.varint(StreamLane)), Limit: r.varint(math.MaxInt64)}
}

func appendAbout(b []byte, t FrameType, channel int, number uint32, value uint64) []byte {
	b = appendUint24(append(b, byte(t), byte(channel)), number&numberMask)
	return binary.AppendUvarint(b, value)
}

func (r *Reader) channel() int   { return int(r.varint(MaxChannels - 1)) }
func (r *Reader) number() uint32 { return r.fixed(3) & numberMask }

// A Skip stands in for a reliable unordered message that outlived its lifetime.
type Skip struct {
	Channel int
	Number  uint32
	Size    int
}

// Append encodes the frame.
func (f Skip) Append(b []byte) []byte {
	return appendAbout(b, SkipFrame, f.Channel, f.Number, uint64(f.Size))
}

// Skip reads a skip frame.
func (r *Reader) Skip() Skip {
	return Skip{Channel: r.channel(), Number: r.number(), Size: int(r.varint(MaxMessageSize))}
}

// A Receipt confirms that unreliable messages are queued and safe from
// eviction: Number plus i, for each bit i set in Mask.
type Receipt struct {
	Channel int
	Number  uint32
	Mask    uint64
}

// Append encodes the frame.
func (f Receipt) Append(b []byte) []byte {
	return appendAbout(b, ReceiptFrame, f.Channel, f.Number, f.Mask)
}

// Receipt reads a receipt frame.
func (r *Reader) Receipt() Receipt {
	return Receipt{Channel: r.channel(), Number: r.number(), Mask: r.varint(math.MaxUint64)}
}

// A Progress names the first byte that a go-back-N or stop-and-wait channel lacks.
type Progress struct {
	Channel int
	Number  uint32
	Offset  int
}

// Append encodes the frame.
func (f Progress) Append(b []byte) []byte {
	return appendAbout(b, ProgressFrame, f.Channel, f.Number, uint64(f.Offset))
}

// Progress reads a progress frame.
func (r *Reader) Progress() Progress {
	return Progress{Channel: r.channel(), Number: r.number(), Offset: int(r.varint(MaxMessageSize))}
}
