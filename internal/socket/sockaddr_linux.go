package socket

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A sockaddr is a sockaddr_in6, or a sockaddr_in in the same space. Family and
// port lie alike in both.
type sockaddr unix.RawSockaddrInet6

func (a *sockaddr) start() *byte { return (*byte)(unsafe.Pointer(a)) }
func (a *sockaddr) port() []byte { return (*[2]byte)(unsafe.Pointer(&a.Port))[:] }
func (a *sockaddr) ipv4() *[4]byte {
	return &(*unix.RawSockaddrInet4)(unsafe.Pointer(a)).Addr
}

func (f *fastPath) decodePeer(a *sockaddr) netip.AddrPort {
	port := binary.BigEndian.Uint16(a.port())
	if a.Family == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4(*a.ipv4()), port)
	}
	addr := netip.AddrFrom16(a.Addr).Unmap()
	if a.Scope_id != 0 {
		addr = addr.WithZone(f.zones.name(a.Scope_id))
	}
	return netip.AddrPortFrom(addr, port)
}

// encodePeer returns the length that it used of a. A peer that the socket
// cannot reach is left for the kernel to refuse.
func (f *fastPath) encodePeer(a *sockaddr, peer netip.AddrPort) (length uint32) {
	addr := peer.Addr()
	if addr.Is4() && !f.ipv6 {
		*a, length = sockaddr{Family: unix.AF_INET}, unix.SizeofSockaddrInet4
		*a.ipv4() = addr.As4()
	} else {
		*a, length = sockaddr{Family: unix.AF_INET6, Addr: addr.As16()}, unix.SizeofSockaddrInet6
		if zone := addr.Zone(); zone != "" {
			a.Scope_id = f.zones.index(zone)
		}
	}
	binary.BigEndian.PutUint16(a.port(), peer.Port())
	return length
}

// A zoneCache translates between the interface index by which the kernel scopes
// a link-local address and the name by which package net does. Each lookup
// that misses reads the whole interface table.
type zoneCache struct {
	mu      sync.Mutex
	names   map[uint32]string
	indexes map[string]uint32
}

func (c *zoneCache) name(index uint32) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, ok := c.names[index]
	if !ok {
		name = strconv.FormatUint(uint64(index), 10)
		if link, err := net.InterfaceByIndex(int(index)); err == nil {
			name = link.Name
		}
		if c.names == nil {
			c.names, c.indexes = map[uint32]string{}, map[string]uint32{}
		}
		c.names[index], c.indexes[name] = name, index
	}
	return name
}

// index returns 0 if there is no such interface.
func (c *zoneCache) index(name string) uint32 {
	c.mu.Lock()
	index, ok := c.indexes[name]
	c.mu.Unlock()
	if ok {
		return index
	}
	if number, err := strconv.ParseUint(name, 10, 32); err == nil {
		return uint32(number)
	}
	link, err := net.InterfaceByName(name)
	if err != nil {
		return 0
	}
	c.name(uint32(link.Index))
	return uint32(link.Index)
}
