package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ticklane/ticklane/clock"
	"github.com/ticklane/ticklane/examples/internal/stage"
	"github.com/ticklane/ticklane/rpc"
	"github.com/ticklane/ticklane/transport"
)

const ticksPerShot = 20

// A bot strafes at random, and aims perfectly at what is on its screen.
type bot struct {
	seat int

	clock       *clock.Clock
	replay      replay
	place       int32                    // predicted
	unconfirmed []*Input                 // those for ticks that the server has not reported yet
	shots       []*rpc.Pending[*Verdict] // fired, and not judged yet

	score       score
	corrections []float64 // how far each state moved the prediction, in metres
	lead, lag   time.Duration
}

func (b *bot) run(ctx context.Context, link *stage.Link) error {
	conn, err := link.Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	peer, err := rpc.NewNode(&rpc.Config{Channel: rpcChannel}).Attach(conn)
	if err != nil {
		return err
	}
	referee := NewRefereeAsyncClient(peer)
	b.clock = conn.Clock()

	dice, direction := rand.New(rand.NewPCG(uint64(b.seat), 0)), int32(1)
	for tick := range b.clock.InputTicks(ctx, tickLength) {
		if err := b.receive(conn.Channel(stateChannel)); err != nil {
			return err
		}
		if err := b.collectVerdicts(); err != nil {
			return err
		}
		if dice.IntN(45) == 0 {
			direction = -direction
		}
		// Prediction: the player moves at once, a round trip before the server says so.
		in := &Input{Tick: tick, Direction: direction, Sent: b.clock.Now().UnixNano()}
		b.place, b.unconfirmed = move(b.place, direction), append(b.unconfirmed, in)
		msg, err := proto.Marshal(in)
		if err != nil {
			return err
		}
		if err := conn.Channel(inputChannel).Send(msg); err != nil {
			return err
		}

		// The others are drawn in the past, and that is where the bot aims.
		b.lead, b.lag = b.clock.Lead(), b.clock.Lag()
		if tick%ticksPerShot == 0 && len(b.replay) > 0 {
			seen := b.clock.Now().Add(-b.lag)
			aim := b.replay.place((b.seat+1)%seats, seen, b.clock)
			b.shots = append(b.shots, referee.Fire(ctx, &Shot{Aim: aim, Seen: seen.UnixNano()}))
		}
	}
	return b.clock.Wait(ctx) // says why the ticks ended, if ctx did not
}

func (b *bot) receive(states *transport.Channel) error {
	for {
		msg, ok, err := states.TryReceive(nil)
		if !ok {
			return err
		}
		state := new(State)
		if err := proto.Unmarshal(msg, state); err != nil {
			return err
		}
		if len(state.Places) != seats {
			return fmt.Errorf("state has %d players, want %d", len(state.Places), seats)
		}
		if len(b.replay) > 0 {
			// Lag must cover the age that a state reaches before the next comes.
			b.clock.Observe(b.clock.TickTime(b.replay.latest().Tick, tickLength))
		}
		b.replay.add(state)
		b.reconcile(state)
	}
}

func (b *bot) collectVerdicts() error {
	for ; len(b.shots) > 0 && b.shots[0].Ready(); b.shots = b.shots[1:] {
		verdict, err := b.shots[0].Result()
		if err != nil {
			return err
		}
		b.score.add(verdict)
	}
	return nil
}

// reconcile starts again from the server's word, and replays the inputs that
// it had not yet applied.
func (b *bot) reconcile(state *State) {
	b.unconfirmed = slices.DeleteFunc(b.unconfirmed, func(in *Input) bool { return in.Tick <= state.Tick })
	predicted := b.place
	b.place = state.Places[b.seat]
	for _, in := range b.unconfirmed {
		b.place = move(b.place, in.Direction)
	}
	if b.score.shots > 0 { // the first states only say where the player starts
		b.corrections = append(b.corrections, float64(distance(predicted, b.place))/1000)
	}
}
