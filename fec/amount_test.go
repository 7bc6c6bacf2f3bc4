package fec

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// A chain loses packets in bursts: after a loss, the next has the chance again.
type chain struct {
	random *rand.Rand
	number uint64
	lost   bool
}

func (c *chain) feed(m *Meter, packets int, loss, again float64) {
	for range packets {
		chance := loss * (1 - again) / (1 - loss)
		if c.lost {
			chance = again
		}
		c.number++
		if c.lost = c.random.Float64() < chance; c.lost {
			m.Lost(c.number)
		} else {
			m.Delivered()
		}
	}
}

func TestMeterFindsLossAndBurstiness(t *testing.T) {
	for _, want := range []Path{{0.02, 0}, {0.1, 0}, {0.2, 0}, {0.06, 0.5}} {
		c := chain{random: rand.New(rand.NewPCG(1, 0))}
		var m Meter
		var mean Path
		const samples = 200
		for range samples {
			c.feed(&m, 500, want.Loss, want.Loss+want.Burstiness)
			mean.Loss += m.Path().Loss / samples
			mean.Burstiness += m.Path().Burstiness / samples
		}
		if math.Abs(mean.Loss/want.Loss-1) > 0.15 || math.Abs(mean.Burstiness-want.Burstiness) > 0.1 {
			t.Errorf("measured %+v on %+v", mean, want)
		}
	}
}

func TestMeterFollowsAChange(t *testing.T) {
	const second, seeds = 60, 100 // packets
	for _, before := range []float64{0, 0.02} {
		risen, cleared := 0, 0
		for seed := range uint64(seeds) {
			c := chain{random: rand.New(rand.NewPCG(seed, 0))}
			var m Meter
			c.feed(&m, 30*second, before, before)
			c.feed(&m, second, 0.2, 0.2)
			if m.Path().Loss > 0.08 {
				risen++
			}
			c.feed(&m, 30*second, 0.2, 0.2)
			c.feed(&m, 4*second, 0, 0)
			if m.Path() == (Path{}) {
				cleared++
			}
		}
		if risen < seeds*8/10 || cleared < seeds {
			t.Errorf("from %v: of %d runs, %d rose in a second and %d cleared in four", before, seeds, risen, cleared)
		}
	}
}

func TestAmountsAreOrderedAndBounded(t *testing.T) {
	for _, loss := range []float64{0, 0.001, 0.02, 0.1, 0.3, 0.9, 1} {
		for _, k := range []int{1, 3, MaxWindow} {
			path := Path{Loss: loss}
			var lastRatio, lastParity float64
			for _, level := range []Level{Off, LowBandwidth, Balanced, LowestDelay} {
				ratio, parity := level.Ratio(path, time.Second/60), level.Parity(path, k)
				ordered := ratio >= lastRatio && parity >= lastParity
				bounded := ratio <= maxRatio && parity <= float64(min(k+2, MaxParity))
				wantNone := loss == 0 || level == Off
				if !ordered || !bounded || (ratio == 0) != wantNone || (parity == 0) != wantNone {
					t.Errorf("%v at loss %v: ratio %v, parity %v for %d", level, loss, ratio, parity, k)
				}
				lastRatio, lastParity = ratio, parity
			}
		}
	}
}

func TestParityMeetsItsAim(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	const loss, trials = 0.1, 50000
	for _, k := range []int{1, 3, 12} {
		parity := Balanced.Parity(Path{Loss: loss}, k)
		failed := 0
		for range trials {
			arrived := 0
			for range k + int(parity+random.Float64()) {
				if random.Float64() >= loss {
					arrived++
				}
			}
			if arrived < k {
				failed++
			}
		}
		if got, want := float64(failed)/trials, Balanced.allowedMiss(loss, k); math.Abs(got/want-1) > 0.2 {
			t.Errorf("%d+%.2f: %v of blocks failed, want %v", k, parity, got, want)
		}
	}
}
