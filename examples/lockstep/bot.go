package main

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ticklane/ticklane/examples/internal/stage"
	"github.com/ticklane/ticklane/transport"
)

const (
	// patience is how long a bot hears nothing before it dials again.
	patience       = time.Second
	turnsBeforeBug = 40
)

var errSilence = errors.New("the server went silent")

// A bot chases the coin in its own copy of the world.
type bot struct {
	seat  int
	buggy bool // its simulation goes wrong, once

	mu     sync.Mutex // turns are played as they come, while moves are chosen on time
	world  world
	chosen map[int64]time.Time // by turn
	played time.Time           // when the world last moved

	rejoins       []error         // why each connection was given up
	responses     []time.Duration // from choosing a move to seeing its turn
	longestFreeze time.Duration
}

// run plays until ctx ends, and rejoins whenever it loses its place.
func (b *bot) run(ctx context.Context, link *stage.Link) error {
	for {
		conn, err := link.Dial(ctx)
		if err != nil {
			return err
		}
		err = b.play(ctx, conn)
		_ = conn.CloseWithError(0, "leaving") // Close would wait for a server that may be out of reach
		if ctx.Err() != nil {
			return nil
		}
		b.rejoins = append(b.rejoins, err)
	}
}

func (b *bot) play(ctx context.Context, conn *transport.Conn) error {
	channel := conn.Channel(playChannel)
	msg, err := channel.Receive(ctx, nil)
	if err != nil {
		return err
	}
	if b.world, err = decode[world](msg); err != nil {
		return err
	}
	b.chosen = map[int64]time.Time{}

	ctx, end := context.WithCancelCause(ctx)
	var following sync.WaitGroup
	following.Go(func() { end(b.follow(ctx, channel)) })
	end(b.steer(ctx, conn))
	following.Wait()
	return context.Cause(ctx)
}

// follow plays the server's turns. After a snapshot many come at once, and that
// is all there is to catching up.
func (b *bot) follow(ctx context.Context, channel *transport.Channel) error {
	for {
		msg, err := channel.Receive(ctx, nil)
		if err != nil {
			return err
		}
		t, err := decode[turn](msg)
		if err != nil {
			return err
		}
		b.step(t)
	}
}

func (b *bot) step(t turn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.world.step(t)
	if b.buggy && len(b.responses) == turnsBeforeBug {
		b.world.Scores[b.seat]++
		b.buggy = false
	}

	if at, ok := b.chosen[b.world.Turn]; ok {
		b.responses = append(b.responses, time.Since(at))
		delete(b.chosen, b.world.Turn)
	}
	if !b.played.IsZero() {
		b.longestFreeze = max(b.longestFreeze, time.Since(b.played))
	}
	b.played = time.Now()
}

// steer sends a move for each turn, just early enough to be in time for it.
func (b *bot) steer(ctx context.Context, conn *transport.Conn) error {
	clock := conn.Clock()
	for next := range clock.InputTicks(ctx, turnLength) {
		if conn.Stats().Silence > patience {
			return errSilence
		}
		b.mu.Lock()
		b.chosen[next] = time.Now()
		in := input{
			Turn: next, Move: b.choose(next), Sent: clock.Now().UnixNano(),
			Played: b.world.Turn, Checksum: b.world.checksum(),
		}
		b.mu.Unlock()
		if err := conn.Channel(playChannel).Send(encode(in)); err != nil {
			return err
		}
	}
	return clock.Wait(ctx) // says why the ticks ended, if ctx did not
}

// choose steps towards the coin, but only now and then, since a move takes
// several turns to show.
func (b *bot) choose(next int64) point {
	if next%3 != 0 {
		return point{}
	}
	me, coin := b.world.Players[b.seat], b.world.Coin
	return point{int8(cmp.Compare(coin.X, me.X)), int8(cmp.Compare(coin.Y, me.Y))}
}
