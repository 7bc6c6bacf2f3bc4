package transport_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ticklane/ticklane/transport"
)

func drain(g *transport.Group) (events []transport.Event) {
	for e := range g.Drain() {
		e.Message = bytes.Clone(e.Message)
		events = append(events, e)
	}
	return events
}

// expectEvents drains g. It compares errors with errors.Is.
func expectEvents(t testing.TB, g *transport.Group, want ...transport.Event) {
	t.Helper()
	got := drain(g)
	if !slices.EqualFunc(got, want, func(a, b transport.Event) bool {
		return a.Kind == b.Kind && a.Conn == b.Conn && a.Channel == b.Channel && a.Receipt == b.Receipt &&
			bytes.Equal(a.Message, b.Message) && errors.Is(a.Err, b.Err)
	}) {
		t.Errorf("drained %+v, want %+v", got, want)
	}
}

// seat connects players, and adds them to g with their joins drained.
func (w *world) seat(g *transport.Group, players int, config *transport.Config) (room []session) {
	w.Helper()
	for range players {
		s := w.connect(cleanPath, config)
		g.Add(s.server)
		expectEvents(w, g, transport.Event{Kind: transport.Joined, Conn: s.server})
		room = append(room, s)
	}
	pass(5 * time.Second) // for the handshakes' last packets
	return room
}

func TestGroupReportsMembersLife(t *testing.T) {
	config := channelsOf(transport.ReliableOrdered, transport.Unreliable, transport.ReliableOrdered)
	simulateSession(t, cleanPath, config, func(w *world, s session) {
		g, c := transport.NewGroup(1, 2), s.server
		expectEvents(w, g)
		noError(w, errors.Join(s.client.Channel(0).Send([]byte("call")), s.client.Channel(2).Send([]byte("early"))))
		pass(roundTrip)
		g.Add(c)
		g.Add(c)
		if members := slices.Collect(g.Members()); g.Len() != 1 || !slices.Equal(members, []*transport.Conn{c}) {
			w.Errorf("%d members: %v", g.Len(), members)
		}
		expectEvents(w, g,
			transport.Event{Kind: transport.Joined, Conn: c},
			transport.Event{Kind: transport.Received, Conn: c, Channel: 2, Message: []byte("early")})

		noError(w, c.Channel(1).SendWithReceipt(nil, 42))
		pass(time.Second)
		expectEvents(w, g, transport.Event{Kind: transport.Receipted, Conn: c, Channel: 1, Receipt: transport.Receipt{Tag: 42, Delivered: true}})

		noError(w, errors.Join(s.client.Channel(2).Send([]byte("bye")), s.client.Close()))
		pass(time.Second)
		expectEvents(w, g,
			transport.Event{Kind: transport.Received, Conn: c, Channel: 2, Message: []byte("bye")},
			transport.Event{Kind: transport.Left, Conn: c, Err: io.EOF})
		expectEvents(w, g)
		expectMessages(w, c.Channel(0), []byte("call")) // not the group's to take
		if g.Len() != 0 {
			w.Errorf("%d members are left", g.Len())
		}
	})
}

func TestGroupDepartures(t *testing.T) {
	config := channelsOf(transport.ReliableOrdered)
	simulate(t, config, func(w *world) {
		g := transport.NewGroup(0)
		room := w.seat(g, 4, config)
		departure := func(s session) error {
			w.Helper()
			var events []transport.Event
			for len(events) == 0 {
				noError(w, g.Wait(w.Context()))
				events = drain(g)
			}
			if len(events) != 1 || events[0].Kind != transport.Left || events[0].Conn != s.server {
				w.Fatalf("drained %+v, want one departure", events)
			}
			return events[0].Err
		}
		g.Remove(room[0].server)
		g.Remove(room[0].server)
		wantError(w, departure(room[0]), transport.ErrRemoved)
		expectAlive(w, room[0].client, room[0].server)

		noError(w, room[1].server.Close())
		wantError(w, departure(room[1]), net.ErrClosed)

		noError(w, room[2].client.CloseWithError(3, "rage quit"))
		wantClose(w, departure(room[2]), transport.CloseError{Cause: transport.CauseApplication, Code: 3, Reason: "rage quit", Remote: true})

		room[3].host.SetPath(darkPath)
		wantCause(w, departure(room[3]), transport.CauseSilence)

		g.Add(room[1].server) // too late
		expectEvents(w, g,
			transport.Event{Kind: transport.Joined, Conn: room[1].server},
			transport.Event{Kind: transport.Left, Conn: room[1].server, Err: net.ErrClosed})
	})
}

func TestGroupWait(t *testing.T) {
	config := channelsOf(transport.Unreliable, transport.Unreliable)
	simulate(t, config, func(w *world) {
		g := transport.NewGroup(0)
		s := w.seat(g, 1, config)[0]
		noError(w, s.client.Channel(1).Send(nil))
		wantError(w, g.Wait(within(w, 2*keepAlive)), context.DeadlineExceeded)
		noError(w, s.client.Channel(0).Send(nil))
		if took := timed(func() { noError(w, g.Wait(w.Context())) }); took != oneWay {
			w.Errorf("Wait returned after %v", took)
		}
		expectEvents(w, g, transport.Event{Kind: transport.Received, Conn: s.server})
	})
}

func TestDrainIsBoundedAndFair(t *testing.T) {
	config := channelsOf(transport.ReliableOrdered, transport.ReliableOrdered)
	simulate(t, config, func(w *world) {
		g := transport.NewGroup(0, 1)
		room := w.seat(g, 2, config)
		const flood, quota = 1000, 64
		for n := range flood {
			noError(w, room[0].client.Channel(0).Send(numbered(n, 4)))
		}
		pass(time.Second)
		noError(w, errors.Join(room[0].client.Channel(1).Send([]byte("quiet")), room[1].client.Channel(0).Send([]byte("quiet"))))
		pass(time.Second)

		events := drain(g)
		first := len(events)
		events = slices.DeleteFunc(events, func(e transport.Event) bool { return string(e.Message) == "quiet" })
		if first != quota+1 || len(events) != quota-1 {
			w.Fatalf("the first drain had %d events, %d of them the flood's", first, len(events))
		}
		var numbers []int
		for _, e := range events {
			numbers = append(numbers, numberOf(w, e.Message))
		}
		for range flood { // a loop that breaks loses nothing
			for e := range g.Drain() {
				numbers = append(numbers, numberOf(w, e.Message))
				break
			}
		}
		if !slices.Equal(numbers, upTo(flood)) {
			w.Errorf("the flood arrived as %v", numbers)
		}
	})
}

func TestMovingBetweenGroupsLosesNoMessage(t *testing.T) {
	simulateSession(t, roughPath, channelsOf(transport.ReliableOrdered), func(w *world, s session) {
		const count = 600
		groups := []*transport.Group{transport.NewGroup(0), transport.NewGroup(0)}
		groups[0].Add(s.server)
		var mu sync.Mutex
		var numbers []int
		var rooms sync.WaitGroup
		ctx := within(w, 20*time.Second)
		for i, g := range groups {
			rooms.Go(func() {
				for present := false; g.Wait(ctx) == nil; {
					for e := range g.Drain() {
						if present == (e.Kind == transport.Joined) {
							w.Errorf("group %d: %v when present is %v", i, e.Kind, present)
						}
						if present = e.Kind != transport.Left; e.Kind == transport.Received {
							mu.Lock()
							numbers = append(numbers, numberOf(w, e.Message))
							mu.Unlock()
							groups[1-i].Add(e.Conn)
						}
					}
				}
			})
		}
		for n := range count {
			noError(w, s.client.Channel(0).Send(numbered(n, 10)))
			groups[n%2].Add(s.server) // a third goroutine moves it too
			time.Sleep(time.Duration(n%3) * frame)
		}
		rooms.Wait()
		if slices.Sort(numbers); !slices.Equal(numbers, upTo(count)) || groups[0].Len()+groups[1].Len() != 1 {
			w.Errorf("%d of %d messages arrived, in groups of %d and %d", len(numbers), count, groups[0].Len(), groups[1].Len())
		}
	})
}

func TestGroupsWithSeparateChannelsShareMember(t *testing.T) {
	config := channelsOf(transport.ReliableOrdered, transport.ReliableOrdered)
	simulate(t, config, func(w *world) {
		match, guild := transport.NewGroup(0), transport.NewGroup(1, 5) // no connection has channel 5
		s := w.seat(match, 1, config)[0]
		guild.Add(s.server)
		noError(w, errors.Join(s.client.Channel(0).Send([]byte("move")), s.client.Channel(1).Send([]byte("chat"))))
		pass(roundTrip)
		expectEvents(w, match, transport.Event{Kind: transport.Received, Conn: s.server, Message: []byte("move")})
		expectEvents(w, guild,
			transport.Event{Kind: transport.Joined, Conn: s.server},
			transport.Event{Kind: transport.Received, Conn: s.server, Channel: 1, Message: []byte("chat")})
	})
}

func TestDrainSurvivesRecoveredPanic(t *testing.T) {
	config := channelsOf(transport.ReliableOrdered)
	simulate(t, config, func(w *world) {
		g := transport.NewGroup(0)
		s := w.seat(g, 1, config)[0]
		noError(w, errors.Join(s.client.Channel(0).Send([]byte("bad")), s.client.Channel(0).Send([]byte("good"))))
		pass(roundTrip)
		func() {
			defer func() { _ = recover() }()
			for range g.Drain() {
				panic("a bug in the game")
			}
		}()
		expectEvents(w, g, transport.Event{Kind: transport.Received, Conn: s.server, Message: []byte("good")})
	})
}

// The cost of a drain should not depend on the members that have no events.
func BenchmarkDrain(b *testing.B) {
	for _, members := range []int{10, 1000} {
		b.Run(fmt.Sprintf("members=%d", members), func(b *testing.B) {
			config := channelsOf(transport.Unreliable)
			l, g := listenLoopback(b, config), transport.NewGroup(0)
			clients := transport.NewEndpoint(must(net.ListenPacket("udp", "127.0.0.1:0"))(b), nil)
			defer clients.Close()
			var last *transport.Conn
			for range members {
				client := must(clients.Dial(b.Context(), l.Addr(), config))(b)
				b.Cleanup(func() { client.Close() })
				last = accept(b, l)
				g.Add(last)
			}
			drain(g)
			for b.Loop() {
				g.Remove(last)
				g.Add(last)
				if events := drain(g); len(events) != 2 {
					b.Fatalf("%d events, want a departure and a join", len(events))
				}
			}
		})
	}
}
