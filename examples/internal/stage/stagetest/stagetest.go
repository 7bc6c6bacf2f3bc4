// Package stagetest runs the game examples in virtual time.
package stagetest

import (
	"cmp"
	"flag"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticklane/ticklane/examples/internal/stage"
)

var seed = flag.Uint64("network-seed", 1, "seed of the simulated network, for sweeps")

// Play returns the result of a game on a simulated network.
func Play[Result any](t *testing.T, length time.Duration, game func(stage.Network, time.Duration) (Result, error)) (result Result) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		// Time stops with the bubble, so let closes that have no peer run out.
		defer time.Sleep(3 * time.Minute)
		var err error
		if result, err = game(stage.Simulated(*seed), length); err != nil {
			t.Fatal(err)
		}
	})
	return result
}

// Between checks that a figure is from least to most.
func Between[T cmp.Ordered](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if cmp.Less(got, least) || got > most { // Less catches NaN too
		t.Errorf("%s: got %v, want %v to %v", what, got, least, most)
	}
}
