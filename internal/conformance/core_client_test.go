package conformance

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"
)

const (
	coreWindow  = 16 // packets in flight
	coreTimeout = 300 * time.Millisecond
	coreCut     = 1000 // bytes of data in a frame
	coreCredit  = 262144
	streamLane  = 64
)

// A coreClient has the stream and reliable ordered channels. It sends one reliable
// frame in each packet, and acknowledges every packet at once.
type coreClient struct {
	socket       net.PacketConn
	server       net.Addr
	id, serverID uint64
	resetSecret  []byte
	retries      int

	sendSecret, receiveSecret []byte
	sendKey, receiveKey       int    // positions in the two chains
	rotatedAt                 uint64 // the packet that made receiveKey current
	next, expected            uint64 // packet numbers
	opened                    map[uint64]bool
	inFlight                  map[uint64]sentPacket

	control  [][]byte // reliable frames that need no credit
	lanes    [streamLane + 1]coreLane
	admitted bool
	ended    error
}

type sentPacket struct {
	frame, tail []byte
	at          time.Time
}

type coreLane struct {
	// Sending. A position is a stream offset, or a summed cost.
	waiting          []waitingFrame
	position, number uint64
	credit           uint64 // above the initial

	// Receiving. The stream is one endless message.
	partial       map[uint64]*reassembly
	messages      [][]byte
	read, granted uint64
}

type waitingFrame struct {
	frame []byte
	needs uint64 // credit
}

type reassembly struct {
	data   []byte
	have   []bool
	prefix int
	size   int // or -1 until it is known
}

func (r *reassembly) add(offset uint64, data []byte) {
	if grow := int(offset) + len(data) - len(r.data); grow > 0 {
		r.data, r.have = append(r.data, make([]byte, grow)...), append(r.have, make([]bool, grow)...)
	}
	copy(r.data[offset:], data)
	copy(r.have[offset:], slices.Repeat([]bool{true}, len(data)))
	for r.prefix < len(r.have) && r.have[r.prefix] {
		r.prefix++
	}
}

func (r *reassembly) whole() bool { return r.prefix == r.size }

func (l *coreLane) at(number uint64) *reassembly {
	if l.partial == nil {
		l.partial = map[uint64]*reassembly{}
	}
	if l.partial[number] == nil {
		l.partial[number] = &reassembly{size: -1}
	}
	return l.partial[number]
}

func newCoreClient(socket net.PacketConn, server net.Addr, id uint64) *coreClient {
	return &coreClient{socket: socket, server: server, id: id, opened: map[uint64]bool{}, inFlight: map[uint64]sentPacket{}}
}

func (c *coreClient) stream() *reassembly { return c.lanes[streamLane].at(0) }

// present sends a token that fits one packet, and waits for the verdict.
func (c *coreClient) present(token string) error {
	c.control = append(c.control, slices.Concat([]byte{0x07}, u32(0), blob([]byte(token))))
	return c.runUntil(func() bool { return c.admitted })
}

// writeAll queues the whole stream, and its end.
func (c *coreClient) writeAll(data []byte) {
	l := &c.lanes[streamLane]
	for part := range slices.Chunk(data, coreCut) {
		frame := slices.Concat([]byte{0x04}, u32(l.position), blob(part))
		l.position += uint64(len(part))
		l.waiting = append(l.waiting, waitingFrame{frame, l.position})
	}
	l.waiting = append(l.waiting, waitingFrame{frame: slices.Concat([]byte{0x05}, u32(l.position), blob(nil))})
}

func (c *coreClient) sendMessage(channel byte, msg []byte) {
	l, size := &c.lanes[channel], uint64(len(msg))
	if size <= coreCut {
		l.waiting = append(l.waiting, waitingFrame{slices.Concat([]byte{0x40 + channel}, u24(l.number), blob(msg)), l.position + 1})
	}
	for offset := uint64(0); size > coreCut && offset < size; offset += coreCut {
		frame := slices.Concat([]byte{0x80 + channel}, u24(l.number), varint(size), varint(offset), blob(msg[offset:min(offset+coreCut, size)]))
		l.waiting = append(l.waiting, waitingFrame{frame, l.position + 1})
	}
	l.number, l.position = l.number+1, l.position+size+64
}

// runUntil sends and receives until done, the connection's end, or a minute.
func (c *coreClient) runUntil(done func() bool) error {
	for limit := time.Now().Add(time.Minute); !done(); {
		if c.ended != nil {
			return c.ended
		} else if time.Now().After(limit) {
			return errors.New("stalled")
		}
		c.flush()
		if datagram := receive(c.socket, coreTimeout/4); datagram != nil {
			c.handle(datagram)
		}
	}
	return nil
}

func (c *coreClient) flush() {
	for _, number := range slices.Sorted(maps.Keys(c.inFlight)) {
		if p := c.inFlight[number]; time.Since(p.at) > coreTimeout {
			delete(c.inFlight, number)
			c.send(p.frame, true)
		}
	}
	for _, frame := range c.control {
		c.send(frame, true)
	}
	c.control = nil
	for i := range c.lanes {
		for l := &c.lanes[i]; len(l.waiting) > 0 && len(c.inFlight) < coreWindow && l.waiting[0].needs <= coreCredit+l.credit; {
			c.send(l.waiting[0].frame, true)
			l.waiting = l.waiting[1:]
		}
	}
}

func (c *coreClient) send(frame []byte, reliable bool) {
	header := slices.Concat([]byte{0xd2 + byte(c.sendKey%2)}, u32(c.serverID), u32(c.next))
	packet := slices.Concat(header, trafficKey(c.sendSecret, c.sendKey).Seal(nil, nonce(c.next), frame, header))
	if reliable {
		c.inFlight[c.next] = sentPacket{frame, packet[len(packet)-8:], time.Now()}
	}
	c.next++
	must(c.socket.WriteTo(packet, c.server))
}

var errReset = errors.New("reset")

func (c *coreClient) handle(datagram fields) {
	rest := datagram
	switch kind, id := rest.fixed(1), rest.fixed(4); {
	case kind == 0xdc && id == c.serverID:
		mac := hmac.New(sha256.New, c.resetSecret)
		mac.Write(rest[:2])
		p, found := c.inFlight[expand(rest.fixed(2), 16, c.next)]
		if mac.Write(p.tail); found && hmac.Equal(mac.Sum(nil)[:16], rest) {
			c.ended = errReset
		}
	case kind&^3 == 0xd0 && id == c.id:
		size := 2 + kind&2
		number := expand(rest.fixed(size), 8*size, c.expected)
		key := c.receiveKey
		if odd := int(kind & 1); odd != key%2 && number < c.rotatedAt {
			key--
		} else if odd != key%2 {
			key++
		}
		frames, err := trafficKey(c.receiveSecret, key).Open(nil, nonce(number), rest, datagram[:5+size])
		if err != nil || c.opened[number] {
			return
		}
		if key > c.receiveKey {
			c.receiveKey, c.rotatedAt = key, number
		}
		c.opened[number], c.expected = true, max(c.expected, number+1)
		elicits := false
		for f := fields(frames); len(f) > 0 && c.ended == nil; {
			elicits = c.handleFrame(&f) || elicits
		}
		if elicits && c.ended == nil {
			c.send(c.ack(), false)
		}
	}
}

// ack describes the last 64 packet numbers.
func (c *coreClient) ack() []byte {
	runs := []uint64{0}
	for depth := range min(64, c.expected) {
		if inReceivedRun := len(runs)%2 == 1; c.opened[c.expected-1-depth] != inReceivedRun {
			runs = append(runs, 0)
		}
		runs[len(runs)-1]++
	}
	gaps := (len(runs) - 1) / 2
	frame := slices.Concat([]byte{0x03, byte(gaps)}, u24(c.expected-1), varint(0))
	for _, run := range runs[:1+2*gaps] {
		frame = append(frame, varint(run)...)
	}
	return frame
}

func (c *coreClient) handleFrame(f *fields) (elicits bool) {
	switch t := f.fixed(1); {
	case t == 0x00:
		return false
	case t == 0x01:
	case t == 0x02:
		c.handleAck(f, 0)
		return false
	case t == 0x03:
		c.handleAck(f, f.fixed(1))
		return false
	case t == 0x04 || t == 0x05:
		s := c.stream()
		offset, data := expand(f.fixed(4), 32, uint64(len(s.data))), f.blob()
		if s.add(offset, data); t == 0x05 {
			s.size = int(offset) + len(data)
		}
		c.lanes[streamLane].read = uint64(s.prefix)
		c.grant(streamLane)
	case t == 0x08:
		c.admitted = true
	case t == 0x09:
		l := &c.lanes[f.fixed(1)]
		l.credit = max(coreCredit+l.credit, f.varint()) - coreCredit
	case t == 0x0a:
		cause, code, reason := f.fixed(1), f.varint(), f.blob()
		c.send(closeFrame(byte(cause), code, string(reason)), false)
		c.ended = fmt.Errorf("closed with cause %d, code %d, reason %q", cause, code, reason)
	case t == 0x0b:
		c.send(append([]byte{0x0c}, f.bytes(8)...), false)
		return false
	case t >= 0x40 && t < 0xc0:
		c.handleMessage(f, byte(t%64), t >= 0x80)
	default:
		c.ended = fmt.Errorf("frame %#02x, which this client never agreed to", t)
	}
	return true
}

func closeFrame(cause byte, code uint64, reason string) []byte {
	return slices.Concat([]byte{0x0a, cause}, varint(code), blob([]byte(reason)))
}

func (c *coreClient) handleAck(f *fields, gaps uint64) {
	top := expand(f.fixed(3), 24, c.next) + 1
	f.varint() // the delay
	for i := range 1 + 2*gaps {
		bottom := top - f.varint()
		maps.DeleteFunc(c.inFlight, func(number uint64, _ sentPacket) bool { return i%2 == 0 && bottom <= number && number < top })
		top = bottom
	}
}

func (c *coreClient) handleMessage(f *fields, channel byte, fragment bool) {
	l := &c.lanes[channel]
	m := l.at(expand(f.fixed(3)%(1<<23), 23, uint64(len(l.messages))))
	if fragment {
		m.size = int(f.varint())
		m.add(f.varint(), f.blob())
	} else {
		m.add(0, f.blob())
		m.size = len(m.data)
	}
	for m = l.at(uint64(len(l.messages))); m.whole(); m = l.at(uint64(len(l.messages))) {
		l.messages, l.read = append(l.messages, m.data), l.read+uint64(m.size)+64
	}
	c.grant(channel)
}

func (c *coreClient) grant(lane byte) {
	if l := &c.lanes[lane]; l.read-l.granted > coreCredit/2 {
		l.granted = l.read
		c.control = append(c.control, slices.Concat([]byte{0x09, lane}, varint(l.read+coreCredit)))
	}
}
