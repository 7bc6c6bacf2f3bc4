package main

import (
	"context"
	"slices"

	"github.com/ticklane/ticklane/transport"
)

// codeRefused is why the server closes a connection.
const codeRefused = 1

type server struct {
	viewers [seats]*viewer // each seat's latest, for the report
}

func (s *server) run(ctx context.Context, listener *transport.Listener) error {
	room := transport.NewGroup(snapshotChannel)
	go func() {
		for {
			conn, err := listener.AcceptConn(ctx)
			if err != nil {
				return
			}
			if seatOf(conn) < 0 {
				_ = conn.CloseWithError(codeRefused, "not in this match")
				continue
			}
			room.Add(conn)
		}
	}()

	viewers := map[*transport.Conn]*viewer{}
	for tick := range listener.Clock().Ticks(ctx, tickLength) {
		for event := range room.Drain() {
			switch event.Kind {
			case transport.Joined:
				seat := seatOf(event.Conn)
				s.viewers[seat] = &viewer{entity: seat, conn: event.Conn, underway: map[int64]snapshot{}}
				viewers[event.Conn] = s.viewers[seat]
			case transport.Receipted:
				viewers[event.Conn].confirm(event.Receipt)
			case transport.Left:
				delete(viewers, event.Conn)
			}
		}
		room.Hold()
		for conn, v := range viewers {
			if err := v.update(tick); err != nil {
				_ = conn.CloseWithError(codeRefused, err.Error())
			}
		}
		room.Flush()
	}
	return nil
}

func seatOf(conn *transport.Conn) int {
	return slices.IndexFunc(cast[:], func(r role) bool { return r.name == conn.Identity() })
}
