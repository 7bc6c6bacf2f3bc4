package engine

import "github.com/ticklane/ticklane/internal/pool"

// pageSize is small because a thin stream holds a page all the time.
const pageSize = 4 << 10

// pages hold a window of a byte stream, addressed by offset.
type pages struct {
	ring  ring[*pool.Buffer] // nil where nothing is written yet
	first uint64             // the page number of the ring's front
}

func (p *pages) write(m *memory, offset uint64, data []byte) {
	for len(data) > 0 {
		i := int(offset/pageSize - p.first)
		for p.ring.len() <= i {
			p.ring.push(nil)
		}
		page := p.ring.at(i)
		if *page == nil {
			*page = m.get(pageSize)
		}
		n := copy((*page).Bytes[offset%pageSize:], data)
		offset, data = offset+uint64(n), data[n:]
	}
}

// read fills b with bytes that were written.
func (p *pages) read(b []byte, offset uint64) {
	for len(b) > 0 {
		page := *p.ring.at(int(offset/pageSize - p.first))
		n := copy(b, page.Bytes[offset%pageSize:])
		offset, b = offset+uint64(n), b[n:]
	}
}

// dropFrom frees the pages that hold nothing below offset.
func (p *pages) dropFrom(m *memory, offset uint64) {
	for i := range p.ring.len() {
		if (p.first+uint64(i))*pageSize >= offset {
			m.put(p.ring.at(i))
		}
	}
}

// keep frees all but the bytes from start up to end, the last written.
func (p *pages) keep(m *memory, start, end uint64) {
	for p.ring.len() > 0 && (p.first < start/pageSize || start >= end) {
		page := p.ring.pop()
		m.put(&page)
		p.first++
	}
	p.first = start / pageSize
}
