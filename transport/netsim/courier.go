package netsim

import (
	"sync"
	"time"
)

// A courier hands over each value when it falls due on the real clock, or on
// synctest's. Its lock also guards the Network or Relay that embeds it, and is
// held while deliver runs. It has no goroutine between deliveries.
type courier[T any] struct {
	mu      sync.Mutex
	origin  time.Time
	deliver func(due time.Duration, value T)
	pending schedule[T]
	timer   *time.Timer
	armed   bool
	armedAt time.Duration
}

func (c *courier[T]) start(deliver func(time.Duration, T)) {
	c.origin, c.deliver = time.Now(), deliver
	c.timer = time.AfterFunc(time.Hour, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.armed = false
		c.flush(c.now())
	})
	c.timer.Stop()
}

func (c *courier[T]) now() time.Duration { return time.Since(c.origin) }

// flush delivers what is due by now, and sets the timer for the rest.
func (c *courier[T]) flush(now time.Duration) {
	for {
		due, ok := c.pending.next()
		if !ok {
			return
		}
		if due > now {
			if !c.armed || due < c.armedAt {
				c.armed, c.armedAt = true, due
				c.timer.Reset(due - c.now())
			}
			return
		}
		value, _ := c.pending.pop(now)
		c.deliver(due, value)
	}
}

// abandon drops everything that is on its way.
func (c *courier[T]) abandon() {
	c.timer.Stop()
	c.armed, c.pending = false, schedule[T]{}
}
