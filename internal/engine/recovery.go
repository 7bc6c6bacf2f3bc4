package engine

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ticklane/ticklane/arq"
	"github.com/ticklane/ticklane/congestion"
	"github.com/ticklane/ticklane/internal/wire"
)

const (
	// maxFlight packets in the history stop data, about 45 MB of it. Control
	// frames go on, and a peer that lets those reach maxHistory is closed.
	maxFlight  = 1 << 15
	maxHistory = maxFlight + 1<<12
	// maxRecords does the same for frames, of which a packet can hold 300.
	maxRecords = 1 << 17

	// The probe timeout grows by half each time, up to a cap that is low so
	// that play resumes soon after an outage. Only a long silence lifts it.
	probeCap     = 400 * time.Millisecond
	longSilence  = 8 * time.Second
	longProbeCap = 3 * time.Second

	// One packet number in about trapSpacing is skipped. A peer that acks
	// ahead of what it has, to make us flood, will ack that one too.
	trapSpacing = 2048
)

// recovery tracks sent packets and finds the lost ones (RFC 9002).
type recovery struct {
	rtt     arq.RTT
	flight  arq.Flight[load]
	records recordQueue

	next           uint64 // the next packet's number
	trap, nextTrap uint64
	sampled        uint64 // the number after the highest that elicited an ack and got it

	elicitedAt time.Duration // when the last ack-eliciting packet left
	waitingAt  time.Duration // since when something has been in flight with no news
	timeouts   int           // in a row
	probes     int           // packets that may leave whatever the window

	resent    uint32 // the low bits of the counter, as of the last packet
	lostAgain bool   // a packet that resent data was lost, and has not been made good
}

func (r *recovery) start(random *rand.PCG) {
	r.trap = 1<<64 - 1
	r.planTrap(random)
}

func (r *recovery) planTrap(random *rand.PCG) {
	r.nextTrap = r.next + trapSpacing/8 + random.Uint64()%(2*trapSpacing)
}

// full reports whether the history has no room for more data.
func (r *recovery) full() bool {
	return len(r.flight.Packets()) >= maxFlight || r.records.len() >= maxRecords
}

func (c *Conn) nextHeader() wire.Header {
	r := &c.recovery
	// A trap stays set until acks have had the chance to spring it.
	if r.next >= r.nextTrap && (r.trap == 1<<64-1 || r.flight.AfterAcked() > r.trap) {
		r.trap = r.next
		r.next++
		r.planTrap(&c.random)
	}
	c.rotateKeys()
	return wire.Header{
		ID:     c.peer.id,
		Number: uint32(r.next),
		Long:   r.next-r.flight.AfterAcked() >= 1<<14,
		Phase:  c.keys.sealer.Phase(),
	}
}

func (c *Conn) packetSent(now time.Duration, datagram []byte, l load) {
	r := &c.recovery
	number := r.next
	r.next++
	if !l.elicits {
		return
	}
	if r.flight.Bytes() == 0 {
		r.waitingAt = now
	}
	l.tail = wire.Tail(datagram)
	l.rate = c.paced(now, len(datagram))
	c.hedge(&l, len(datagram))
	r.flight.Sent(now, number, len(datagram), l)
	r.elicitedAt = now
	r.probes = max(r.probes-1, 0)
	c.life.unanswered = 0
	if len(r.flight.Packets()) > maxHistory || r.records.len() > 2*maxRecords {
		c.punish(errNeverAcks)
	}
}

func (c *Conn) receiveAck(now time.Duration, f wire.Ack) error {
	r := &c.recovery
	top := wire.Expand(f.Largest, wire.AckBits, r.next) + 1
	if top > r.next {
		return errFalseAck
	}
	// Packets must reach the lanes oldest first, so find the bottom and climb.
	start := top
	for _, run := range f.Runs {
		if uint64(run) > start {
			return errFalseAck
		}
		start -= uint64(run)
	}
	var fb congestion.Feedback
	var newest *sentPacket
	for i, run := range slices.Backward(f.Runs) {
		end := start + uint64(run)
		if i%2 == 0 {
			if start <= r.trap && r.trap < end {
				return errFalseAck
			}
			for p, wasLost := range r.flight.Ack(now, start, end, &r.rtt) {
				c.packetAcked(now, p, wasLost, &fb)
				newest = p
			}
		}
		start = end
	}
	if newest != nil {
		if newest.Number >= r.sampled {
			r.sampled = newest.Number + 1
			fb.RTT = r.rtt.Update(now-newest.SentAt, min(f.Delay, wire.MaxAckDelay))
		}
		r.timeouts, r.probes, r.waitingAt = 0, 0, now
		fb.Sample = c.pacing.sampler.take(now)
	}
	c.findLosses(now, &fb)
	return nil
}

func (c *Conn) packetAcked(now time.Duration, p *sentPacket, wasLost bool, fb *congestion.Feedback) {
	size := int(p.Size)
	c.mtu.acked(now, p.SentAt, size, p.Load.mtuProbe)
	c.pacing.sampler.acked(now, p.SentAt, size, p.Load.rate)
	switch {
	case !wasLost:
		fb.Acked += size
		fb.AckedSentAt = p.SentAt
		c.meter.acked++
		c.meterAcked(p.Number)
	case !p.Load.mtuProbe:
		fb.Spurious += size
	}
	c.framesArrived(&p.Load)
}

// findLosses adds the packets that are now lost to fb, and reports it.
func (c *Conn) findLosses(now time.Duration, fb *congestion.Feedback) {
	r := &c.recovery
	for p := range r.flight.Lost(now-c.lossGrace(), &r.rtt) {
		size := int(p.Size)
		c.mtu.lost(now, p.SentAt, size, p.Load.mtuProbe)
		c.pacing.sampler.lost(size)
		if !p.Load.mtuProbe {
			fb.Lost += size
			fb.LostSentAt = p.SentAt
			r.lostAgain = r.lostAgain || p.Load.resends
			c.counters.PacketsLost++
			c.meter.lost++
			c.meterLost(now, p.Number)
		}
		c.requeue(&p.Load)
	}
	c.retirePackets(now)
	if fb.Acked+fb.Lost+fb.Spurious > 0 {
		c.feedback(now, fb)
	}
}

// retirePackets keeps lost packets for two more round trips, in case they were
// only late.
func (c *Conn) retirePackets(now time.Duration) {
	r := &c.recovery
	horizon := now - 3*r.rtt.Timeout(0)
	if r.full() {
		horizon = Never
	}
	for p := range r.flight.Retire(horizon) {
		r.records.retire(&p.Load)
	}
}

func (c *Conn) probeTimeout() time.Duration { return c.recovery.rtt.Timeout(ackDelay) }

func (c *Conn) probeDeadline() time.Duration {
	r := &c.recovery
	if r.flight.Bytes() == 0 {
		return Never
	}
	timeout := c.probeTimeout()
	limit := max(timeout, probeCap)
	if r.elicitedAt-r.waitingAt > longSilence {
		limit = max(timeout, longProbeCap)
	}
	for i := 0; i < r.timeouts && timeout < limit; i++ {
		timeout += timeout / 2
	}
	return r.elicitedAt + min(timeout, limit)
}

func (c *Conn) recoveryDeadline() time.Duration {
	lossAt := c.recovery.flight.LossDeadline(&c.recovery.rtt)
	if lossAt != Never {
		lossAt += c.lossGrace()
	}
	return min(lossAt, c.probeDeadline())
}

func (c *Conn) recoverByTime(now time.Duration) {
	c.findLosses(now, &congestion.Feedback{})
	if now >= c.probeDeadline() {
		c.probe(now)
	}
}

// probe covers a lost tail, which no later ack can reveal. It sends the oldest
// data in flight again without calling it lost, and asks for an ack.
func (c *Conn) probe(now time.Duration) {
	r := &c.recovery
	r.timeouts++
	r.probes = 2
	requeued := 0
	for p := range r.flight.Outstanding() {
		if p.Load.records > 0 && !p.Load.requeued {
			c.requeue(&p.Load)
			if requeued++; requeued == r.probes {
				break
			}
		}
	}
	c.owed |= owePing
	c.mtu.timedOut(now, r.timeouts)
	c.feedback(now, &congestion.Feedback{Timeouts: r.timeouts})
}

func (c *Conn) tidyRecovery(now time.Duration) {
	c.retirePackets(now)
	c.recovery.flight.Trim()
	c.recovery.records.trim()
}
