// Package arq has the parts of automatic repeat request: deciding what was
// lost, and what to send again.
//
// Packets and data are numbered apart. A [History] records the packets that
// arrived and a [Flight] the ones that left; between them they detect loss,
// timed by an [RTT]. A [Sender] then turns the fate of each packet into what
// one lane of data sends next, by its [Policy], and the lane's receiver keeps
// a [Scoreboard].
//
// Nothing here does I/O, reads a clock or is safe for concurrent use. An
// instant is a [time.Duration] since any fixed origin. Zero values are ready.
package arq

import "strconv"

// A Policy is a way of retransmitting.
type Policy uint8

const (
	// SelectiveRepeat resends only what was lost. The receiver keeps what
	// arrives out of order.
	SelectiveRepeat Policy = iota
	// GoBackN resends everything from the first gap. The receiver keeps
	// nothing out of order.
	GoBackN
	// StopAndWait is GoBackN with one segment outstanding.
	StopAndWait
)

// String returns the policy's usual name.
func (p Policy) String() string {
	switch p {
	case SelectiveRepeat:
		return "selective repeat"
	case GoBackN:
		return "go-back-N"
	case StopAndWait:
		return "stop-and-wait"
	}
	return "Policy(" + strconv.Itoa(int(p)) + ")"
}

// Keeps reports whether a receiver that has everything below prefix keeps a
// segment that begins at start.
func (p Policy) Keeps(prefix, start uint64) bool { return p == SelectiveRepeat || start <= prefix }
