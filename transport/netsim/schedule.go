package netsim

import "time"

// A schedule is a min-heap of values by the time at which they fall due. Values
// due at the same time come out in the order in which they went in. It does not
// use container/heap, which would allocate for every datagram.
type schedule[T any] struct {
	heap   []scheduled[T]
	pushed uint64
}

type scheduled[T any] struct {
	due   time.Duration
	order uint64
	value T
}

func (s *schedule[T]) before(i, j int) bool {
	a, b := &s.heap[i], &s.heap[j]
	return a.due < b.due || a.due == b.due && a.order < b.order
}

func (s *schedule[T]) push(due time.Duration, value T) {
	s.heap = append(s.heap, scheduled[T]{due, s.pushed, value})
	s.pushed++
	for i := len(s.heap) - 1; i > 0; {
		parent := (i - 1) / 2
		if !s.before(i, parent) {
			break
		}
		s.heap[i], s.heap[parent] = s.heap[parent], s.heap[i]
		i = parent
	}
}

// next returns when the first value falls due.
func (s *schedule[T]) next() (due time.Duration, ok bool) {
	if len(s.heap) == 0 {
		return 0, false
	}
	return s.heap[0].due, true
}

// pop removes the first value, if it is due by now.
func (s *schedule[T]) pop(now time.Duration) (value T, ok bool) {
	if due, ok := s.next(); !ok || due > now {
		return value, false
	}
	value = s.heap[0].value
	last := len(s.heap) - 1
	s.heap[0], s.heap[last] = s.heap[last], scheduled[T]{}
	s.heap = s.heap[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && s.before(child+1, child) {
			child++
		}
		if !s.before(child, i) {
			break
		}
		s.heap[i], s.heap[child] = s.heap[child], s.heap[i]
	}
	return value, true
}
