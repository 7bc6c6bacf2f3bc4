package transport

import (
	"context"
	"sync"
)

// A signal is a condition variable that a context can interrupt. It keeps its
// waiters for reuse, so waiting allocates nothing. Its methods need the lock.
type signal struct{ waiting, spare *waiter }

type waiter struct {
	ready chan struct{}
	next  *waiter
}

// wait releases mu until the next broadcast, or until ctx ends.
func (s *signal) wait(ctx context.Context, mu *sync.Mutex) (err error) {
	w := s.spare
	if w == nil {
		w = &waiter{ready: make(chan struct{}, 1)}
	}
	s.spare, w.next, s.waiting = w.next, s.waiting, w
	mu.Unlock()
	if done := ctx.Done(); done == nil {
		<-w.ready
	} else {
		select {
		case <-w.ready:
		case <-done:
			err = ctx.Err()
		}
	}
	mu.Lock()
	if err != nil {
		s.withdraw(w)
	}
	s.spare, w.next = w, s.spare
	return err
}

func (s *signal) withdraw(w *waiter) {
	for link := &s.waiting; *link != nil; link = &(*link).next {
		if *link == w {
			*link = w.next
			return
		}
	}
	<-w.ready // a broadcast came as well
}

func (s *signal) broadcast() {
	for w := s.waiting; w != nil; w = w.next {
		w.ready <- struct{}{}
	}
	s.waiting = nil
}
