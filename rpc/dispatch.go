package rpc

import (
	"runtime"
	"time"
)

// A Dispatch says where a service's handlers run.
type Dispatch int

const (
	// OnGoroutine runs handlers on the runtime's goroutines. One peer's calls
	// start in order: each once the handler before it has returned, or has had
	// a head start of about 5 ms (100 ms for a one-way call) and so is taken to
	// be waiting for something.
	OnGoroutine Dispatch = iota

	// OnPoll runs handlers one at a time, inside [Node.Poll] or [Peer.Poll], so
	// the state that they share with the polling loop needs no locks. They must
	// not block. Stream handlers have to, so Poll starts them on goroutines.
	OnPoll
)

// Goroutines that are started in order do not run in order. So one goroutine
// runs a peer's handlers in turn, and another takes over only when a handler
// outstays its head start. That also spares quick handlers a goroutine each.
const (
	headStart = 5 * time.Millisecond
	// oneWayHeadStart is longer because order is all that a one-way caller has:
	// it cannot wait for an answer before making the next call.
	oneWayHeadStart = 100 * time.Millisecond
	// slowAfter is how many times running a method may hold others up before
	// its handlers get no head start, which would cap their rate.
	slowAfter = 3
)

// The stages of an incoming call.
const (
	decoding int32 = iota
	intercepting
	handling
)

// turns is a peer's queue of OnGoroutine calls.
type turns struct {
	queue[*incoming]
	holder   *incoming // the call that the queue is waiting for
	waking   bool      // a goroutine is on its way to take the next turn
	overruns map[*Handler]int

	// The watchdog looks in every headStart while calls are waiting, which is
	// cheaper than a timer for each call.
	watching  bool
	seen      *incoming
	seenStage int32
	seenFor   time.Duration
}

// canTakeTurn is false while the peer is not reading its answers.
func (p *Peer) canTakeTurn() bool {
	return p.turns.holder == nil && p.turns.len() > 0 && !p.out.full(replies)
}

// wakeDispatcher makes sure that something will start the next call.
func (p *Peer) wakeDispatcher() {
	t := &p.turns
	if !t.waking && p.canTakeTurn() {
		t.waking = true
		go p.dispatch()
	}
	if !t.watching && t.holder != nil && t.len() > 0 {
		t.watching = true
		if stage := t.holder.stage.Load(); t.seen != t.holder || t.seenStage != stage {
			t.seen, t.seenStage, t.seenFor = t.holder, stage, 0
		}
		time.AfterFunc(headStart, p.watchdog)
	}
}

// dispatch runs calls until none is left or another goroutine has taken over.
func (p *Peer) dispatch() {
	growStack()
	t := &p.turns
	p.mu.Lock()
	t.waking = false
	for p.canTakeTurn() {
		call := dequeue(&t.queue)
		t.holder = call
		if t.overruns[call.handler] >= slowAfter {
			call.hurried = time.Now()
		}
		p.unlockAndSend(t.len() > 0)
		call.run()
		p.mu.Lock()
		if t.holder == call {
			t.holder = nil
			delete(t.overruns, call.handler)
		}
	}
	p.mu.Unlock()
}

// growStack makes room at once for a handler and the send of its answer. A new
// goroutine's stack would otherwise be copied twice on the way down, frame by
// frame, for a tenth of a small call's time.
//
//go:noinline
func growStack() {
	var room [5 << 10]byte
	runtime.KeepAlive(&room)
}

// enter marks the start of the handler itself, and reports whether it is the first.
func (c *incoming) enter() bool {
	if c.stage.Load() == handling {
		return false
	}
	if !c.hurried.IsZero() {
		p := c.Peer
		p.mu.Lock()
		if p.turns.holder == c {
			p.turns.holder = nil
			p.wakeDispatcher()
		}
		p.mu.Unlock()
	}
	return c.stage.Swap(handling) != handling
}

// noteSpeed gives a slow method its head start back once it has been quick.
func (p *Peer) noteSpeed(c *incoming) {
	if !c.hurried.IsZero() && time.Since(c.hurried) < c.headStart() {
		delete(p.turns.overruns, c.handler)
	}
}

func (c *incoming) headStart() time.Duration {
	if c.handler.shape == OneWay {
		return oneWayHeadStart
	}
	return headStart
}

// watchdog takes the turn from a handler that has had its head start. Decoding
// does not count: it is bounded, and the handler has yet to start.
func (p *Peer) watchdog() {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &p.turns
	t.watching = false
	if call := t.holder; call != nil && call == t.seen && t.seenStage != decoding && call.stage.Load() == t.seenStage {
		if t.seenFor += headStart; t.seenFor >= call.headStart() {
			if t.overruns == nil {
				t.overruns = make(map[*Handler]int)
			}
			t.overruns[call.handler]++
			t.holder = nil
		}
	}
	if t.holder == nil {
		t.seen = nil
	}
	p.wakeDispatcher()
}
