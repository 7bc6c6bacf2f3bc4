package arq_test

import (
	"fmt"

	"github.com/ticklane/ticklane/arq"
)

// Five segments cross a link that loses the first copy of segment 1. Each
// bracket is what one round trip carries.
func ExampleSender() {
	const segments = 5
	for _, policy := range []arq.Policy{arq.SelectiveRepeat, arq.GoBackN, arq.StopAndWait} {
		sender := arq.Sender{Policy: policy}
		var receiver arq.Scoreboard
		var trips [][]uint64
		for dropped := false; sender.Delivered() < segments; {
			var flight []arq.Segment
			var trip []uint64
			for seg, ok := sender.Next(segments); ok; seg, ok = sender.Next(segments) {
				seg.End = seg.Start + 1
				sender.Sent(seg)
				flight, trip = append(flight, seg), append(trip, seg.Start)
			}
			for _, seg := range flight {
				if seg.Start == 1 && !dropped {
					dropped = true
					sender.Lost(seg)
					continue
				}
				if policy.Keeps(receiver.Prefix(), seg.Start) {
					receiver.Mark(seg.Start, seg.End)
				}
				sender.Progress(receiver.Prefix())
				sender.Acked(seg)
			}
			trips = append(trips, trip)
		}
		fmt.Println(policy, trips)
	}
	// Output:
	// selective repeat [[0 1 2 3 4] [1]]
	// go-back-N [[0 1 2 3 4] [1 2 3 4]]
	// stop-and-wait [[0] [1] [1] [2] [3] [4]]
}
