package main

import (
	"github.com/ticklane/ticklane/bench/peers/internal/contender"
	"github.com/ticklane/ticklane/fec"
	"github.com/ticklane/ticklane/transport"
)

// The contenders that more than one section measures.
var (
	channel      = contender.Channel(transport.ReliableOrdered, fec.Balanced)
	lowBandwidth = contender.Channel(transport.ReliableOrdered, fec.LowBandwidth)
	stream       = contender.Stream()
	quicGo       = contender.QUIC()
	kcpGo        = contender.KCP()
	kcp10p3      = contender.KCPWithFEC(10, 3)
	kcp1p2       = contender.KCPWithFEC(1, 2)
)

// tickPeers returns the peers' settings for small messages.
func tickPeers() []contender.Contender {
	return []contender.Contender{quicGo, kcpGo, kcp10p3, kcp1p2}
}

// repairSettings returns a channel at each level of repair, from least to most.
func repairSettings(delivery transport.Delivery) (settings []contender.Contender) {
	for _, level := range []fec.Level{fec.Off, fec.LowBandwidth, fec.Balanced, fec.LowestDelay} {
		settings = append(settings, contender.Channel(delivery, level))
	}
	return settings
}

// serverContenders returns those that can be asked to serve in a process of their own.
func serverContenders() []contender.Contender {
	return []contender.Contender{channel, stream, quicGo, kcpGo}
}

func names(contenders []contender.Contender) (names []string) {
	for _, c := range contenders {
		names = append(names, c.Name)
	}
	return names
}
