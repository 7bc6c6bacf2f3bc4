package capture_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket/layers"

	"github.com/ticklane/ticklane/transport/capture"
)

// blocks builds pcapng blocks in one byte order.
type blocks struct{ order binary.AppendByteOrder }

func (b blocks) block(kind uint32, fields ...any) []byte {
	var body []byte
	for _, field := range fields {
		switch field := field.(type) {
		case uint16:
			body = b.order.AppendUint16(body, field)
		case uint32:
			body = b.order.AppendUint32(body, field)
		case uint64:
			body = b.order.AppendUint64(body, field)
		case []byte:
			body = append(append(body, field...), make([]byte, -len(field)&3)...)
		}
	}
	length := b.order.AppendUint32(nil, uint32(len(body)+12))
	return slices.Concat(b.order.AppendUint32(nil, kind), length, body, length)
}

// section has one interface of raw IP, with the given options.
func (b blocks) section(options ...any) []byte {
	return slices.Concat(
		b.block(0x0a0d0d0a, uint32(0x1a2b3c4d), uint16(1), uint16(0), uint64(math.MaxUint64)),
		b.block(1, append([]any{uint16(layers.LinkTypeRaw), uint16(0), uint32(0)}, options...)...),
	)
}

func (b blocks) packet(iface, ticks, length uint32, data []byte) []byte {
	return b.block(6, iface, uint32(0), ticks, length, length, data)
}

func TestPcapngSectionsHaveTheirOwnOrderAndClock(t *testing.T) {
	ip, little, big := ipPacket(t), blocks{binary.LittleEndian}, blocks{binary.BigEndian}
	size := uint32(len(ip))
	reader := capture.NewReader(bytes.NewReader(slices.Concat(
		little.section(), little.block(0x0bad, []byte("unknown")), little.packet(0, 1_500_000, size, ip),
		big.section(uint16(9), uint16(1), []byte{3}, uint16(14), uint16(8), uint64(100)), big.packet(0, 2250, size, ip),
		little.section(uint16(9), uint16(1), []byte{0x82}), little.packet(0, 3, size, ip), little.block(3, size, ip),
	)))
	for _, want := range []time.Time{time.UnixMilli(1500), time.UnixMilli(102_250), time.UnixMilli(750), {}} {
		if d, err := reader.Next(); err != nil || !d.Time.Equal(want) || string(d.Payload) != "data" {
			t.Errorf("read %q at %v, %v; want it at %v", d.Payload, d.Time, err, want)
		}
	}
}

func TestPcapngLengthsAreNotTrusted(t *testing.T) {
	b := blocks{binary.LittleEndian}
	for name, c := range map[string]struct {
		tail []byte
		want string
	}{
		"block past the file":    {[]byte("\x06\x00\x00\x00\xfc\xff\xff\xff...."), "cut short"},
		"block below its header": {[]byte("\x06\x00\x00\x00\x04\x00\x00\x00...."), "damaged"},
		"lengths that differ":    {[]byte("\x09\x00\x00\x00\x0c\x00\x00\x00...."), "damaged"},
		"packet past its block":  {b.packet(0, 0, math.MaxUint32, nil), "damaged"},
		"packet with no header":  {b.block(6), "damaged"},
		"unknown interface":      {b.packet(1, 0, 0, nil), "damaged"},
		"option past its block":  {b.section(uint16(9), uint16(100)), "damaged"},
		"impossible resolution":  {b.section(uint16(9), uint16(1), []byte{64}), "damaged"},
	} {
		if _, err := readAll(append(b.section(), c.tail...)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v, want %q", name, err, c.want)
		}
	}
}

func TestPcapngSurvivesDamageToAnyByte(t *testing.T) {
	ip, b := ipPacket(t), blocks{binary.LittleEndian}
	size := uint32(len(ip))
	file := slices.Concat(b.section(uint16(9), uint16(1), []byte{9}), b.packet(0, 1, size, ip), b.block(3, size, ip))
	for i := range file {
		for _, value := range []byte{0, 1, 3, 4, 6, 12, 0x80, 0xff} {
			damaged := slices.Clone(file)
			damaged[i] = value
			if got, err := readAll(damaged); len(got) > 2 || err != nil && !strings.HasPrefix(err.Error(), "capture: ") {
				t.Errorf("with byte %d set to %#x: read %q, %v", i, value, got, err)
			}
		}
	}
}
