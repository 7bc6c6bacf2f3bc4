package engine

import "github.com/ticklane/ticklane/internal/wire"

// StartNearWrap moves the counters of a new, quiet connection to just below
// the points where their truncated forms wrap.
func StartNearWrap(sender, receiver *Conn) {
	const packet, number, offset = 1<<32 - 40, 1<<wire.NumberBits - 10, 1<<wire.OffsetBits - 5000
	sender.recovery.next = packet + 1
	sender.keys.firstUse = packet
	for range sender.recovery.flight.Ack(0, packet, packet+1, &sender.recovery.rtt) {
	}
	receiver.acks.add(packet)
	for i := range sender.config.Channels {
		sender.Channel(i).out.first = number
		receiver.Channel(i).in.whole.Mark(0, number)
		receiver.Channel(i).in.arrived.Add(number - 1)
	}
	out, in := &sender.byteStream().out, &receiver.byteStream().in
	out.arq.GiveUp(0, offset)
	out.written, out.credit, out.pages.first = offset, offset+wire.InitialCredit, offset/pageSize
	in.got.Mark(0, offset)
	in.length, in.window.consumed, in.window.granted, in.pages.first = offset, offset, out.credit, offset/pageSize
}
