package engine

import (
	"time"

	"github.com/ticklane/ticklane/arq"
	"github.com/ticklane/ticklane/internal/wire"
)

// A Channel is a lane of messages.
type Channel struct {
	conn     *Conn
	config   *ChannelConfig
	index    uint8
	turn     turn
	out      messageSender
	in       messageReceiver
	receipts receipts
	counters ChannelCounters
}

// ChannelCounters only grow.
type ChannelCounters struct {
	Sent, Received uint64 // messages taken from the application, and queued for it
	Dropped        uint64 // messages that the sender gave up
	Evicted        uint64 // messages that the receiver gave up
	Resent         uint64 // bytes
}

// ChannelStats is a snapshot of a channel.
type ChannelStats struct {
	ChannelCounters
	Queued int // bytes not yet sent
	Unread int // messages
}

// Channel returns a channel, or nil unless both ends list it with one Delivery.
func (c *Conn) Channel(index int) *Channel {
	if index < 0 || index >= min(len(c.config.Channels), len(c.peer.channels)) {
		return nil
	}
	if c.channels == nil {
		c.channels = make([]*Channel, len(c.config.Channels))
	}
	if c.channels[index] == nil && c.config.Channels[index].Delivery == c.peer.channels[index].Delivery {
		c.channels[index] = c.newChannel(index)
	}
	return c.channels[index]
}

func (c *Conn) newChannel(index int) *Channel {
	ch := &Channel{conn: c, config: &c.config.Channels[index], index: uint8(index)}
	ch.out.credit, ch.in.window = wire.InitialCredit, newWindow()
	if c.Can(wire.CanCumulativeARQ) && ch.config.Delivery == wire.ReliableOrdered {
		ch.out.arq.Policy = ch.config.ARQ
		if c.peer.channels[index].Cumulative {
			ch.in.policy = arq.GoBackN // a receiver cannot tell it from stop-and-wait
		}
	}
	return ch
}

func (ch *Channel) bit() uint64 { return 1 << ch.index }

// MaxMessageSize returns the peer's limit.
func (ch *Channel) MaxMessageSize() int { return int(ch.conn.peer.channels[ch.index].MaxMessageSize) }

// Stats returns a snapshot.
func (ch *Channel) Stats() ChannelStats {
	return ChannelStats{ChannelCounters: ch.counters, Queued: ch.out.unsent, Unread: ch.in.inbox.len()}
}

// appendControl adds the channel's control frames, and reports whether it has
// more to say in later packets.
func (ch *Channel) appendControl(now time.Duration, p *packet) (more bool) {
	if ch.in.window.due {
		ch.conn.appendCredit(now, p, int(ch.index), &ch.in.window)
	}
	if ch.in.progressRepeats > 0 && p.acking {
		ch.in.progressRepeats--
		p.b = ch.progress().Append(p.b)
	}
	return ch.appendConfirmations(p) || ch.in.progressRepeats > 0
}

// oweControl has the channel's control frames go with the next packet, which
// is sent for their sake if they are urgent.
func (ch *Channel) oweControl(urgent bool) {
	ch.conn.schedule.controls |= ch.bit()
	if urgent {
		ch.conn.owed |= oweChannelControl
	}
}

func (ch *Channel) tidy() {
	ch.out.arq.Trim()
	ch.out.waiting.trim()
	ch.out.started.trim()
	ch.receipts.awaited.trim()
	ch.receipts.outcomes.trim()
	ch.tidyReceiver()
}

// cost is what a message takes of a window or a queue.
func cost(size int) int { return size + wire.MessageCost }
