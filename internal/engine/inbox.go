package engine

import "github.com/ticklane/ticklane/internal/pool"

// inboxSize bounds the unread messages of an unreliable channel: once for
// those that a receipt has pinned, and once for the rest.
const inboxSize = 256 << 10

// An inbox holds messages for the application, in order of arrival. A pinned
// one stays until it is read; a loose one may be evicted. They queue apart, so
// that eviction need not search.
type inbox struct {
	pinned, loose tray
	arrivals      uint64
}

type tray struct {
	ring[letter]
	cost int
}

type letter struct {
	data  *pool.Buffer
	order uint64
}

func (q *tray) take() *pool.Buffer {
	data := q.pop().data
	q.cost -= cost(len(data.Bytes))
	return data
}

func (b *inbox) len() int { return b.pinned.len() + b.loose.len() }

func (b *inbox) canPin() bool { return b.pinned.cost < inboxSize }

func (b *inbox) push(data *pool.Buffer, pinned bool) {
	q := &b.loose
	if pinned {
		q = &b.pinned
	}
	q.push(letter{data, b.arrivals})
	q.cost += cost(len(data.Bytes))
	b.arrivals++
}

// pop returns the oldest message, or nil.
func (b *inbox) pop() *pool.Buffer {
	switch {
	case b.loose.len() > 0 && (b.pinned.len() == 0 || b.loose.at(0).order < b.pinned.at(0).order):
		return b.loose.take()
	case b.pinned.len() > 0:
		return b.pinned.take()
	}
	return nil
}

// evict returns a message that there is no room for, or nil. The newest always stays.
func (b *inbox) evict() *pool.Buffer {
	if b.loose.cost <= inboxSize || b.loose.len() == 1 {
		return nil
	}
	return b.loose.take()
}

func (b *inbox) trim() {
	b.pinned.trim()
	b.loose.trim()
}
