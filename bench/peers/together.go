package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/ticklane/ticklane/bench/peers/internal/contender"
	"github.com/ticklane/ticklane/bench/peers/internal/report"
	"github.com/ticklane/ticklane/bench/peers/internal/workload"
)

// The control's workloads: what it ran beside.
const (
	besideSleepers = "control"
	besideSpinners = "control beside kcp-go"
)

// stagger spaces out the starts of jobs, whose handshakes would otherwise hold up
// everything else for a while.
const stagger = 100 * time.Millisecond

// together runs jobs that mostly wait for a simulated link, several at a time.
// Contenders that busy-wait go last, by themselves, so that they delay no other.
func (r *runner) together(jobs []job) {
	var sleepers, spinners []job
	for _, j := range r.selected(jobs) {
		if j.contender.Spins {
			spinners = append(spinners, j)
		} else {
			sleepers = append(sleepers, j)
		}
	}
	// A collection takes a core for some milliseconds. This makes them rare.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	r.pack(sleepers, besideSleepers)

	// Go preempts a spinning goroutine only after 10 ms. With threads to spare,
	// the kernel does it instead, and sooner.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2))
	defer contender.ConfineSpinning()()
	r.pack(spinners, besideSpinners)
}

// pack keeps as many jobs running as -load allows, with the control beside them.
func (r *runner) pack(jobs []job, controlName string) {
	if len(jobs) == 0 {
		return
	}
	ctx, stop := context.WithCancel(r.ctx)
	var control sync.WaitGroup
	defer control.Wait()
	defer stop()
	control.Go(func() { r.control(ctx, controlName) })

	freed := make(chan float64, len(jobs))
	load, running := 0.0, 0
	for len(jobs) > 0 || running > 0 {
		i := slices.IndexFunc(jobs, func(j job) bool { return running == 0 || load+j.load <= r.load })
		if i < 0 {
			load, running = load-<-freed, running-1
			continue
		}
		j := jobs[i]
		jobs, load, running = slices.Delete(jobs, i, i+1), load+j.load, running+1
		go func() {
			r.do(j)
			freed <- j.load
		}()
		time.Sleep(stagger)
	}
}

// control sends bare datagrams over the clean link until ctx ends. Whatever they
// take beyond the path's delay is the harness's doing, or the machine's.
func (r *runner) control(ctx context.Context, name string) {
	c, path := contender.BareUDP(), preset("clean")
	ticks := workload.Ticks{Connections: 2, Hz: 60, Sizes: []int{100}, Unreliable: true}
	var delays workload.Delays
	for {
		result, err := ticks.Run(ctx, c, path, 1, workload.Timing{Measure: 3 * time.Second})
		if err != nil {
			break
		}
		delays = append(delays, result.Delays...)
	}
	if len(delays) > 0 {
		added := milliseconds(delays.Percentile(99) - path.Up.Delay)
		r.progress("%s: %s", name, r.record(job{workload: name, contender: c}, metrics{"added p99": added}))
	}
}

func controlNote(f *report.Figures) string {
	added := func(name string) string {
		return report.Number(median(f, name, contender.BareUDP().Name, "added p99"), 1)
	}
	return fmt.Sprintf("\nThe harness's own share of a p99: %s ms beside Ticklane and quic-go, %s ms beside kcp-go.\n",
		added(besideSleepers), added(besideSpinners))
}
