package main

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ticklane/ticklane/clock"
	"github.com/ticklane/ticklane/rpc"
	"github.com/ticklane/ticklane/transport"
)

const (
	// maxRewind protects the target: with no cap, a slow or lying shooter could
	// hit someone who reached cover long ago.
	maxRewind = 300 * time.Millisecond
	// inputBuffer is how many ticks early an input may come. It can be small,
	// because clients time their inputs to arrive just before they are needed.
	inputBuffer = 16
	// stunTicks is how long a hit stops a player, which no client can predict.
	stunTicks = 3
)

// codeRefused is why the server closes a connection.
const codeRefused = 1

// A server's state belongs to its one loop, which runs the RPC handlers too.
type server struct {
	clock   *clock.Clock
	players [seats]player
	replay  replay
}

type player struct {
	place     int32
	direction int32
	stunned   int
	inputs    [inputBuffer]*Input // by tick

	received, tardy int
}

func (s *server) run(ctx context.Context, listener *transport.Listener) error {
	s.clock = listener.Clock()
	s.replay.add(s.state(0))
	room, node := transport.NewGroup(inputChannel), rpc.NewNode(&rpc.Config{Channel: rpcChannel})
	if err := RegisterRefereeServer(node, s, rpc.OnPoll); err != nil {
		return err
	}
	go s.admit(ctx, listener, room, node)

	for tick := range s.clock.Ticks(ctx, tickLength) {
		for event := range room.Drain() {
			if event.Kind == transport.Received {
				s.receive(event.Conn, event.Message, tick)
			}
		}
		for seat := range s.players {
			s.players[seat].step(tick)
		}
		node.Poll()
		if tick%ticksPerState != 0 {
			continue
		}
		s.replay.add(s.state(tick))
		msg, err := proto.Marshal(s.replay.latest())
		if err != nil {
			return err
		}
		if err := room.Broadcast(stateChannel, msg); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) admit(ctx context.Context, listener *transport.Listener, room *transport.Group, node *rpc.Node) {
	for {
		conn, err := listener.AcceptConn(ctx)
		if err != nil {
			return
		}
		if seatOf(conn) < 0 {
			_ = conn.CloseWithError(codeRefused, "not in this match")
			continue
		}
		if _, err := node.Attach(conn); err != nil {
			_ = conn.CloseWithError(codeRefused, err.Error())
			continue
		}
		room.Add(conn)
	}
}

func seatOf(conn *transport.Conn) int {
	return slices.IndexFunc(cast[:], func(r role) bool { return r.name == conn.Identity() })
}

func (s *server) receive(conn *transport.Conn, msg []byte, tick int64) {
	in := new(Input)
	if err := proto.Unmarshal(msg, in); err != nil {
		_ = conn.CloseWithError(codeRefused, "bad input")
		return
	}
	conn.Clock().Observe(time.Unix(0, in.Sent))
	p := &s.players[seatOf(conn)]
	p.received++
	switch {
	case in.Tick < tick:
		p.tardy++
	case in.Tick < tick+inputBuffer:
		p.inputs[in.Tick%inputBuffer] = in
	}
}

// step applies the tick's input. Without one, the player keeps going.
func (p *player) step(tick int64) {
	if in := p.inputs[tick%inputBuffer]; in.GetTick() == tick {
		p.direction = in.GetDirection()
	}
	if p.stunned > 0 {
		p.stunned--
		return
	}
	p.place = move(p.place, p.direction)
}

func (s *server) state(tick int64) *State {
	state := &State{Tick: tick}
	for _, p := range s.players {
		state.Places = append(state.Places, p.place)
	}
	return state
}

// Fire implements RefereeServer.
func (s *server) Fire(ctx context.Context, shot *Shot) (*Verdict, error) {
	shooter, now := seatOf(rpc.PeerFrom(ctx).Conn()), s.clock.Now()
	rewind := min(max(now.Sub(time.Unix(0, shot.Seen)), 0), maxRewind)
	verdict := &Verdict{Rewind: int64(rewind)}
	for seat := range s.players {
		if seat == shooter {
			continue
		}
		target := &s.players[seat]
		if distance(shot.Aim, target.place) <= halfWidth {
			verdict.HitWithoutRewind = true
		}
		if distance(shot.Aim, s.replay.place(seat, now.Add(-rewind), s.clock)) <= halfWidth {
			verdict.Hit, target.stunned = true, stunTicks
		}
	}
	return verdict, nil
}
