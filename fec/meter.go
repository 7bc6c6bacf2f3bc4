package fec

import "math"

// A Path describes how a network path loses packets.
type Path struct {
	// Loss is the fraction of packets lost.
	Loss float64
	// Burstiness is how much likelier than Loss a packet is to be lost when the
	// one before it was: 0 for independent losses, and near 1 for long outages.
	Burstiness float64
}

const (
	// longMemory is roughly how many packets the estimate averages: enough to
	// know a loss of 10% within a tenth of itself.
	longMemory = 600
	// shortMemory is how many packets it takes to notice a change, and how many
	// clean ones are assumed before the first loss. It is about half a second of
	// a game's ticks.
	shortMemory = 32
	// negligibleLoss is the loss below which a path counts as clean.
	negligibleLoss = 0.001
	// clearedAfter is how many bursts of loss must fail to come before the path
	// is taken to have cleared. Chance does that once in e^7, or 1,100, gaps.
	clearedAfter = 7
)

// A Meter estimates a [Path] from the fate of the packets sent on it. It is
// steady while the path is, and follows a change within some tens of packets.
// The zero value is ready to use, and reports a clean path.
//
// Leave out the losses that congestion caused: repair would add to them.
type Meter struct {
	long, short tally
	lastLost    uint64
	patience    float32 // clean packets still needed to show that the path has cleared
}

// A tally counts packets, with older ones weighing less.
type tally struct {
	packets, lost float32
	bursts        float32 // losses that did not follow another
}

func (t *tally) add(memory, lost, bursts float32) {
	keep := 1 - 1/memory
	*t = tally{t.packets*keep + 1, t.lost*keep + lost, t.bursts*keep + bursts}
}

// Delivered records a packet that arrived.
func (m *Meter) Delivered() {
	if m.long.lost == 0 {
		return
	}
	m.long.add(longMemory, 0, 0)
	m.short.add(shortMemory, 0, 0)
	if m.patience--; m.patience < 0 {
		m.long = m.short
	}
	if m.long.lost < negligibleLoss*m.long.packets {
		*m = Meter{}
	}
}

// Lost records a packet that was lost. Packets are numbered in the order sent,
// so that consecutive numbers show a burst.
func (m *Meter) Lost(number uint64) {
	var bursts float32 = 1
	if m.long.lost == 0 {
		m.long.packets, m.short.packets = shortMemory, shortMemory
	} else if number == m.lastLost+1 {
		bursts = 0
	}
	m.lastLost = number
	m.long.add(longMemory, 1, bursts)
	m.short.add(shortMemory, 1, bursts)

	// Bursts are counted, not losses, so that one outage is not taken for a
	// change. A fading count of random events has half its mean as variance.
	expected := float64(m.short.packets * m.long.bursts / m.long.packets)
	if float64(m.short.bursts) > expected+1+3*math.Sqrt(expected/2) {
		m.long = m.short
	}
	m.patience = shortMemory + clearedAfter*m.long.packets/max(m.long.bursts, 1)
}

// Lossy reports whether the path loses enough to be worth repairing.
func (m *Meter) Lossy() bool { return m.long.lost != 0 }

// Path returns the current estimate.
func (m *Meter) Path() Path {
	if !m.Lossy() {
		return Path{}
	}
	lost, bursts := float64(m.long.lost), float64(m.long.bursts)
	loss := lost / float64(m.long.packets)
	// Independent losses follow each other too. Only what exceeds their share
	// by more than its standard deviation counts.
	byChance := lost * loss
	excess := lost - bursts - byChance - math.Sqrt(byChance)
	return Path{Loss: loss, Burstiness: max(0, excess/(lost+2))}
}
