package main

import (
	"errors"
	"maps"
	"testing"
)

func TestDecodeReversesEncode(t *testing.T) {
	// Over two seconds, entities move, come into sight and leave it.
	earlier, now := observe(1, 10), observe(1, 50)
	for _, base := range []snapshot{{}, earlier} {
		got, err := decode(now.encode(base), []snapshot{earlier})
		if err != nil || got.tick != now.tick || !maps.Equal(got.cells, now.cells) {
			t.Errorf("against tick %d: got %v, %v, want %v", base.tick, got, err, now)
		}
	}

	msg := now.encode(earlier)
	if _, err := decode(msg, nil); !errors.Is(err, errNoBaseline) {
		t.Errorf("with no baseline: got %v, want %v", err, errNoBaseline)
	}
	for _, bad := range [][]byte{nil, {2}, {2, 0, 0x80}, {2, 0, 2, 2}} {
		if _, err := decode(bad, nil); !errors.Is(err, errMalformed) {
			t.Errorf("%x: got %v, want %v", bad, err, errMalformed)
		}
	}
}
