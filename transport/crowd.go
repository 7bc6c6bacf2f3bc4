package transport

import "net/netip"

// A crowd counts clients at one stage, in all and by address.
type crowd struct {
	total int
	from  map[netip.Prefix]int
}

func (c *crowd) enter(ip netip.Addr, limit, perAddress int) bool {
	key := neighbourhood(ip)
	if c.total >= limit || c.from[key] >= perAddress {
		return false
	}
	if c.from == nil {
		c.from = make(map[netip.Prefix]int)
	}
	c.total++
	c.from[key]++
	return true
}

func (c *crowd) leave(ip netip.Addr) {
	key := neighbourhood(ip)
	c.total--
	if c.from[key]--; c.from[key] == 0 {
		delete(c.from, key)
	}
}

// neighbourhood returns what one subscriber is likely to hold: an IPv4
// address, or an IPv6 /64.
func neighbourhood(ip netip.Addr) netip.Prefix {
	prefix, _ := ip.WithZone("").Prefix(min(ip.BitLen(), 64))
	return prefix
}
