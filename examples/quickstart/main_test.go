package main

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestReportsDelayAndBytes(t *testing.T) {
	var out strings.Builder
	if err := run(&out, "loss2", 2, 10); err != nil {
		t.Fatal(err)
	}
	// Only lower bounds hold on a busy machine: the link's delay, and the message.
	for pattern, least := range map[string]int{`p50 (\d+)ms`: 50, `(\d+) bytes on the wire`: messageSize} {
		match := regexp.MustCompile(pattern).FindStringSubmatch(out.String())
		if match == nil {
			t.Fatalf("no %q in:\n%s", pattern, &out)
		}
		if got, _ := strconv.Atoi(match[1]); got < least {
			t.Errorf("%s, want at least %d", match[0], least)
		}
	}
}

func TestRefusesBadFlags(t *testing.T) {
	if err := run(nil, "dialup", 0, 1); err == nil || !strings.Contains(err.Error(), "dialup") {
		t.Errorf("unknown link: %v", err)
	}
	if err := run(nil, "clean", 0, 0); err == nil {
		t.Error("no error with nothing to measure")
	}
}
