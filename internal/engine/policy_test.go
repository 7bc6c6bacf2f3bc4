package engine_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ticklane/ticklane/arq"
	"github.com/ticklane/ticklane/fec"
	"github.com/ticklane/ticklane/internal/engine"
	"github.com/ticklane/ticklane/transport/netsim"
)

// policyCells returns a policy's delay, bytes and memory at one rate.
func policyCells(t *testing.T, policy arq.Policy, hz int) string {
	const messages = 3000
	g := game{level: fec.Off, channel: engine.ChannelConfig{ARQ: policy}, hz: hz, oneWay: true}
	m := g.start(t, 1, netsim.Lossy(100*time.Millisecond, 0.05))
	m.up.stop = m.up.due + messages*(time.Second/time.Duration(hz))
	read, peak := m.Server.Act, 0
	m.Server.Act = func(now time.Duration) time.Duration {
		defer func() { peak = max(peak, m.Server.Held()) }()
		return read(now)
	}
	if !m.RunUntil(time.Hour, func() bool { return len(m.up.delays) == messages }) {
		t.Fatalf("%v at %d Hz: %d messages arrived", policy, hz, len(m.up.delays))
	}
	p99 := percentile(m.up.delaysFrom(0), 99).Round(10 * time.Millisecond)
	return fmt.Sprintf("%v | %d | %d", p99, m.Client.Out.Stats().Bytes/messages, peak)
}

func TestPolicyTable(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	manual, err := os.ReadFile("../../docs/channels.md")
	if err != nil {
		t.Fatal(err)
	}
	for name, policy := range map[string]arq.Policy{
		"selective repeat": arq.SelectiveRepeat, "go-back-N": arq.GoBackN, "stop-and-wait": arq.StopAndWait,
	} {
		row := fmt.Sprintf("| %s | %s | %s |", name, policyCells(t, policy, 5), policyCells(t, policy, 60))
		if !strings.Contains(string(manual), row) {
			t.Errorf("docs/channels.md lacks the row\n%s", row)
		}
	}
}
