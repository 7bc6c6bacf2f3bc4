package engine

import "time"

// meterPeriod is the time over which rates are measured.
const meterPeriod = time.Second

// Counters only grow. Packet sizes are UDP payloads.
type Counters struct {
	PacketsSent, PacketsReceived uint64
	BytesSent, BytesReceived     uint64
	Discarded                    uint64 // datagrams that were malformed, forged or replayed
	Migrations, Rotations        uint32
	Mishaps
}

// Mishaps are the counters that stand still on a clean path.
type Mishaps struct {
	PacketsLost uint64
	Resent      uint64 // bytes of data
	RepairSent  uint64 // bytes of repair
	Repaired    uint64 // packets whose frames were rebuilt here
	Dropped     uint64 // messages that the sender gave up
	Evicted     uint64 // messages that the receiver gave up
}

// Stats is a snapshot of a connection.
type Stats struct {
	Counters
	RTT, MinRTT           time.Duration
	Jitter, Silence       time.Duration
	SendLoss, ReceiveLoss float64
	SendRate, ReceiveRate int64 // bytes a second
	Capacity              int64
	Queued, InFlight, MTU int
}

// A meter turns counters into recent rates.
type meter struct {
	since time.Duration
	// The counters at the start of the period, or their low bits.
	bytesSent, bytesReceived uint64
	numbered, received       uint32
	// In this period.
	acked, lost uint32

	sendRate, receiveRate float32
	sendLoss, receiveLoss share
}

// A share is a ratio of counts that fade by a fifth each period.
type share struct{ part, whole float32 }

func (s share) plus(part, whole float32) share {
	return share{0.8*s.part + part, 0.8*s.whole + whole}
}

func (s share) value() float64 { return float64(min(max(s.part, 0)/max(s.whole, 1), 1)) }

func (c *Conn) losses() (send, receive share) {
	m := &c.meter
	numbered := uint32(c.acks.history.Next()) - m.numbered
	missed := int32(numbered - (uint32(c.counters.PacketsReceived) - m.received))
	return m.sendLoss.plus(float32(m.lost), float32(m.acked+m.lost)), m.receiveLoss.plus(float32(missed), float32(numbered))
}

// rollMeter starts a new period if one is due.
func (c *Conn) rollMeter(now time.Duration) {
	m, n := &c.meter, &c.counters
	if now-m.since < meterPeriod {
		return
	}
	seconds := float32((now - m.since).Seconds())
	sendLoss, receiveLoss := c.losses()
	*m = meter{
		since: now, bytesSent: n.BytesSent, bytesReceived: n.BytesReceived,
		numbered: uint32(c.acks.history.Next()), received: uint32(n.PacketsReceived),
		sendRate:    float32(n.BytesSent-m.bytesSent) / seconds,
		receiveRate: float32(n.BytesReceived-m.bytesReceived) / seconds,
		sendLoss:    sendLoss, receiveLoss: receiveLoss,
	}
}

// Mishaps returns part of Stats, cheaply.
func (c *Conn) Mishaps() *Mishaps { return &c.counters.Mishaps }

// Stats returns a snapshot.
func (c *Conn) Stats(now time.Duration) Stats {
	c.rollMeter(now)
	sendLoss, receiveLoss := c.losses()
	return Stats{
		Counters:    c.counters,
		RTT:         c.recovery.rtt.Smoothed(),
		MinRTT:      c.recovery.rtt.Lowest(),
		Jitter:      c.recovery.rtt.Deviation(),
		Silence:     max(now-c.life.heardAt, 0),
		SendLoss:    sendLoss.value(),
		ReceiveLoss: receiveLoss.value(),
		SendRate:    int64(c.meter.sendRate),
		ReceiveRate: int64(c.meter.receiveRate),
		Capacity:    c.Capacity(),
		Queued:      c.queued(),
		InFlight:    c.recovery.flight.Bytes(),
		MTU:         c.mtu.size(),
	}
}

// Capacity returns the controller's estimate in bytes a second, or zero.
func (c *Conn) Capacity() int64 { return c.pacing.limits.Capacity }

func (c *Conn) queued() (bytes int) {
	if c.stream != nil && c.state < Done {
		bytes = c.stream.backlog()
	}
	for _, ch := range c.channels {
		if ch != nil {
			bytes += ch.out.unsent
		}
	}
	return bytes
}
