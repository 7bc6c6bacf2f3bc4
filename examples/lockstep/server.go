package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ticklane/ticklane/transport"
)

const (
	// A joining player gets the last snapshot and the turns played since.
	turnsPerSnapshot = 40
	// memory is how many turns back a checksum is checked, and how many ahead
	// a move is kept.
	memory = 200
	// pollInterval is well under a turn, because the time that a move waits to
	// be read counts as delay, and lengthens its player's lead.
	pollInterval = turnLength / 5
)

// Why the server closes a connection.
const (
	codeDesync = iota + 1
	codeReplaced
	codeRefused
)

type server struct {
	seed  uint64
	room  *transport.Group
	conns [seats]*transport.Conn

	world     world
	planned   map[int64]turn
	checksums map[int64]uint64
	snapshot  world
	since     []turn

	desyncs      []string // who diverged, in order
	moves, tardy [seats]int
	slowestTurn  time.Duration // how late the server ever was
}

// run plays each turn when its time comes, with whatever moves have come.
func (s *server) run(ctx context.Context, listener *transport.Listener) error {
	clock := listener.Clock()
	s.world = world{Seed: s.seed, Turn: clock.Tick(clock.Now(), turnLength), Coin: point{5, 9}}
	s.snapshot, s.planned, s.checksums = s.world, map[int64]turn{}, map[int64]uint64{}
	s.room = transport.NewGroup(playChannel)
	arrivals := make(chan *transport.Conn)
	go admit(ctx, listener, arrivals)

	for range clock.Ticks(ctx, pollInterval) {
		select {
		case conn := <-arrivals:
			s.seat(conn)
		default:
		}
		for event := range s.room.Drain() {
			if event.Kind == transport.Received {
				s.receive(event.Conn, event.Message)
			}
		}
		for s.world.Turn < clock.Tick(clock.Now(), turnLength) {
			if err := s.play(); err != nil {
				return err
			}
			s.slowestTurn = max(s.slowestTurn, clock.Now().Sub(clock.TickTime(s.world.Turn, turnLength)))
		}
	}
	return nil
}

// admit leaves it to the loop to add players to the room, so that no turn is
// broadcast to one before its snapshot.
func admit(ctx context.Context, listener *transport.Listener, arrivals chan<- *transport.Conn) {
	for {
		conn, err := listener.AcceptConn(ctx)
		if err != nil {
			return
		}
		select {
		case arrivals <- conn:
		case <-ctx.Done():
			_ = conn.CloseWithError(codeRefused, "game over")
		}
	}
}

// seat gives a player its place, new or old, and what it needs to catch up.
func (s *server) seat(conn *transport.Conn) {
	seat := slices.IndexFunc(cast[:], func(r role) bool { return r.name == conn.Identity() })
	if seat < 0 {
		_ = conn.CloseWithError(codeRefused, "not in this match")
		return
	}
	if old := s.conns[seat]; old != nil {
		_ = old.CloseWithError(codeReplaced, "rejoined")
	}
	s.conns[seat] = conn

	channel := conn.Channel(playChannel)
	err := channel.Send(encode(s.snapshot))
	for _, t := range s.since {
		err = errors.Join(err, channel.Send(encode(t)))
	}
	if err != nil {
		_ = conn.CloseWithError(codeRefused, "cannot catch up")
		return
	}
	s.room.Add(conn)
}

func (s *server) receive(conn *transport.Conn, msg []byte) {
	seat := slices.Index(s.conns[:], conn)
	in, err := decode[input](msg)
	if seat < 0 || err != nil || in.Turn > s.world.Turn+memory {
		_ = conn.CloseWithError(codeRefused, "bad input")
		return
	}
	conn.Clock().Observe(time.Unix(0, in.Sent))

	if want, ok := s.checksums[in.Played]; ok && in.Checksum != want {
		s.desyncs, s.conns[seat] = append(s.desyncs, conn.Identity()), nil
		_ = conn.CloseWithError(codeDesync, fmt.Sprintf("desync at turn %d", in.Played))
		return
	}
	s.moves[seat]++
	if in.Turn <= s.world.Turn {
		s.tardy[seat]++ // the turn went ahead, and this player stood still
		return
	}
	t := s.planned[in.Turn]
	t.Moves[seat] = in.Move
	s.planned[in.Turn] = t
}

func (s *server) play() error {
	t := s.planned[s.world.Turn+1]
	s.world.step(t)
	s.checksums[s.world.Turn] = s.world.checksum()
	delete(s.planned, s.world.Turn)
	delete(s.checksums, s.world.Turn-memory)
	if s.since = append(s.since, t); len(s.since) == turnsPerSnapshot {
		s.snapshot, s.since = s.world, s.since[:0]
	}
	return s.room.Broadcast(playChannel, encode(t))
}
