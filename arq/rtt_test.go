package arq

import (
	"testing"
	"time"
)

// settledRTT returns an estimator that has seen many samples of one value.
func settledRTT(trip time.Duration) *RTT {
	rtt := new(RTT)
	for range 100 {
		rtt.Update(trip, 0)
	}
	return rtt
}

func TestRTTSmoothing(t *testing.T) {
	var rtt RTT
	if got := rtt.Smoothed(); got != initialRTT {
		t.Errorf("with no sample: %v, want %v", got, initialRTT)
	}
	rtt.Guess(time.Second)
	for _, step := range []struct{ elapsed, held, sample, smoothed, deviation int64 }{ // milliseconds
		{80, 0, 80, 80, 20}, // replaces the guess
		{160, 0, 160, 90, 35},
		{110, 20, 90, 90, 26},
	} {
		sample := rtt.Update(time.Duration(step.elapsed)*time.Millisecond, time.Duration(step.held)*time.Millisecond)
		if sample.Milliseconds() != step.sample || rtt.Smoothed().Milliseconds() != step.smoothed ||
			rtt.Deviation().Milliseconds() != step.deviation {
			t.Errorf("%+v: sample %v, smoothed %v, deviation %v", step, sample, rtt.Smoothed(), rtt.Deviation())
		}
	}
}

func TestRTTLimitsAFalseAckDelay(t *testing.T) {
	var rtt RTT
	for range 100 {
		rtt.Update(80*time.Millisecond, 80*time.Millisecond)
	}
	if got := rtt.Smoothed(); got < 40*time.Millisecond {
		t.Errorf("a peer talked a round trip of 80ms down to %v", got)
	}
}

func TestRTTTimeoutAllowsForASlowAcker(t *testing.T) {
	const trip, usual, slow = 100 * time.Millisecond, 25 * time.Millisecond, 60 * time.Millisecond
	rtt := settledRTT(trip)
	rtt.Update(trip+slow, slow)
	if got, want := rtt.Timeout(usual), trip+2*granularity+slow*5/4; got != want {
		t.Errorf("after a slow ack: %v, want %v", got, want)
	}
	for range 100 {
		rtt.Update(trip, 0)
	}
	if got, want := rtt.Timeout(usual), trip+2*granularity+usual; got != want {
		t.Errorf("after prompt ones: %v, want %v", got, want)
	}
}

func BenchmarkRTT(b *testing.B) {
	var rtt RTT
	for b.Loop() {
		rtt.Update(50*time.Millisecond, time.Millisecond)
	}
}
