package engine

import "github.com/ticklane/ticklane/arq"

type recordKind uint8

const (
	streamRecord recordKind = iota
	tokenRecord
	messageRecord
	creditRecord
	receiptRecord // its segment holds a group and a mask
	admittedRecord
)

// A record remembers a frame until the fate of its packet is known. Data is
// sent again; packets never are.
type record struct {
	segment arq.Segment
	kind    recordKind
	lane    uint8
	// protected says that the frame was in a source symbol of window.
	protected bool
	window    uint8
}

// A load is what a sent packet carried. Its records are a run in one queue
// for the connection, so a packet needs no allocation of its own.
type load struct {
	tail        uint64 // by which a reset names the packet
	rate        rateStamp
	firstRecord uint32
	records     uint16
	elicits     bool
	mtuProbe    bool
	resends     bool // some of its data had been sent before
	requeued    bool // its frames have been treated as lost
}

type sentPacket = arq.Packet[load]

type recordQueue struct {
	ring[record]
	retired uint32 // how many have left the front; it may wrap
}

func (c *Conn) record(p *packet, r record) {
	q := &c.recovery.records
	if p.load.records == 0 {
		p.load.firstRecord = q.retired + uint32(q.len())
	}
	q.push(r)
	p.load.records++
	p.load.elicits = true
}

func (q *recordQueue) of(l *load, i uint16) *record {
	return q.at(int(l.firstRecord + uint32(i) - q.retired))
}

// retire drops the records of the oldest packet.
func (q *recordQueue) retire(l *load) {
	for range l.records {
		q.pop()
	}
	q.retired += uint32(l.records)
}

// framesArrived tells the lanes that the peer has a packet's frames.
func (c *Conn) framesArrived(l *load) {
	for i := range l.records {
		switch r := c.recovery.records.of(l, i); r.kind {
		case streamRecord:
			c.stream.acked(r.segment)
		case tokenRecord:
			if c.token != nil {
				c.token.acked(r.segment)
			}
		case messageRecord:
			c.channels[r.lane].acked(r.segment)
		case admittedRecord:
			c.life.verdictPending = false
		case creditRecord, receiptRecord:
		}
	}
}

// requeue has what a packet carried sent again, unless that has been done.
func (c *Conn) requeue(l *load) {
	if l.requeued {
		return
	}
	l.requeued = true
	for i := range l.records {
		switch r := c.recovery.records.of(l, i); r.kind {
		case streamRecord:
			c.stream.out.arq.Lost(r.segment)
		case tokenRecord:
			if c.token != nil {
				c.token.out.arq.Lost(r.segment)
			}
		case messageRecord:
			c.channels[r.lane].lost(r.segment)
		case creditRecord:
			c.creditLost(int(r.lane))
		case receiptRecord:
			c.channels[r.lane].oweConfirmations(r.segment.Start, r.segment.End)
			c.channels[r.lane].oweControl(true)
		case admittedRecord:
			c.owed |= oweAdmitted
		}
	}
}
