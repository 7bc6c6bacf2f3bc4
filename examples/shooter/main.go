// Shooter synchronises a game as first-person shooters do. The server has the
// last word. Clients run ahead of it, predict their own movement, and reconcile
// with what it reports. Shots are RPCs, judged by rewinding the world to what
// the shooter saw.
//
// Four bots with perfect aim play over real UDP. Rewinding lets three of them
// hit; the fourth is so far away that the cap on the rewind makes it miss.
package main

//go:generate go run github.com/ticklane/ticklane/rpc/cmd/protoc-gen-ticklane shooter.proto

import (
	"fmt"
	"io"
	"log"
	"os"
	"text/tabwriter"
	"time"

	"github.com/ticklane/ticklane/examples/internal/stage"
	"github.com/ticklane/ticklane/transport"
	"github.com/ticklane/ticklane/transport/netsim"
)

const (
	rpcChannel = iota
	inputChannel
	stateChannel
)

var channels = []transport.ChannelConfig{
	rpcChannel:   {Delivery: transport.ReliableOrdered},
	inputChannel: {Delivery: transport.ReliableUnordered},
	stateChannel: {Delivery: transport.Sequenced},
}

type role struct {
	name string
	path netsim.Path
}

var cast = [seats]role{
	{"near", netsim.Lossy(20*time.Millisecond, 0)},
	{"wifi", netsim.WiFi()},
	{"lossy", netsim.Lossy(100*time.Millisecond, 0.10)},
	{"far", netsim.Lossy(500*time.Millisecond, 0)},
}

func main() {
	g, err := play(stage.Loopback(), 10*time.Second)
	if err != nil {
		log.Fatal(err)
	}
	g.print(os.Stdout)
}

type game struct {
	server server
	bots   [seats]bot
}

func play(network stage.Network, length time.Duration) (*game, error) {
	g := new(game)
	match := stage.Match{Channels: channels, Serve: g.server.run}
	for seat, r := range cast {
		g.bots[seat].seat = seat
		g.server.players[seat].place = int32(seat+1) * arenaWidth / (seats + 1)
		match.Players = append(match.Players, stage.Player{Name: r.name, Path: r.path, Play: g.bots[seat].run})
	}
	return g, match.Run(network, length)
}

func (g *game) print(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "player\truns ahead\tsees behind\tlate inputs\tcorrection p50, p99\trewind\tshots\thits\twithout rewind")
	for seat, b := range g.bots {
		p, s := g.server.players[seat], b.score
		fmt.Fprintf(table, "%s\t%d ms\t%d ms\t%d of %d\t%.1f m, %.1f m\t%d ms\t%d\t%d%%\t%d%%\n",
			cast[seat].name, b.lead.Milliseconds(), b.lag.Milliseconds(), p.tardy, p.received,
			stage.Percentile(b.corrections, 50), stage.Percentile(b.corrections, 99),
			stage.Percentile(s.rewinds, 50).Milliseconds(),
			s.shots, s.percent(s.hits), s.percent(s.hitsWithoutRewind))
	}
	table.Flush()
}
