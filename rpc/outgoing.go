package rpc

import (
	"container/list"
	"context"
	"time"

	"google.golang.org/protobuf/proto"
)

// caller is the state of the calls that this end makes to one peer.
type caller struct {
	open         map[uint64]*outgoing // sent, and awaiting their end
	nextID       uint64
	calls, bytes allowance

	// The backlog holds calls, in order, until the peer's hello has arrived and
	// it has room for them.
	backlog     list.List
	backlogCost int
}

func (c *caller) oldest() *outgoing { return c.backlog.Front().Value.(*outgoing) }

// An outgoing is a call that this end makes. A one-way call is finished once it
// has left the backlog.
type outgoing struct {
	peer     *Peer
	method   *Method
	request  payload
	deadline time.Time // zero if there is none
	patient  bool      // its caller waits, which bounds the backlog by itself
	stream   *stream

	place *list.Element // in the backlog
	id    uint64
	left  bool   // it has been sent
	batch uint64 // see outbox.add

	finished bool
	done     chan struct{} // nil for a one-way call
	unwatch  func() bool   // detaches it from its context
	response payload
	err      error
}

// encodeRequest is the first step of any call.
func (n *Node) encodeRequest(m *Method, req proto.Message) (payload, error) {
	body, err := encode(req, n.config.CompressAbove)
	if err != nil {
		return payload{}, Errorf(InvalidArgument, "encoding the request of %v: %w", m, err)
	}
	return body, nil
}

// begin starts a call that will be answered. Any failure finishes it.
func (p *Peer) begin(ctx context.Context, inv *Invocation, patient bool) *outgoing {
	m := inv.Method
	call := &outgoing{peer: p, method: m, patient: patient, done: make(chan struct{})}
	if m.Shape.streams() {
		call.stream = newCallerStream(ctx, call)
	}
	request, err := p.node.encodeRequest(m, inv.Request)
	call.request = request
	call.deadline, _ = ctx.Deadline()

	p.mu.Lock()
	switch {
	case err != nil:
		call.finish(err)
	case ctx.Err() != nil:
		call.finish(asError(ctx.Err()))
	case m.Shape == OneWay:
		call.finish(Errorf(FailedPrecondition, "%v is one-way, and has no answer", m))
	case p.closing:
		call.finish(errShuttingDown())
	default:
		call.watch(ctx)
		p.submit(call)
	}
	p.unlockAndSend(p.blocked.Load() > 1)
	return call
}

func errShuttingDown() error { return Errorf(Unavailable, "the connection is shutting down") }

func (c *outgoing) unreliable() bool { return c.method.Unreliable && !c.method.Shape.streams() }

// watch arranges for the end of ctx to end the call.
func (c *outgoing) watch(ctx context.Context) {
	if c.unreliable() && c.deadline.IsZero() {
		c.deadline = time.Now().Add(unreliableTimeout)
		ctx, cancel := context.WithDeadline(ctx, c.deadline)
		stop := context.AfterFunc(ctx, func() { c.abandon(ctx.Err()) })
		c.unwatch = func() bool {
			defer cancel()
			return stop()
		}
	} else if ctx.Done() != nil {
		c.unwatch = context.AfterFunc(ctx, func() { c.abandon(ctx.Err()) })
	}
}

// abandon ends the call from this side.
func (c *outgoing) abandon(cause error) {
	p := c.peer
	p.mu.Lock()
	defer p.unlockAndSend(alone)
	if c.finished {
		return
	}
	err := asError(cause)
	if p.remote == nil {
		c.finish(Errorf(err.Code, "%w before the peer's method table arrived: has it called Attach?", cause))
		return
	}
	// The handler has the deadline too, and should see that rather than a cancellation.
	if c.left && (err.Code != DeadlineExceeded || c.deadline.IsZero()) {
		p.out.add(requests, newFrame(frameCancel, payload{}, c.id))
	}
	c.finish(err)
}

// submit sends the call, adds it to the backlog, or fails it.
func (p *Peer) submit(call *outgoing) {
	c := &p.caller
	switch {
	case p.err != nil:
		call.finish(p.err)
	case call.unreliable() && p.unreliable == nil:
		call.finish(Errorf(FailedPrecondition, "%v is unreliable, but rpc.Config has no UnreliableChannel", call.method))
	case p.remote != nil && call.unreliable(), c.backlog.Len() == 0 && p.hasRoom():
		p.transmit(call)
	case !call.patient && c.backlogCost >= maxBacklog:
		call.finish(Errorf(ResourceExhausted, "%v: the peer is not keeping up, and the backlog of calls is full", call.method))
	default:
		call.place = c.backlog.PushBack(call)
		c.backlogCost += call.request.cost()
	}
}

// hasRoom is false until the hello has set the allowances.
func (p *Peer) hasRoom() bool {
	return p.caller.calls.open() && p.caller.bytes.open() && !p.out.full(requests)
}

func (p *Peer) releaseBacklog() {
	for p.caller.backlog.Len() > 0 && p.hasRoom() {
		call := p.caller.oldest()
		call.leaveBacklog()
		p.transmit(call)
		if call.err != nil && call.done == nil && !call.patient {
			go p.logFailure(call.method, call.err) // the logger must not run under p.mu
		}
	}
}

func (c *outgoing) leaveBacklog() {
	if c.place != nil {
		c.peer.caller.backlog.Remove(c.place)
		c.peer.caller.backlogCost -= c.request.cost()
		c.place = nil
	}
}

// transmit sends the call if the peer's table and limits allow it, and fails it if not.
func (p *Peer) transmit(call *outgoing) {
	c, ch := &p.caller, p.reliable
	if call.unreliable() {
		ch = p.unreliable
	}
	index, err := p.remote.find(call.method)
	if err == nil {
		err = p.fits(call.request, ch)
	}
	if err != nil {
		call.finish(err)
		return
	}

	f := newFrame(frameOneWay, call.request, index)
	if call.done != nil {
		call.id = c.nextID
		c.nextID++
		c.open[call.id] = call
		f = newFrame(frameCall, call.request, index, call.id, timeoutField(call.deadline))
	}
	if call.stream != nil {
		call.stream.start(call.id)
	}
	if ch == p.reliable {
		c.calls.used++
		c.bytes.used += call.request.size()
		call.batch = p.out.add(requests, f)
	} else {
		err = p.sendUnreliable(f)
	}
	call.left, call.request = true, payload{}
	if err != nil || call.done == nil {
		call.finish(err)
	}
}

// timeoutField returns the milliseconds left, rounded up, or zero for no deadline.
func timeoutField(deadline time.Time) uint64 {
	if deadline.IsZero() {
		return 0
	}
	left := min(max(time.Until(deadline), 1), maxTimeout)
	return uint64((left + time.Millisecond - 1) / time.Millisecond)
}

// finish records the outcome. It is called once for each call.
func (c *outgoing) finish(err error) {
	c.finished, c.err = true, err
	c.leaveBacklog()
	if c.done == nil {
		return
	}
	if c.left {
		delete(c.peer.caller.open, c.id)
	}
	if c.unwatch != nil {
		c.unwatch()
	}
	if c.stream != nil {
		c.stream.finish(err)
	}
	close(c.done)
}

// sendOneWay makes a one-way call. If patient, it waits until the channel has it.
func (p *Peer) sendOneWay(ctx context.Context, m *Method, request payload, patient bool) error {
	if patient && ctx.Err() != nil {
		return asError(ctx.Err())
	}
	call := &outgoing{peer: p, method: m, request: request, patient: patient}
	p.mu.Lock()
	p.submit(call)
	err := call.err
	p.unlockAndSend(alone)
	if err != nil || !patient {
		return err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	err = p.await(ctx, func() bool { return call.finished && p.out.sent >= call.batch })
	switch {
	case err == nil:
		return call.err
	case !call.finished:
		call.finish(err)
		p.progress.broadcast()
	case p.err == nil:
		return nil // ctx ended, but too late to take the call back
	}
	return err
}
