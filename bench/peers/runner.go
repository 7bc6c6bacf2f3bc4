package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ticklane/ticklane/bench/peers/internal/contender"
	"github.com/ticklane/ticklane/bench/peers/internal/report"
	"github.com/ticklane/ticklane/bench/peers/internal/workload"
)

// jobTimeout ends a measurement that is stuck. The longest takes about a minute.
const jobTimeout = 2 * time.Minute

// A job is one measurement of one contender.
type job struct {
	workload  string
	contender contender.Contender
	load      float64 // its share of the -load flag, when it runs beside others
	measure   func(ctx context.Context) (metrics, error)
}

// metrics are what a job measured, by name. A job that fails may still have some.
type metrics map[string]float64

func (j job) name() string { return j.workload + "/" + j.contender.Name }

// A runner runs jobs, shows their progress and gathers their figures.
type runner struct {
	options
	ctx     context.Context
	start   time.Time
	section string
	figures *report.Figures

	mu                sync.Mutex
	started, finished int
	failures          []error
}

// timing returns the given timing, cut down under -short.
func (r *runner) timing(warmUp, measure time.Duration) workload.Timing {
	if r.short {
		measure /= 3
	}
	return workload.Timing{WarmUp: warmUp, Measure: measure}
}

// repeats returns how many seeds or repetitions to take where a table calls for n.
func (r *runner) repeats(n int) uint64 {
	if r.short {
		n = 1
	}
	return uint64(cmp.Or(r.seeds, n))
}

func (r *runner) selected(jobs []job) []job {
	jobs = slices.DeleteFunc(jobs, func(j job) bool { return !r.only.MatchString(j.name()) })
	r.started += len(jobs)
	if len(jobs) > 0 {
		r.progress("%d measurements", len(jobs))
	}
	return jobs
}

// oneByOne runs jobs that need the machine to themselves.
func (r *runner) oneByOne(jobs []job) {
	for _, j := range r.selected(jobs) {
		debug.FreeOSMemory() // now, and not in the background of the next job
		r.do(j)
	}
}

func (r *runner) do(j job) {
	ctx, cancel := context.WithTimeout(r.ctx, jobTimeout)
	defer cancel()
	m, err := j.measure(ctx)
	summary := r.record(j, m)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		summary += " FAILED: " + err.Error()
		r.failures = append(r.failures, fmt.Errorf("%s: %w", j.name(), err))
	}
	r.finished++
	r.progress("%d/%d %s: %s", r.finished, r.started, j.name(), summary)
}

func (r *runner) record(j job, m metrics) (summary string) {
	var parts []string
	for metric, value := range m {
		r.figures.Add(report.Key{Workload: j.workload, Contender: j.contender.Name, Metric: metric}, value)
		parts = append(parts, metric+" "+report.Number(value, 2))
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

func (r *runner) progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0f s %s: %s\n", time.Since(r.start).Seconds(), r.section, fmt.Sprintf(format, args...))
}

// profilePath returns where a measurement's profile goes, or "" if none is wanted.
func (r *runner) profilePath(workload, contender string) string {
	if r.profiles == "" {
		return ""
	}
	return filepath.Join(r.profiles, strings.ReplaceAll(workload+"-"+contender, " ", "-")+".pprof")
}

// profiled makes j write a CPU profile of this process, if those are wanted.
func (r *runner) profiled(j job) job {
	path, measure := r.profilePath(j.workload, j.contender.Name), j.measure
	if path == "" {
		return j
	}
	j.measure = func(ctx context.Context) (metrics, error) {
		file, err := os.Create(path)
		if err != nil {
			return nil, err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
			return nil, errors.Join(err, file.Close())
		}
		m, err := measure(ctx)
		pprof.StopCPUProfile()
		return m, errors.Join(err, file.Close())
	}
	return j
}

// measured returns m, unless the measurement that it comes from failed.
func measured(m metrics, err error) (metrics, error) {
	if err != nil {
		return nil, err
	}
	return m, nil
}

func milliseconds(d time.Duration) float64 {
	if d == workload.Never {
		return report.Never
	}
	return float64(d) / float64(time.Millisecond)
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// median returns one figure, or NaN if it was not measured.
func median(f *report.Figures, workload, contender, metric string) float64 {
	return f.Median(report.Key{Workload: workload, Contender: contender, Metric: metric})
}
