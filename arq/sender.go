package arq

// A Segment is the positions from Start up to End of a lane, as they were
// sent once. A position is whatever the lane counts, such as a byte.
type Segment struct {
	Start, End uint64
	pass       uint32 // how often a go-back-N sender had gone back
}

// A Sender decides what one lane sends next. It holds no data.
type Sender struct {
	// Policy must not change after the first use.
	Policy Policy

	pass uint32
	done Scoreboard
	next uint64 // where sending goes on, after anything in lost
	high uint64 // the first position never sent
	lost queue[Segment]
}

// Delivered returns the first position that may have to be sent again.
func (s *Sender) Delivered() uint64 { return s.done.prefix }

// Unsent returns the first position that has never been sent.
func (s *Sender) Unsent() uint64 { return s.high }

// Done reports whether all positions from start up to end were delivered or
// given up.
func (s *Sender) Done(start, end uint64) bool { return s.done.Has(start, end) }

// Next returns what to send now, if positions up to limit exist. The caller
// may lower its End, and passes what it sends to Sent.
func (s *Sender) Next(limit uint64) (seg Segment, ok bool) {
	for len(s.lost.items()) > 0 {
		lost := &s.lost.items()[0]
		if lost.Start = s.done.nextMissing(lost.Start, lost.End); lost.Start < lost.End {
			return Segment{Start: lost.Start, End: s.done.nextMarked(lost.Start, lost.End)}, true
		}
		s.lost.pop()
	}
	if s.next >= limit || s.Policy == StopAndWait && s.next > s.done.prefix {
		return Segment{}, false
	}
	return Segment{Start: s.next, End: limit, pass: s.pass}, true
}

// Sent records that the segment from the last call of Next has left.
func (s *Sender) Sent(seg Segment) {
	if lost := s.lost.items(); len(lost) > 0 {
		lost[0].Start = seg.End
	}
	s.next = max(s.next, seg.End)
	s.high = max(s.high, seg.End)
}

// Acked records that the packet with a segment arrived. Under GoBackN and
// StopAndWait the receiver may have discarded it, so first pass any Progress
// that came with the ack.
func (s *Sender) Acked(seg Segment) {
	if s.Policy == SelectiveRepeat {
		s.done.Mark(seg.Start, seg.End)
	} else {
		s.goBack(seg)
	}
}

// Lost records that the packet with a segment did not arrive.
func (s *Sender) Lost(seg Segment) {
	if s.Policy == SelectiveRepeat {
		s.lost.push(seg)
	} else {
		s.goBack(seg)
	}
}

// goBack resumes from the gap if the receiver lacks seg, unless that was done
// since seg left.
func (s *Sender) goBack(seg Segment) {
	if seg.pass == s.pass && seg.End > s.done.prefix {
		s.next = s.done.prefix
		s.pass++
	}
}

// Progress records that the receiver has everything below prefix.
func (s *Sender) Progress(prefix uint64) {
	s.done.Mark(0, min(prefix, s.high))
	s.next = max(s.next, s.done.prefix)
}

// GiveUp stops a selective-repeat sender from sending the positions from
// start up to end. Everything before start must have been sent.
func (s *Sender) GiveUp(start, end uint64) {
	s.done.Mark(start, end)
	s.next = max(s.next, end)
	s.high = max(s.high, end)
}

// Trim gives up memory that a burst left behind.
func (s *Sender) Trim() {
	s.done.Trim()
	s.lost.trim()
}
