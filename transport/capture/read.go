package capture

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"
)

const (
	// pcapngMagic starts the format that Wireshark and tshark write by default.
	pcapngMagic = "\n\r\r\n"

	// "tcpdump -i any" writes link type 276, which gopacket does not decode and cuts to a byte.
	linkTypeLinuxSLL2  layers.LinkType = 276 & 0xff
	linuxSLL2HeaderLen                 = 20
)

// A Datagram is one UDP datagram of a capture.
type Datagram struct {
	Time      time.Time
	From, To  netip.AddrPort
	Payload   []byte
	Truncated bool // the capture kept only the start of Payload
}

// A Reader reads the UDP datagrams of a pcap or pcapng file, as written by a
// [Recorder], tcpdump or Wireshark. It skips other protocols and IP fragments.
type Reader struct {
	input   *bufio.Reader
	source  packetSource // nil until the file's header is read
	records int
	split   []Datagram // what is left of the last record
}

type packetSource interface {
	gopacket.PacketDataSource
	LinkType() layers.LinkType
}

// NewReader returns a Reader of the capture in r.
func NewReader(r io.Reader) *Reader { return &Reader{input: bufio.NewReader(r)} }

// Next returns the next datagram, or [io.EOF] at the end of the file.
//
// A capture taken on a host that uses segmentation offload shows a burst of
// Ticklane packets as one huge datagram. Next returns them one by one.
func (r *Reader) Next() (Datagram, error) {
	for len(r.split) == 0 {
		data, info, err := r.readRecord()
		if err != nil {
			return Datagram{}, err
		}
		linkType := r.source.LinkType()
		if len(info.AncillaryData) > 0 { // pcapng has one for each interface
			linkType = info.AncillaryData[0].(layers.LinkType)
		}
		packet, err := decodeLink(linkType, data)
		if err != nil {
			return Datagram{}, err
		}
		if datagram, ok := udpDatagram(packet); ok {
			datagram.Time = info.Timestamp
			r.split = splitBurst(datagram)
		}
	}
	datagram := r.split[0]
	r.split = r.split[1:]
	return datagram, nil
}

func (r *Reader) readRecord() (data []byte, info gopacket.CaptureInfo, err error) {
	defer func() {
		if cause := recover(); cause != nil { // pcapgo trusts the lengths in a pcapng file
			err = fmt.Errorf("capture: the file is damaged at record %d: %v", r.records+1, cause)
		}
	}()
	if r.source == nil {
		source, err := openSource(r.input)
		if err != nil {
			return nil, info, fmt.Errorf("capture: not a pcap or pcapng file: %s", err.Error()) // never io.EOF
		}
		r.source = source
	}
	data, info, err = r.source.ReadPacketData()
	switch {
	case err == nil:
		r.records++
		return data, info, nil
	case errors.Is(err, io.EOF) && info.CaptureLength == 0:
		return nil, info, io.EOF
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, info, fmt.Errorf("capture: the file is cut short in record %d: %w", r.records+1, io.ErrUnexpectedEOF)
	default:
		return nil, info, fmt.Errorf("capture: reading record %d: %w", r.records+1, err)
	}
}

func openSource(input *bufio.Reader) (packetSource, error) {
	magic, err := input.Peek(len(pcapngMagic))
	if err != nil {
		return nil, err
	}
	if string(magic) == pcapngMagic {
		return pcapgo.NewNgReader(input, pcapgo.NgReaderOptions{WantMixedLinkType: true})
	}
	source, err := pcapgo.NewReader(input)
	if err != nil {
		return nil, err
	}
	source.SetSnaplen(snapLen) // bounds what a damaged length can make it allocate
	return source, nil
}

func decodeLink(linkType layers.LinkType, data []byte) (gopacket.Packet, error) {
	switch linkType {
	case layers.LinkTypeEthernet, layers.LinkTypeLinuxSLL, layers.LinkTypeNull, layers.LinkTypeLoop, layers.LinkTypeRaw:
	case layers.LinkTypeIPv4, layers.LinkTypeIPv6:
		linkType = layers.LinkTypeRaw
	case linkTypeLinuxSLL2:
		linkType, data = layers.LinkTypeRaw, data[min(len(data), linuxSLL2HeaderLen):]
	default:
		return nil, fmt.Errorf("capture: link type %d is not supported: capture on Ethernet, loopback or \"any\"", linkType)
	}
	return gopacket.NewPacket(data, linkType, gopacket.DecodeOptions{Lazy: true, NoCopy: true}), nil
}

func udpDatagram(packet gopacket.Packet) (Datagram, bool) {
	udp, ok := packet.TransportLayer().(*layers.UDP)
	if !ok || len(udp.Contents) == 0 || packet.NetworkLayer() == nil {
		return Datagram{}, false
	}
	source, destination := packet.NetworkLayer().NetworkFlow().Endpoints()
	from, _ := netip.AddrFromSlice(source.Raw())
	to, _ := netip.AddrFromSlice(destination.Raw())
	return Datagram{
		From:      netip.AddrPortFrom(from, uint16(udp.SrcPort)),
		To:        netip.AddrPortFrom(to, uint16(udp.DstPort)),
		Payload:   udp.Payload,
		Truncated: len(udp.Contents)+len(udp.Payload) < int(udp.Length),
	}, true
}
