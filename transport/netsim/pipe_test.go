package netsim

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const ms = time.Millisecond

// offerEvery offers n datagrams of size bytes, one each interval.
func offerEvery(p *Pipe, interval time.Duration, n, size int) []Fate {
	fates := make([]Fate, n)
	for i := range fates {
		fates[i] = p.Offer(time.Duration(i)*interval, size)
	}
	return fates
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance {
		t.Errorf("%s = %.4g, want %.4g ± %.2g", what, got, want, tolerance)
	}
}

func TestRandomImpairmentsHaveTheirRates(t *testing.T) {
	const n = 50_000
	p := NewPipe(Link{Loss: 0.1, Duplicate: 0.05, Corrupt: 0.02}, 1)
	var dropped int64
	for _, fate := range offerEvery(p, ms, n, 100) {
		if fate.Dropped {
			dropped++
		}
	}
	s := p.Stats()
	if s.Packets != n || s.Bytes != n*128 || s.Lost != dropped || s.Dropped() != dropped {
		t.Errorf("%+v after %d packets of 128 bytes, %d dropped", s, n, dropped)
	}
	near(t, "loss", float64(s.Lost)/n, 0.1, 0.005)
	near(t, "duplicates", float64(s.Duplicated)/float64(n-dropped), 0.05, 0.005)
	near(t, "corruption", float64(s.Corrupted)/float64(n-dropped), 0.02, 0.003)
}

func TestDelayAndOrder(t *testing.T) {
	for name, tc := range map[string]struct {
		link      Link
		interval  time.Duration
		meanMs    float64
		reordered bool
	}{
		"fixed":               {Link{Delay: 50 * ms}, ms, 50, false},
		"uniform":             {Link{Delay: 50 * ms, Jitter: 10 * ms}, 20 * ms, 55, false},
		"uniform, reordering": {Link{Jitter: 10 * ms, Reorder: true}, ms, 5, true},
		// Each waits for the slowest before it: the integral of 1 - Π(x+k)/10.
		"uniform, order kept": {Link{Jitter: 10 * ms}, ms, 6.8, false},
		"exponential":         {Link{ExpJitter: 10 * ms, Reorder: true}, ms, 10, true},
		"stragglers":          {Link{Stragglers: Stragglers{Share: 0.05, Min: 100 * ms, Max: 300 * ms}}, ms, 10, true},
		"clumps":              {Link{Clump: 10 * ms}, ms, 4.5, false},
	} {
		t.Run(name, func(t *testing.T) {
			const n = 50_000
			var total, last time.Duration
			reordered := false
			for i, fate := range offerEvery(NewPipe(tc.link, 1), tc.interval, n, 100) {
				total += fate.Arrival - time.Duration(i)*tc.interval
				reordered = reordered || fate.Arrival < last
				last = fate.Arrival
			}
			near(t, "mean delay in ms", total.Seconds()*1000/n, tc.meanMs, 0.4)
			if reordered != tc.reordered {
				t.Errorf("reordered = %v", reordered)
			}
		})
	}
}

func TestBottleneckIsSharedAndDropsItsTail(t *testing.T) {
	// A packet of 1,250 bytes with its headers takes 1 ms at 10 Mbit/s.
	a := NewPipe(Link{Rate: 10 * Mbps, Queue: 2 * ms, Delay: 5 * ms}, 1)
	b := a.Fork()
	got := []Fate{a.Offer(0, 1222), b.Offer(0, 1222), a.Offer(0, 1222), b.Offer(0, 1222), b.Offer(ms, 1222)}
	want := []Fate{{Arrival: 6 * ms}, {Arrival: 7 * ms}, {Arrival: 8 * ms}, {Dropped: true}, {Arrival: 9 * ms}}
	if !slices.Equal(got, want) || a.Stats().Overflowed != 1 || a.Backlog(ms) != 3*ms {
		t.Errorf("fates %v, want %v; %+v, backlog %v", got, want, a.Stats(), a.Backlog(ms))
	}
}

func TestPolicerPassesItsBurstThenItsRate(t *testing.T) {
	p := NewPipe(Link{Policer: Policer{Rate: 1 * Mbps, Burst: 12_500}}, 1)
	offerEvery(p, ms, 1000, 1222)
	near(t, "packets passed", float64(1000-p.Stats().Policed), 10+100, 1)
}

func TestMTUAndOutageEdges(t *testing.T) {
	p := NewPipe(Link{MTU: 1280, Outages: []Outage{{Start: 10 * ms, Length: 5 * ms}}}, 1)
	for _, tc := range []struct {
		now     time.Duration
		size    int
		dropped bool
	}{{0, 1252, false}, {0, 1253, true}, {10*ms - 1, 0, false}, {10 * ms, 0, true}, {15*ms - 1, 0, true}, {15 * ms, 0, false}} {
		if got := p.Offer(tc.now, tc.size).Dropped; got != tc.dropped {
			t.Errorf("%d bytes at %v: dropped = %v", tc.size, tc.now, got)
		}
	}
	if s := p.Stats(); s.TooBig != 1 || s.Dark != 2 {
		t.Errorf("%+v", s)
	}
}

func TestSpellsDarkenBothDirections(t *testing.T) {
	const n = 600_000
	up, down := Symmetric(Link{Spells: Spells{Share: 0.05, Mean: 30 * ms}}).Pipes(1)
	spells, wasDark := 0, false
	for i, fate := range offerEvery(up, ms, n, 0) {
		if i%7 == 0 && down.Offer(time.Duration(i)*ms, 0).Dropped != fate.Dropped {
			t.Fatalf("the directions differ at %d ms", i)
		}
		if fate.Dropped && !wasDark {
			spells++
		}
		wasDark = fate.Dropped
	}
	near(t, "dark share", float64(up.Stats().Dark)/n, 0.05, 0.006)
	near(t, "mean spell in ms", float64(up.Stats().Dark)/float64(spells), 30, 3)
}

func TestEachFlowAndDirectionHasItsOwnGenerator(t *testing.T) {
	fates := func(p *Pipe) []Fate { return offerEvery(p, ms, 200, 100) }
	path := Lossy(0, 0.5)
	up, down := path.Pipes(1)
	otherSeed, _ := path.Pipes(2)
	all := [][]Fate{fates(up), fates(down), fates(otherSeed), fates(up.Fork()), fates(up.Fork()), fates(down.Fork())}
	for i, a := range all {
		if j := slices.IndexFunc(all, func(b []Fate) bool { return slices.Equal(a, b) }); j != i {
			t.Errorf("flows %d and %d have the same fates", j, i)
		}
	}
	again, _ := path.Pipes(1)
	if !slices.Equal(fates(again.Fork()), all[3]) || !slices.Equal(fates(again), all[0]) {
		t.Error("a flow's fates depend on more than the seed")
	}
}

func TestReceiveYieldsWhatFatesPromise(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := NewPipe(Link{
			Loss: 0.2, Duplicate: 0.2, Jitter: 20 * ms,
			Reorder: rapid.Bool().Draw(t, "reorder"),
			Clump:   time.Duration(rapid.IntRange(0, 10).Draw(t, "clump")) * ms,
		}, rapid.Uint64().Draw(t, "seed"))
		type arrival struct {
			at      time.Duration
			payload string
		}
		var want, got []arrival
		receiveUntil := func(now time.Duration) {
			for at, ok := p.Next(); ok && at <= now; at, ok = p.Next() {
				if _, early := p.Receive(at - 1); early {
					t.Fatalf("a datagram arrived before %v", at)
				}
				payload, _ := p.Receive(at)
				got = append(got, arrival{at, string(payload)})
			}
		}
		for i, payload := range rapid.SliceOfN(rapid.String(), 1, 50).Draw(t, "datagrams") {
			now := time.Duration(i) * ms
			fate := p.Send(now, []byte(payload))
			for range fate.copies() {
				want = append(want, arrival{fate.Arrival, payload})
			}
			receiveUntil(now)
		}
		receiveUntil(time.Hour)
		slices.SortStableFunc(want, func(a, b arrival) int { return int(a.at - b.at) })
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestCorruptionFlipsOneBitOfTheCopy(t *testing.T) {
	p := NewPipe(Link{Corrupt: 1}, 1)
	sent := make([]byte, 20)
	p.Send(0, sent)
	got, _ := p.Receive(0)
	flipped := 0
	for _, b := range got {
		flipped += bits.OnesCount8(b)
	}
	if flipped != 1 || !bytes.Equal(sent, make([]byte, 20)) {
		t.Errorf("sent %x, got %x", sent, got)
	}
	if p.Send(0, nil).Corrupted {
		t.Error("corrupted an empty datagram")
	}
}

func TestValidateNamesTheField(t *testing.T) {
	for field, link := range map[string]Link{
		"Loss":           {Loss: 10},
		"Corrupt":        {Corrupt: math.NaN()},
		"Delay":          {Delay: -1},
		"MTU":            {MTU: 1},
		"Spells.Mean":    {Spells: Spells{Share: 0.1}},
		"Policer.Burst":  {Policer: Policer{Rate: Mbps}},
		"Stragglers.Min": {Stragglers: Stragglers{Min: ms}},
	} {
		if err := (Path{Down: link}).Validate(); err == nil || !strings.Contains(err.Error(), "Link."+field+" ") {
			t.Errorf("bad %s: error %v", field, err)
		}
	}
	if _, err := Preset("dialup"); err == nil || !strings.Contains(err.Error(), `"dialup"`) {
		t.Errorf("unknown preset: error %v", err)
	}
}

func steadyTraffic() func() {
	p, datagram, now := NewPipe(WiFi().Up, 1), make([]byte, 1200), time.Duration(0)
	return func() {
		now += ms
		p.Send(now, datagram)
		for ok := true; ok; {
			_, ok = p.Receive(now)
		}
	}
}

func TestPipeAllocatesNothingInSteadyState(t *testing.T) {
	if n := testing.AllocsPerRun(10_000, steadyTraffic()); n != 0 {
		t.Errorf("%v allocations a datagram", n)
	}
}

func BenchmarkPipe(b *testing.B) {
	step := steadyTraffic()
	b.ReportAllocs()
	for b.Loop() {
		step()
	}
}
