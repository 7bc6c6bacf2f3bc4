package engine

import (
	"cmp"
	"time"

	"github.com/ticklane/ticklane/arq"
	"github.com/ticklane/ticklane/congestion"
	"github.com/ticklane/ticklane/fec"
	"github.com/ticklane/ticklane/internal/wire"
)

const (
	// DefaultMemory lets one lane fill 1 Gbit/s at 100 ms, both ways.
	DefaultMemory = 64 << 20
	// AllCapabilities is everything that this engine implements.
	AllCapabilities = wire.CanCumulativeARQ | wire.CanClock |
		wire.CanSlidingRepair | wire.CanXORRepair | wire.CanBlockRepair

	// maxWindow is where a lane's window stops growing, memory permitting.
	maxWindow = 32 << 20
)

// A Config is shared, unchanged, by many connections. The caller has validated
// it and filled in every default.
type Config struct {
	Channels      []ChannelConfig
	Capabilities  wire.Capabilities
	IdleTimeout   time.Duration
	KeepAlive     time.Duration
	MaxDatagram   int
	MaxSendRate   int64 // bytes a second; zero for no cap
	Memory        int   // at least MinMemory
	Repair        fec.Level
	NewController func() congestion.Controller
	// RotateAfter is how many packets a key seals; zero for the usual number.
	RotateAfter uint64
}

// A ChannelConfig describes one channel.
type ChannelConfig struct {
	Delivery       wire.Delivery
	ARQ            arq.Policy
	FEC            fec.Code
	Priority       int
	Weight         int
	Lifetime       time.Duration // zero for none
	MaxMessageSize int
	QueueSize      int
}

// FillDefaults replaces the zeros that stand for defaults.
func (ch *ChannelConfig) FillDefaults() {
	size, queue := 64<<10, 256<<10
	if ch.Delivery.Reliable() {
		size, queue = 1<<20, 1<<20
	}
	ch.MaxMessageSize, ch.QueueSize = cmp.Or(ch.MaxMessageSize, size), cmp.Or(ch.QueueSize, queue)
	ch.Weight = cmp.Or(ch.Weight, 1)
}

func (cfg *Config) params() wire.Params {
	p := wire.Params{Capabilities: cfg.Capabilities, IdleTimeout: cfg.IdleTimeout, MaxDatagram: cfg.MaxDatagram}
	for _, ch := range cfg.Channels {
		p.Channels = append(p.Channels, wire.ChannelParams{
			Delivery:       ch.Delivery,
			Cumulative:     ch.ARQ != arq.SelectiveRepeat,
			MaxMessageSize: uint32(ch.MaxMessageSize),
		})
	}
	return p
}

// MinMemory returns what the lanes can come to hold with their windows at the
// smallest.
func (cfg *Config) MinMemory() int {
	total := streamQueueSize + 2*wire.InitialCredit
	for _, ch := range cfg.Channels {
		// A message may start with one byte of room, in the queue and in each window.
		total += ch.QueueSize + 2*wire.InitialCredit + 3*ch.MaxMessageSize
		if !ch.Delivery.Reliable() {
			total += inboxSize + (1+partialMessages)*ch.MaxMessageSize
		}
	}
	return total
}

// windowLimit shares the rest of Memory among both directions of every lane,
// so that flow control itself keeps a connection within its budget.
func (cfg *Config) windowLimit() uint64 {
	spare := (cfg.Memory - cfg.MinMemory()) / (2 * (1 + len(cfg.Channels)))
	return uint64(min(wire.InitialCredit+spare, maxWindow))
}
