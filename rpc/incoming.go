package rpc

import (
	"context"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ticklane/ticklane/transport"
)

// callee is the state of the calls that one peer makes to this end.
type callee struct {
	open                 map[uint64]*incoming // owed an end frame
	streams              int
	reliable, unreliable budget
}

// A budget bounds the calls that are queued or running. A call is charged until
// its handler returns, even if it is cancelled, so cancelling buys a peer nothing.
type budget struct {
	calls, bytes window
}

func newCallee(l limits) callee {
	b := budget{calls: window{limit: l.calls}, bytes: window{limit: l.callWindow}}
	return callee{open: make(map[uint64]*incoming), reliable: b, unreliable: b}
}

func (b *budget) charge(size int) error {
	switch {
	case !b.calls.open():
		return errTooManyCalls
	case !b.bytes.open():
		return errCallWindow
	}
	b.calls.held++
	b.bytes.held += size
	return nil
}

// An incoming is a call that this end serves.
type incoming struct {
	Invocation
	handler *Handler
	channel *transport.Channel
	id      uint64
	request payload
	budget  *budget // nil once the charge is lifted
	size    int
	ctx     context.Context
	cancel  context.CancelFunc // nil for a one-way call
	stream  *stream
	refusal error // if set, the answer in place of running the handler

	stage   atomic.Int32
	hurried time.Time // when it started, if its method has been slow
}

// handleCall queues a call that arrived on ch.
func (p *Peer) handleCall(f frame, ch *transport.Channel) error {
	table := p.node.handlers // frozen, so safe to read
	if f.fields[0] >= uint64(len(table)) {
		return errMethodIndex
	}
	h := &table[f.fields[0]]
	switch {
	case (h.shape == OneWay) != (f.kind == frameOneWay):
		return errMethodIndex
	case h.shape.streams() && ch != p.reliable:
		return errMisplaced
	case f.kind == frameCall && p.callee.open[f.fields[1]] != nil:
		return errCallID
	}

	b, size := &p.callee.reliable, f.payload.size()
	if ch != p.reliable {
		b = &p.callee.unreliable
	}
	if err := b.charge(size); err != nil {
		if ch != p.reliable {
			return nil // these have no credit to respect, and may be lost
		}
		return err
	}
	call := &incoming{
		Invocation: Invocation{Method: h.method, Peer: p},
		handler:    h, channel: ch, request: f.payload.clone(), budget: b, size: size, ctx: p.ctx,
	}
	if f.kind == frameCall {
		call.open(f.fields[1], f.fields[2])
	}
	if h.dispatch == OnPoll {
		p.queueForPoll(call)
	} else {
		p.turns.push(call)
	}
	return nil
}

// open sets up a call that will be answered, or marks it to be refused. A refusal
// waits its turn like any call, and so is bounded by the same budget.
func (c *incoming) open(id, timeoutMillis uint64) {
	p, streams := c.Peer, c.handler.shape.streams()
	c.id = id
	switch limit := p.node.config.MaxStreams; {
	case p.closing:
		c.refusal = errShuttingDown()
		return
	case streams && p.callee.streams >= limit:
		c.refusal = Errorf(ResourceExhausted, "%v: the peer's MaxStreams of %d is reached", c.Method, limit)
		return
	case timeoutMillis == 0:
		c.ctx, c.cancel = context.WithCancel(p.ctx)
	default:
		timeout := time.Duration(min(timeoutMillis, uint64(maxTimeout.Milliseconds()))) * time.Millisecond
		c.ctx, c.cancel = context.WithTimeout(p.ctx, timeout)
	}
	p.callee.open[id] = c
	if streams {
		p.callee.streams++
		c.stream = newCalleeStream(c)
	}
}

// liftCharge gives the call's place in the budget back.
func (c *incoming) liftCharge() {
	b := c.budget
	if b == nil {
		return
	}
	c.budget = nil
	b.calls.free(1)
	b.bytes.free(c.size)
	if c.channel != c.Peer.reliable { // no one is waiting to be told
		b.calls.grant()
		b.bytes.grant()
	}
}

// run serves the call and answers it, whatever becomes of the handler.
func (c *incoming) run() {
	var response payload
	var err error
	returned := false
	defer func() {
		if !returned {
			// The value stays on this end, since the caller may be any player.
			err = Errorf(Internal, "the handler of %v panicked", c.Method)
			c.Peer.node.config.Logger.Error("rpc: handler panicked", "method", c.Method.Name,
				"peer", c.Peer.conn.RemoteAddr(), "panic", recover(), "stack", string(debug.Stack()))
		} else if err != nil && c.handler.shape == OneWay {
			c.Peer.logFailure(c.Method, err)
		}
		c.finish(response, err)
	}()
	response, err = c.serve()
	returned = true
}

func (p *Peer) logFailure(m *Method, err error) {
	p.node.config.Logger.Warn("rpc: one-way call failed", "method", m.Name, "peer", p.conn.RemoteAddr(), "error", err)
}

func (c *incoming) serve() (payload, error) {
	if c.refusal != nil {
		return payload{}, c.refusal
	}
	if c.handler.shape != OneWay && c.ctx.Err() != nil {
		return payload{}, c.ctx.Err()
	}
	if c.handler.newRequest != nil {
		c.Request = c.handler.newRequest()
		if err := c.request.decode(c.Request); err != nil {
			return payload{}, Errorf(InvalidArgument, "decoding the request of %v: %w", c.Method, err)
		}
	}
	c.request = payload{}

	config := &c.Peer.node.config
	c.stage.Store(intercepting)
	err := intercept(c.ctx, config.ServerInterceptors, &c.Invocation, func(ctx context.Context) error {
		if !c.enter() {
			return Errorf(Internal, "an interceptor of %v called next twice", c.Method)
		}
		return c.handler.serve(ctx, &c.Invocation, c.stream)
	})
	if err != nil || c.handler.shape != Answered {
		return payload{}, err
	}
	response, err := encode(c.Response, config.CompressAbove)
	if err != nil {
		return payload{}, Errorf(Internal, "encoding the response of %v: %w", c.Method, err)
	}
	return response, c.Peer.fits(response, c.channel)
}

// finish releases what the call holds, and sends its end frame.
func (c *incoming) finish(response payload, err error) {
	end := newFrame(frameEnd, response, c.id, uint64(OK))
	if err != nil {
		e := asError(err)
		text := strings.ToValidUTF8(e.Message[:min(len(e.Message), maxErrorMessage)], "")
		end = newFrame(frameEnd, payload{data: []byte(text)}, c.id, uint64(e.Code))
	}

	p := c.Peer
	p.mu.Lock()
	c.liftCharge()
	if c.cancel != nil {
		c.cancel()
		delete(p.callee.open, c.id)
	}
	if c.stream != nil {
		p.callee.streams--
	}
	switch {
	case c.handler.shape == OneWay:
	case c.channel == p.reliable:
		p.out.add(replies, end)
	default:
		_ = p.sendUnreliable(end) // the caller's deadline covers any way of losing it
	}
	p.noteSpeed(c)
	p.unlockAndSend(p.turns.len() > 0 || c.handler.dispatch == OnPoll && p.polled.len() > 0)
}

// dequeue takes the next call to run. A stream is bounded by MaxStreams from
// here on, so that stalled ones never use up MaxCalls.
func dequeue(calls *queue[*incoming]) *incoming {
	call := calls.pop()
	if call.stream != nil {
		call.liftCharge()
	}
	return call
}
