package netsim

// Stats counts the datagrams offered to one direction of a path, by their fate.
type Stats struct {
	Packets int64 // offered, whatever became of them
	Bytes   int64 // in those packets, with HeaderSize for each

	TooBig     int64 // dropped for exceeding the MTU
	Dark       int64 // dropped in an outage or a spell
	Policed    int64 // dropped by the policer
	Overflowed int64 // dropped at a full queue: the bottleneck's, or an unread PacketConn's
	Lost       int64 // dropped at random

	Corrupted  int64
	Duplicated int64
}

// Dropped returns the number of packets dropped for any cause.
func (s Stats) Dropped() int64 { return s.TooBig + s.Dark + s.Policed + s.Overflowed + s.Lost }
