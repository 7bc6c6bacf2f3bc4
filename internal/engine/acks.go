package engine

import (
	"math"
	"slices"
	"time"

	"github.com/ticklane/ticklane/arq"
	"github.com/ticklane/ticklane/internal/wire"
)

const (
	// ackDelay is how long an ack waits for a packet to ride on: a tick and a
	// half at 60 Hz. It waits longer for a slower tick that it knows is coming.
	ackDelay = 25 * time.Millisecond
	// ackBytes of unacknowledged packets, two full ones, are acked at once.
	ackBytes = 2200
	// ackRepeats is how many acks report a packet, at most. No ack is ever
	// sent again, so all must be lost for the packet to be resent in vain.
	ackRepeats = 12
	// quietPackets that elicit no ack are acknowledged in passing all the
	// same, which lets their sender keep its packet numbers short.
	quietPackets = 256
	// slowestTick is the longest gap between sends that is taken for a rhythm.
	slowestTick = 110 * time.Millisecond
	// burstGap is the pause that tells one tick's packets from the next's.
	burstGap = 2 * time.Millisecond
)

// An acker decides when to acknowledge, and what.
type acker struct {
	history arq.History
	due     time.Duration
	bytes   int // of ack-eliciting packets not yet reported
	quiet   int // packets of any kind not yet reported

	// The highest-numbered packet that elicited an ack.
	newest    uint64
	arrivedAt time.Duration

	// oldest holds the lowest number that arrived during each quarter of the
	// last ackRepeats acks.
	oldest [4]uint64
	sent   uint32

	// The rhythm of this end's own data.
	dataAt, tick time.Duration
}

func (a *acker) start() { a.due = Never }

func (a *acker) quarter() *uint64 { return &a.oldest[a.sent/(ackRepeats/4)%4] }

// add records a packet's arrival.
func (a *acker) add(number uint64) {
	a.history.Add(number)
	*a.quarter() = min(*a.quarter(), number)
	a.quiet++
}

// elicit schedules the ack for a packet that was added.
func (a *acker) elicit(now time.Duration, number uint64, size int, urgent bool) {
	if number >= a.newest {
		a.newest, a.arrivedAt = number, now
	}
	if a.bytes += size; urgent || a.bytes >= ackBytes {
		a.due = now
		return
	}
	due := now + ackDelay
	if nextTick, limit := a.dataAt+a.tick, now+wire.MaxAckDelay; nextTick <= limit && a.tick <= slowestTick {
		due = max(due, min(nextTick+a.tick/4, limit))
	}
	a.due = min(a.due, due)
}

// sentData learns the application's tick.
func (a *acker) sentData(now time.Duration) {
	if gap := now - a.dataAt; gap >= burstGap {
		a.tick += (min(gap, 2*slowestTick) - a.tick) / 4
		a.dataAt = now
	}
}

// wanted reports whether an ack should ride on a packet that is leaving.
func (a *acker) wanted() bool { return a.due != Never || a.quiet >= quietPackets }

func (a *acker) append(now time.Duration, b []byte) []byte {
	var scratch wire.AckRuns
	b = wire.Ack{
		Largest: uint32(a.history.Next() - 1),
		Delay:   max(now-a.arrivedAt, 0),
		Runs:    a.history.AppendRuns(scratch[:0], slices.Min(a.oldest[:])),
	}.Append(b)
	a.due, a.bytes, a.quiet = Never, 0, 0
	if a.sent++; a.sent%(ackRepeats/4) == 0 {
		*a.quarter() = math.MaxUint64
	}
	return b
}
