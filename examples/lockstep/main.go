// Lockstep synchronises a game by sending nothing but moves, as strategy games
// do. The server gathers them into fixed turns and waits for no one, and every
// machine runs the same integer simulation.
//
// Four bots play over real UDP. One has a bug that the checksums catch, and one
// loses its network for two seconds; both rejoin from a snapshot.
package main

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

const playChannel = 0

var channels = []transport.ChannelConfig{playChannel: {Delivery: transport.ReliableOrdered}}

const (
	roundTrip = 100 * time.Millisecond
	outage    = 2 * time.Second
)

type role struct {
	name  string
	path  netsim.Path
	buggy bool
}

var cast = [seats]role{
	{name: "wifi", path: netsim.WiFi()},
	{name: "lossy", path: netsim.Lossy(roundTrip, 0.10)},
	{name: "buggy", path: netsim.Lossy(roundTrip, 0.02), buggy: true},
	{name: "dropped", path: netsim.Symmetric(netsim.Link{
		Delay: roundTrip / 2, Outages: []netsim.Outage{{Start: 4 * time.Second, Length: outage}},
	})},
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
	g := &game{server: server{seed: 2026}}
	match := stage.Match{Channels: channels, Serve: g.server.run}
	for seat, r := range cast {
		g.bots[seat] = bot{seat: seat, buggy: r.buggy}
		match.Players = append(match.Players, stage.Player{Name: r.name, Path: r.path, Play: g.bots[seat].run})
	}
	return g, match.Run(network, length)
}

// inSync reports whether a bot ended with a world that the server had too.
func (g *game) inSync(seat int) bool {
	w := &g.bots[seat].world
	return g.server.checksums[w.Turn] == w.checksum()
}

func (g *game) print(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "player\tcoins\tmove shows after\tp99\tlate moves\tlongest freeze\tturns behind\tin sync")
	for seat := range g.bots {
		b := &g.bots[seat]
		fmt.Fprintf(table, "%s\t%d\t%d ms\t%d ms\t%d of %d\t%d ms\t%d\t%t\n",
			cast[seat].name, g.server.world.Scores[seat],
			stage.Percentile(b.responses, 50).Milliseconds(), stage.Percentile(b.responses, 99).Milliseconds(),
			g.server.tardy[seat], g.server.moves[seat], b.longestFreeze.Milliseconds(),
			g.server.world.Turn-b.world.Turn, g.inSync(seat))
	}
	table.Flush()
	fmt.Fprintf(out, "\nNo turn was more than %d ms late. Checksums caught %q.\n",
		g.server.slowestTurn.Milliseconds(), g.server.desyncs)
	for seat := range g.bots {
		for _, cause := range g.bots[seat].rejoins {
			fmt.Fprintf(out, "%s rejoined from a snapshot after: %v\n", cast[seat].name, cause)
		}
	}
}
