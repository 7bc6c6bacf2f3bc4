package clock

import (
	"flag"
	"testing"
	"time"

	"github.com/ticklane/ticklane/transport/netsim"
)

var sweep = flag.Bool("sweep", false, "run ten times the seeds, as for the figures in docs/clock.md")

// A contest feeds the exchanges of a sim to simpler estimators too.
type contest struct {
	single, mean, classic, clock []time.Duration // errors
}

// join returns a function that records everyone's error at the present.
func (c *contest) join(s *sim) (record func()) {
	var (
		classic          Classic
		latest, fromBest time.Duration
		sum, count       time.Duration
	)
	s.onReply = func(e Exchange) {
		latest, fromBest = e.Offset(), classic.Add(e).Offset
		sum += latest - s.serverAhead
		count++
	}
	return func() {
		truth := s.serverNow() - s.clientNow()
		c.single = append(c.single, (latest - truth).Abs())
		c.mean = append(c.mean, (s.serverAhead + sum/count - truth).Abs())
		c.classic = append(c.classic, (fromBest - truth).Abs())
		c.clock = append(c.clock, s.clockError())
	}
}

func (c *contest) judge(t *testing.T, when string, limit time.Duration) {
	t.Helper()
	got, classic := p99(c.clock), p99(c.classic)
	t.Logf("p99 error %s: single exchange %v, plain mean %v, Classic %v, Clock %v",
		when, p99(c.single), p99(c.mean), classic, got)
	if got >= limit || got >= classic {
		t.Errorf("p99 error %s = %v, want under %v and under Classic's %v", when, got, limit, classic)
	}
}

func TestAccuracyFromFirstUse(t *testing.T) {
	runs := uint64(1000)
	if testing.Short() {
		runs = 50
	}
	for _, tc := range []struct{ after, limit time.Duration }{
		{time.Second, 2 * ms},
		{30 * time.Second, ms},
	} {
		var c contest
		for seed := range runs {
			s := newSim(t, rough, seed)
			record := c.join(s)
			s.run(tc.after)
			if !s.client.clock.synced {
				t.Errorf("seed %d: not synchronised after %v", seed, tc.after)
			}
			record()
		}
		c.judge(t, "at "+tc.after.String(), tc.limit)
	}
}

func TestAccuracyOverAnHour(t *testing.T) {
	var c contest
	for seed := range seeds(2) {
		s := newSim(t, rough, seed)
		record := c.join(s)
		for s.now < time.Hour {
			s.run(time.Second)
			record()
		}
	}
	c.judge(t, "over an hour", 300*time.Microsecond)
}

// download fills a pipe's bottleneck as a loss-based sender does: the queue
// grows from half to all of longest over ten seconds, again and again.
func (s *sim) download(pipe *netsim.Pipe, longest time.Duration) {
	const cycle = 10 * time.Second
	bulk := pipe.Fork()
	var refill func()
	refill = func() {
		target := longest/2 + scale(longest/2, float64(s.now%cycle)/float64(cycle))
		for bulk.Backlog(s.now) < target {
			bulk.Offer(s.now, 1400)
		}
		s.schedule(s.now+longest/4, refill)
	}
	refill()
}

func TestAccuracyDuringDownload(t *testing.T) {
	path := rough
	path.Up.Rate, path.Up.Queue = 2*netsim.Mbps, 300*ms
	path.Down = path.Up
	for _, queue := range []time.Duration{250 * ms, 20 * ms} {
		for _, begin := range []time.Duration{time.Second, time.Minute} {
			var (
				c     contest
				worst time.Duration
			)
			for seed := range seeds(4) {
				s := newSim(t, path, seed)
				record := c.join(s)
				s.run(begin)
				s.download([]*netsim.Pipe{s.down, s.up}[seed/2%2], queue)
				for range 600 {
					s.run(time.Second)
					record()
					worst = max(worst, s.clockError())
				}
			}
			c.judge(t, "with a "+queue.String()+" queue from "+begin.String(), 2*ms)
			t.Logf("worst error %v", worst)
		}
	}
}

func TestAccuracyWhenIdle(t *testing.T) {
	var errs []time.Duration
	for seed := range seeds(10) {
		s := newSim(t, rough, seed)
		s.idle = true
		for range 600 {
			s.run(time.Second)
			errs = append(errs, s.clockError())
		}
		before := s.requests
		s.run(time.Minute)
		if n := s.requests - before; n != 60 {
			t.Errorf("seed %d: %d requests in an idle minute, want 60", seed, n)
		}
	}
	t.Logf("p99 error %v", p99(errs))
	if got := p99(errs); got >= 2*ms {
		t.Errorf("p99 error = %v, want under 2ms", got)
	}
}

func TestRecoversFromChanges(t *testing.T) {
	for _, tc := range []struct {
		name          string
		change        func(*sim)
		settle, limit time.Duration
	}{
		{"longer route", func(s *sim) { s.setDelay(70*ms, 70*ms) }, 0, 2 * ms},
		{"shorter route", func(s *sim) { s.setDelay(30*ms, 30*ms) }, 5 * time.Second, 2 * ms},
		{"standing queue", func(s *sim) { s.setDelay(50*ms, 60*ms) }, 0, 2 * ms},
		{"pause shorter than the round trip", func(s *sim) { s.clientBehind += 60 * ms }, time.Minute, 2 * ms},
		{"NTP steers the server by 20 ppm", func(s *sim) {
			s.drift += 20e-6
			s.serverAhead -= scale(s.now, 20e-6)
		}, 0, 2 * ms},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var worst time.Duration
			for seed := range seeds(2) {
				s := newSim(t, rough, seed)
				s.run(5 * time.Minute)
				jumped := s.client.clock.Jumped()
				tc.change(s)
				s.run(tc.settle)
				worst = max(worst, s.worstError(10*time.Minute))
				if isClosed(jumped) {
					t.Errorf("seed %d: the clock jumped", seed)
				}
			}
			t.Logf("worst error %v", worst)
			if worst >= tc.limit {
				t.Errorf("worst error = %v, want under %v", worst, tc.limit)
			}
		})
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
