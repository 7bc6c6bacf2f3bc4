package transport

import (
	"container/heap"
	"sync"
	"time"

	"github.com/ticklane/ticklane/internal/engine"
)

// A shard is part of an endpoint's connections, by id, with one timer for all
// their deadlines. A deadline moves with almost every packet, but the timer
// is touched only when the earliest moves earlier.
type shard struct {
	endpoint *Endpoint

	mu      sync.Mutex
	conns   map[uint32]*Conn
	alarms  alarms
	timer   *time.Timer
	armedAt time.Duration
	peak    int // of len(conns), since the map was made
}

// An alarm is allocated apart from its Conn, so that the heap's entries share
// cache lines with each other.
type alarm struct {
	at    time.Duration
	index int // in the heap, or -1
	conn  *Conn
}

type alarms []*alarm

func (h alarms) Len() int           { return len(h) }
func (h alarms) Less(i, j int) bool { return h[i].at < h[j].at }

func (h alarms) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *alarms) Push(x any) {
	a, _ := x.(*alarm)
	a.index, *h = len(*h), append(*h, a)
}

func (h *alarms) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last], a.index = nil, -1
	*h = (*h)[:last]
	return a
}

func (s *shard) find(id uint32) *Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conns[id]
}

// add reports whether the connection's id was free.
func (s *shard) add(c *Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns[c.id] != nil {
		return false
	}
	if s.conns == nil {
		s.conns, s.armedAt = make(map[uint32]*Conn), engine.Never
	}
	s.conns[c.id] = c
	s.peak = max(s.peak, len(s.conns))
	heap.Push(&s.alarms, c.alarm)
	return true
}

func (s *shard) remove(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.id)
	heap.Remove(&s.alarms, c.alarm.index)
	if len(s.conns) == 0 && s.timer != nil {
		s.timer.Stop()
		s.armedAt = engine.Never
	}
	if len(s.conns) < s.peak/8 { // neither a map nor a slice shrinks by itself
		s.conns, s.peak = make(map[uint32]*Conn, len(s.conns)), len(s.conns)
		s.alarms = append(alarms(nil), s.alarms...)
		for _, a := range s.alarms {
			s.conns[a.conn.id] = a.conn
		}
	}
}

func (s *shard) appendConns(conns []*Conn) []*Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.alarms {
		conns = append(conns, a.conn)
	}
	return conns
}

func (s *shard) schedule(a *alarm, at, now time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.index >= 0 {
		a.at = at
		heap.Fix(&s.alarms, a.index)
		s.arm(at, now)
	}
}

func (s *shard) arm(at, now time.Duration) {
	if at >= s.armedAt {
		return
	}
	s.armedAt = at
	if s.timer == nil {
		s.timer = time.AfterFunc(at-now, s.ring)
	} else {
		s.timer.Reset(at - now)
	}
}

// ring ticks the connections that are due, and sends their packets together.
func (s *shard) ring() {
	now := s.endpoint.now()
	out := newOutbox()
	defer out.finish()

	s.mu.Lock()
	for len(s.alarms) > 0 && s.alarms[0].at <= now {
		out.errands = append(out.errands, s.alarms[0].conn)
		s.alarms[0].at = engine.Never
		heap.Fix(&s.alarms, 0)
	}
	if s.armedAt = engine.Never; len(s.alarms) > 0 {
		s.arm(s.alarms[0].at, now)
	}
	s.mu.Unlock()

	for _, c := range out.errands {
		c.lockAt(now)
		c.tick()
		out.collect(c)
	}
}
