package engine

import "github.com/ticklane/ticklane/internal/pool"

// memory borrows a connection's buffers, and counts them.
type memory struct {
	held int
	// frugal stops windows from growing, while the listener is short of memory.
	frugal bool
}

func (m *memory) get(size int) *pool.Buffer {
	b := pool.Get(size)
	m.held += cap(b.Bytes)
	return b
}

func (m *memory) copyOf(data []byte) *pool.Buffer {
	b := m.get(len(data))
	copy(b.Bytes, data)
	return b
}

// put returns a buffer, if there is one, and clears the reference to it.
func (m *memory) put(b **pool.Buffer) {
	if *b != nil {
		m.held -= cap((*b).Bytes)
		(*b).Release()
		*b = nil
	}
}

// Held returns the bytes of buffer that the connection holds.
func (c *Conn) Held() int { return c.memory.held }

// SetFrugal says whether receive windows must stop growing.
func (c *Conn) SetFrugal(frugal bool) { c.memory.frugal = frugal }

// Shed drops everything that the application has not read, after an Abort for
// lack of memory.
func (c *Conn) Shed() {
	if c.stream != nil {
		c.stream.stopReading()
		c.stream.in.ended = false // so that the loss is never taken for an EOF
	}
	for _, ch := range c.channels {
		for ch != nil && ch.Readable() {
			data := ch.in.inbox.pop()
			c.memory.put(&data)
		}
	}
}
