package congestion

import (
	"math"
	"time"
)

const (
	// maxNoise is the most loss that is ever put down to the link.
	maxNoise = 0.25
	// noiseMemory is the packets of history kept: enough to know a loss of 10%
	// to within a point.
	noiseMemory = 1000
	// noiseDeficit is how many expected losses must fail to happen before the
	// history is dropped as a picture of some other time.
	noiseDeficit = 4
)

// noise estimates the share of packets that the path loses at random. It counts
// only packets sent in quiet spells, when the flow runs below a rate that the
// path has delivered, so that they cannot have been lost to its own excess.
type noise struct {
	from, until       time.Duration // the latest quiet spell, in sending time
	newLost, newTotal float64       // packets of that spell
	lost, total       float64       // packets of earlier spells
	deficit           float64
}

// begin starts a quiet spell. By now the fate of the last one is known.
func (n *noise) begin(now time.Duration) {
	if n.newLost <= maxNoise*n.newTotal+2 { // or else the spell was not quiet after all
		keep := min(1, max(noiseMemory, n.newTotal)/max(n.total, 1))
		// Loss has to fall by a third to count as a change.
		n.deficit = max(n.deficit+0.7*n.lost/max(n.total, 1)*n.newTotal-n.newLost, 0)
		if n.deficit > noiseDeficit {
			keep, n.deficit = min(keep, n.newTotal/max(n.total, 1)/2), 0
		}
		n.lost, n.total = n.lost*keep+n.newLost, n.total*keep+n.newTotal
	}
	n.newLost, n.newTotal = 0, 0
	n.from, n.until = now, math.MaxInt64
}

func (n *noise) end(now time.Duration) { n.until = min(n.until, now) }

// add goes by when packets were sent, since a loss is noticed later than a delivery.
func (n *noise) add(f *Feedback, mtu float64) {
	if f.AckedSentAt >= n.from && f.AckedSentAt < n.until {
		n.newTotal += float64(f.Acked) / mtu
		n.newLost -= float64(f.Spurious) / mtu
	}
	if f.LostSentAt >= n.from && f.LostSentAt < n.until {
		n.newLost += float64(f.Lost) / mtu
		n.newTotal += float64(f.Lost) / mtu
	}
}

func (n *noise) share() float64 {
	return min(max((n.lost+n.newLost)/max(n.total+n.newTotal, 1), 0), maxNoise)
}

// doubt is the standard error of share. It assumes a loss of 10% or more, since
// a few packets with none lost do not prove a clean link.
func (n *noise) doubt() float64 {
	return math.Sqrt(max(n.share(), 0.1) / (n.total + n.newTotal + 1))
}

// wanted reports whether the estimate matters and rests on too few packets.
func (n *noise) wanted() bool { return n.share() > lossSlack && n.total < noiseMemory }

// cancel forgets the latest spell.
func (n *noise) cancel() { n.newLost, n.newTotal, n.until = 0, 0, n.from }
