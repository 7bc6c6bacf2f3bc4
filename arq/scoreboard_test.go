package arq_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ticklane/ticklane/arq"
)

func TestScoreboardMatchesAPlainSet(t *testing.T) {
	var board arq.Scoreboard // reused, so that stale words are in play
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		board.Reset()
		set, prefix := make([]bool, 1<<16), 0
		for range 200 {
			start := max(prefix+r.IntN(1<<r.IntN(11))-5, 0)
			end := start + r.IntN(1<<r.IntN(8))
			board.Mark(uint64(start), uint64(end))
			for i := start; i < end; i++ {
				set[i] = true
			}
			prefix += slices.Index(set[prefix:], false)
			if r.IntN(10) == 0 {
				board.Trim()
			}
			start = max(prefix+r.IntN(300)-20, 0)
			end = start + 1 + r.IntN(70)
			if want := !slices.Contains(set[start:end], false); board.Has(uint64(start), uint64(end)) != want || board.Prefix() != uint64(prefix) {
				t.Fatalf("seed %d: Has(%d, %d) should be %v; Prefix is %d, want %d", seed, start, end, want, board.Prefix(), prefix)
			}
		}
	}
}

func TestHistoryAcknowledgesExactlyWhatArrived(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 1))
		var history arq.History
		arrived := map[uint64]bool{}
		for range 300 {
			number := uint64(max(int(history.Next())+r.IntN(4)*r.IntN(1<<r.IntN(13))-r.IntN(30), 0))
			if arrived[number] != history.Seen(number) && number+arq.ReplayWindow >= history.Next() {
				t.Fatalf("seed %d: Seen(%d) is wrong", seed, number)
			}
			if history.Seen(number) {
				continue
			}
			history.Add(number)
			arrived[number] = true

			runs := history.AppendRuns(make([]uint32, 0, 257), number)
			top := history.Next()
			for i, run := range runs {
				for n := top - min(uint64(run), 40); n < top; n++ {
					if arrived[n] != (i%2 == 0) || arrived[top-uint64(run)] != (i%2 == 0) {
						t.Fatalf("seed %d: runs %v from %d misreport a packet", seed, runs, history.Next()-1)
					}
				}
				top -= uint64(run)
			}
			if len(runs)%2 == 0 || slices.Contains(runs, 0) || top > number {
				t.Fatalf("seed %d: runs %v are malformed, or stop short of %d", seed, runs, number)
			}
		}
	}
}

// The time for each gap must not grow with their number.
func BenchmarkScoreboardGaps(b *testing.B) {
	for _, gaps := range []uint64{100, 1000, 10_000} {
		b.Run(fmt.Sprintf("gaps=%d", gaps), func(b *testing.B) {
			var board arq.Scoreboard
			for b.Loop() {
				board.Reset()
				for i := range gaps {
					board.Mark(2400*i+1200, 2400*(i+1))
				}
				for i := gaps; i > 0; i-- {
					board.Mark(2400*(i-1), 2400*i-1200)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(gaps), "ns/gap")
		})
	}
}
