package arq_test

import (
	"fmt"
	"time"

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

// The second of three packets is missing from an ack. It is declared lost once
// it is too late to have been merely overtaken.
func ExampleFlight() {
	var flight arq.Flight[string]
	var rtt arq.RTT
	for number, load := range []string{"jump", "duck", "fire"} {
		flight.Sent(0, uint64(number), 100, load)
	}

	const now = 100 * time.Millisecond
	rtt.Update(now, 0)
	for _, number := range []uint64{0, 2} {
		for packet := range flight.Ack(now, number, number+1, &rtt) {
			fmt.Println("acknowledged:", packet.Load)
		}
	}
	for packet := range flight.Lost(flight.LossDeadline(&rtt), &rtt) {
		fmt.Println("lost:", packet.Load)
	}
	// Output:
	// acknowledged: jump
	// acknowledged: fire
	// lost: duck
}

// A receiver refuses a replay, and describes what it has for an ack.
func ExampleHistory() {
	var history arq.History
	for _, number := range []uint64{0, 1, 2, 5, 1} {
		if history.Seen(number) {
			fmt.Println("replayed:", number)
			continue
		}
		history.Add(number)
	}
	fmt.Println("received, missing, received:", history.AppendRuns(make([]uint32, 0, 9), 0))
	// Output:
	// replayed: 1
	// received, missing, received: [1 2 3]
}
