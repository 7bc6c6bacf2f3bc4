package transport

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// family returns "", "4" or "6". The TCP names count too, because code written
// for TCP passes them.
func family(network string) (string, error) {
	switch network {
	case "udp", "udp4", "udp6", "tcp", "tcp4", "tcp6":
		return network[len("udp"):], nil
	}
	return "", net.UnknownNetworkError(network)
}

// resolve returns the addresses to try, best first.
func resolve(ctx context.Context, network, address string) ([]netip.AddrPort, error) {
	version, err := family(network)
	if err != nil {
		return nil, err
	}
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, network, service)
	if err != nil {
		return nil, err
	}
	ips, err := lookUp(ctx, host)
	if err != nil {
		return nil, err
	}
	var peers []netip.AddrPort
	for _, ip := range ips {
		if ip = ip.Unmap(); version == "" || ip.Is4() == (version == "4") {
			peers = append(peers, netip.AddrPortFrom(ip, uint16(port)))
		}
	}
	if len(peers) == 0 {
		return nil, &net.AddrError{Err: "no address of that family", Addr: host}
	}
	return peers, nil
}

var loopbacks = [...]netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// lookUp takes an empty or unspecified host for this machine, as net.Dial does.
func lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	ip, err := netip.ParseAddr(host)
	switch {
	case host == "" || ip.IsUnspecified():
		return loopbacks[:], nil
	case err == nil:
		return []netip.Addr{ip}, nil
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

// familyOf returns the network of a socket that reaches all of peers.
func familyOf(peers []netip.AddrPort) string {
	switch is4 := peers[0].Addr().Is4(); {
	case slices.ContainsFunc(peers, func(p netip.AddrPort) bool { return p.Addr().Is4() != is4 }):
		return "udp"
	case is4:
		return "udp4"
	}
	return "udp6"
}

func addrPort(addr net.Addr) (netip.AddrPort, error) {
	udp, ok := addr.(*net.UDPAddr)
	if !ok || !udp.AddrPort().IsValid() {
		return netip.AddrPort{}, fmt.Errorf("ticklane: the address to dial must be a *net.UDPAddr with an IP, not %T %v", addr, addr)
	}
	return netip.AddrPortFrom(udp.AddrPort().Addr().Unmap(), uint16(udp.Port)), nil
}
