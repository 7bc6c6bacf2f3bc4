package socket

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

type controlLength = uint32

const (
	packetInfo4 = unix.IP_PKTINFO
	packetInfo6 = unix.IPV6_PKTINFO

	packetInfo4Size        = unix.SizeofInet4Pktinfo
	packetInfo4Source      = unsafe.Offsetof(unix.Inet4Pktinfo{}.Spec_dst)
	packetInfo4Destination = unsafe.Offsetof(unix.Inet4Pktinfo{}.Addr)
)

func forbidFragments(fd uintptr) {
	setOption(fd, levelIPv4, unix.IP_DONTFRAG, 1)
	setOption(fd, levelIPv6, unix.IPV6_DONTFRAG, 1)
}

func reportDestinations(fd uintptr) {
	setOption(fd, levelIPv4, unix.IP_RECVPKTINFO, 1)
	setOption(fd, levelIPv6, unix.IPV6_RECVPKTINFO, 1)
}
