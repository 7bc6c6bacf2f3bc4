package netsim

import (
	"fmt"
	"time"
)

// Lossy returns a path with the given round trip that loses the given share of
// datagrams in each direction.
func Lossy(roundTrip time.Duration, loss float64) Path {
	return Symmetric(Link{Delay: roundTrip / 2, Loss: loss})
}

// WiFi returns a crowded radio link: a 60 ms round trip, 1% loss, up to 10 ms
// of jitter that keeps order, and both directions dark 5% of the time in spells
// of 30 ms on average.
func WiFi() Path {
	return Symmetric(Link{
		Delay:  30 * time.Millisecond,
		Jitter: 10 * time.Millisecond,
		Loss:   0.01,
		Spells: Spells{Share: 0.05, Mean: 30 * time.Millisecond},
	})
}

// DSL returns a 20 Mbit/s line with a 50 ms round trip and a 250 ms queue, which
// loses the given share of datagrams in each direction.
func DSL(loss float64) Path {
	return Symmetric(Link{Delay: 25 * time.Millisecond, Rate: 20 * Mbps, Queue: 250 * time.Millisecond, Loss: loss})
}

// Preset returns one of the paths that Ticklane is measured on, by name:
//
//	clean, loss2, loss10   Lossy with a 100 ms round trip and 0%, 2%, 10% loss
//	loss20                 Lossy with a 200 ms round trip and 20% loss
//	wifi                   WiFi
//	dsl, dsl2, dsl10       DSL with 0%, 2%, 10% loss
func Preset(name string) (Path, error) {
	switch name {
	case "clean":
		return Lossy(100*time.Millisecond, 0), nil
	case "loss2":
		return Lossy(100*time.Millisecond, 0.02), nil
	case "loss10":
		return Lossy(100*time.Millisecond, 0.10), nil
	case "loss20":
		return Lossy(200*time.Millisecond, 0.20), nil
	case "wifi":
		return WiFi(), nil
	case "dsl":
		return DSL(0), nil
	case "dsl2":
		return DSL(0.02), nil
	case "dsl10":
		return DSL(0.10), nil
	}
	return Path{}, fmt.Errorf("netsim: no preset %q: want clean, loss2, loss10, loss20, wifi, dsl, dsl2 or dsl10", name)
}
