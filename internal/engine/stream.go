package engine

import (
	"time"

	"github.com/ticklane/ticklane/arq"
	"github.com/ticklane/ticklane/internal/wire"
)

// streamQueueSize is how much may be written ahead of what has been sent:
// enough to ride out a writer's scheduling delays at loopback speed.
const streamQueueSize = 256 << 10

// A stream is a lane of bytes: the application's, or the client's token.
type stream struct {
	conn *Conn
	kind recordKind // streamRecord or tokenRecord
	turn turn
	out  streamSender
	in   streamReceiver
}

// The end of the stream takes one position after its last byte, so it is
// acknowledged and sent again like data.
type streamSender struct {
	pages   pages
	arq     arq.Sender
	written uint64
	credit  uint64
	ended   bool
}

type streamReceiver struct {
	pages   pages
	got     arq.Scoreboard
	window  window
	length  uint64 // the highest offset that the peer has named
	ended   bool   // length is final
	discard bool   // the application has closed
}

func (c *Conn) newStream(kind recordKind) *stream {
	return &stream{
		conn: c,
		kind: kind,
		out:  streamSender{credit: wire.InitialCredit},
		in:   streamReceiver{window: newWindow()},
	}
}

func (c *Conn) byteStream() *stream {
	if c.stream == nil {
		c.stream = c.newStream(streamRecord)
		c.stream.in.discard = c.state >= Draining
	}
	return c.stream
}

// Write queues as much of b on the stream as fits. The connection must be
// Open, and CloseWrite not called.
func (c *Conn) Write(now time.Duration, b []byte) int { return c.byteStream().write(now, b) }

// CloseWrite ends the stream after what has been written.
func (c *Conn) CloseWrite() { c.byteStream().out.ended = true }

// WriteClosed reports whether CloseWrite has been called.
func (c *Conn) WriteClosed() bool { return c.stream != nil && c.stream.out.ended }

// Read takes bytes from the stream. When it has none, ended says whether the
// peer has finished writing.
func (c *Conn) Read(b []byte) (n int, ended bool) {
	if c.stream == nil {
		return 0, false
	}
	in := &c.stream.in
	return c.stream.read(b), in.ended && in.window.consumed == in.length
}

func (s *stream) write(now time.Duration, b []byte) int {
	n := min(len(b), streamQueueSize-s.backlog())
	s.out.pages.write(&s.conn.memory, s.out.written, b[:n])
	s.out.written += uint64(n)
	s.turn.offered(now, s.backlog())
	return n
}

func (s *stream) backlog() int { return int(s.out.written - min(s.out.arq.Unsent(), s.out.written)) }

// limit returns the position up to which the stream may be sent.
func (s *stream) limit() uint64 {
	out := &s.out
	limit := min(out.written, out.credit, out.arq.Delivered()+s.conn.windowLimit)
	if out.ended && limit == out.written {
		limit++
	}
	return limit
}

func (s *stream) sendable() bool {
	_, ok := s.out.arq.Next(s.limit())
	return ok
}

func (s *stream) delivered() bool {
	return s.out.arq.Delivered() > s.out.written || !s.out.ended && s.out.arq.Delivered() == s.out.written
}

func (s *stream) appendFrame(_ time.Duration, p *packet) bool {
	out := &s.out
	seg, _ := out.arq.Next(s.limit())
	waiting := int(min(seg.End, out.written) - seg.Start)
	n := min(waiting, p.room()-wire.StreamOverhead)
	if n < min(waiting, minFragment) {
		return false
	}
	if n < waiting {
		seg.End = seg.Start + uint64(n)
	}
	f := wire.Stream{Token: s.kind == tokenRecord, End: seg.End > out.written, Offset: uint32(seg.Start)}
	p.b = f.AppendHeader(p.b, n)
	p.b = p.b[:len(p.b)+n]
	out.pages.read(p.b[len(p.b)-n:], seg.Start)

	if seg.Start < out.arq.Unsent() {
		s.conn.counters.Resent += uint64(n)
	}
	out.arq.Sent(seg)
	s.conn.record(p, record{kind: s.kind, segment: seg})
	if s.backlog() <= streamQueueSize/2 {
		s.conn.events.Flags |= StreamWritable
	}
	return true
}

func (s *stream) acked(seg arq.Segment) {
	out := &s.out
	out.arq.Acked(seg)
	out.pages.keep(&s.conn.memory, min(out.arq.Delivered(), out.written), out.written)
}

func (s *stream) receive(f wire.Stream) error {
	in := &s.in
	start := wire.Expand(f.Offset, wire.OffsetBits, in.length)
	end := start + uint64(len(f.Data))
	switch {
	case end > in.window.granted:
		return errNoCredit
	case in.ended && end > in.length, f.End && end < in.length:
		return errPastEnd
	}
	before := in.got.Prefix()
	if end > before && !in.discard {
		from := max(start, before)
		in.pages.write(&s.conn.memory, from, f.Data[from-start:])
	}
	in.got.Mark(start, end)
	in.length, in.ended = max(in.length, end), in.ended || f.End
	if in.discard {
		s.consume(in.got.Prefix() - before)
	} else if in.got.Prefix() > before || f.End {
		s.conn.events.Flags |= StreamReadable
	}
	return nil
}

func (s *stream) read(b []byte) int {
	in := &s.in
	n := min(len(b), int(in.got.Prefix()-in.window.consumed))
	in.pages.read(b[:n], in.window.consumed)
	s.consume(uint64(n))
	return n
}

func (s *stream) consume(n uint64) {
	if s.in.window.consume(n) {
		s.conn.owed |= oweStreamCredit
	}
	s.in.pages.keep(&s.conn.memory, s.in.window.consumed, s.in.got.High())
}

// stopReading drops what has arrived and what will, so that a peer that is
// closing too is not left waiting for credit.
func (s *stream) stopReading() {
	s.in.discard = true
	s.in.pages.keep(&s.conn.memory, 0, 0)
	s.consume(s.in.got.Prefix() - s.in.window.consumed)
}

// stopReceiving drops what lies beyond a hole, which can no longer be filled.
func (s *stream) stopReceiving() {
	prefix := s.in.got.Prefix()
	s.in.got = arq.Scoreboard{}
	s.in.got.Mark(0, prefix)
	s.in.pages.dropFrom(&s.conn.memory, prefix)
	s.in.pages.keep(&s.conn.memory, s.in.window.consumed, prefix)
}

func (s *stream) tidy() {
	s.out.arq.Trim()
	s.out.pages.ring.trim()
	s.in.got.Trim()
	s.in.pages.ring.trim()
}
