package rpc

import (
	"fmt"
	"io"

	"github.com/ticklane/ticklane/transport"
)

// read handles a channel's frames until the connection ends. It never waits for
// a handler or for room to send, so answers and credit always get through.
func (p *Peer) read(ch *transport.Channel, handle func(frame) error) {
	var buf []byte
	for {
		msg, err := ch.Receive(p.ctx, buf[:0])
		if err != nil {
			if ch == p.reliable { // which may still hold calls when the other runs dry
				p.end(err)
			}
			return
		}
		p.mu.Lock()
		err = p.handleMessage(msg, handle)
		p.unlockAndSend(alone)
		if err != nil {
			p.end(fmt.Errorf("%w: %w", ErrProtocol, err))
			_ = p.conn.CloseWithError(CloseCodeProtocol, "rpc: "+err.Error()) // an offender is owed no delivery
			return
		}
		if cap(msg) <= maxBatchSize {
			buf = msg
		}
	}
}

func (p *Peer) handleMessage(msg []byte, handle func(frame) error) error {
	for len(msg) > 0 && p.ctx.Err() == nil {
		f, rest, err := parseFrame(msg)
		if err != nil {
			return err
		}
		if f.carriesMessage() && f.payload.size() > p.node.config.MaxMessageSize {
			return errMessageTooLarge
		}
		if err := handle(f); err != nil {
			return err
		}
		msg = rest
	}
	return nil
}

// carriesMessage reports whether the payload is a request or a response.
func (f frame) carriesMessage() bool {
	switch f.kind {
	case frameOneWay, frameCall, frameRequest, frameResponse:
		return true
	}
	return f.kind == frameEnd && f.fields[1] == uint64(OK)
}

func (p *Peer) handleReliable(f frame) error {
	if (f.kind == frameHello) != (p.remote == nil) {
		return errHelloOrder
	}
	switch f.kind {
	case frameHello:
		return p.handleHello(f)
	case frameOneWay, frameCall:
		return p.handleCall(f, p.reliable)
	case frameEnd:
		return p.handleEnd(f)
	case frameCallCredit:
		if err := p.caller.calls.refund(f.fields[0]); err != nil {
			return err
		}
		return p.caller.bytes.refund(f.fields[1])
	// Frames for calls that are not open are normal: they crossed the call's end.
	case frameCancel:
		if call := p.callee.open[f.fields[0]]; call != nil {
			call.cancel()
		}
	case frameRequest, frameCloseSend, frameResponseCredit:
		if call := p.callee.open[f.fields[0]]; call != nil {
			return call.stream.handle(f)
		}
	case frameResponse, frameRequestCredit:
		if call := p.caller.open[f.fields[0]]; call != nil {
			return call.stream.handle(f)
		}
	}
	return nil
}

func (p *Peer) handleUnreliable(f frame) error {
	switch {
	case f.kind == frameOneWay || f.kind == frameCall:
		return p.handleCall(f, p.unreliable)
	case f.kind == frameEnd:
		return p.handleEnd(f)
	case f.kind.fields() > 0:
		return errMisplaced
	}
	return nil
}

func (p *Peer) handleHello(f frame) (err error) {
	if p.remote, err = parseHello(f); err != nil {
		return err
	}
	p.caller.calls.limit = p.remote.calls
	p.caller.bytes.limit = p.remote.callWindow
	if p.unreliable != nil {
		// Not before now, since an answer must respect the peer's limits.
		go p.read(p.unreliable, p.handleUnreliable)
	}
	return nil
}

func (p *Peer) handleEnd(f frame) error {
	code := Code(f.fields[1])
	if uint64(code) != f.fields[1] || code != OK && (f.payload.compressed || len(f.payload.data) > maxErrorMessage) {
		return errMalformed
	}
	switch call := p.caller.open[f.fields[0]]; {
	case call == nil:
	case code == OK:
		call.response = f.payload.clone()
		call.finish(nil)
	default:
		call.finish(&Error{Code: code, Message: string(f.payload.data)})
	}
	return nil
}

// handle takes a frame for a call, which has no stream if s is nil.
func (s *stream) handle(f frame) error {
	if s == nil {
		return errMisplaced
	}
	defer s.changed.broadcast()
	switch {
	case f.kind == frameRequestCredit || f.kind == frameResponseCredit:
		return s.allowance.refund(f.fields[1])
	case s.recvErr != nil:
		return errMisplaced
	case f.kind == frameCloseSend:
		s.recvErr = io.EOF
	case !s.window.open():
		return errStreamWindow
	default:
		s.window.held += f.payload.cost()
		s.inbox.push(f.payload.clone())
		s.noteCredit()
	}
	return nil
}

// grantCredit tells the peer what has been finished with. It holds credit back
// from a peer that is not reading, which is what bounds the replies owed to it.
func (p *Peer) grantCredit() {
	if p.out.full(replies) {
		return
	}
	if b := &p.callee.reliable; b.calls.due() || b.bytes.due() {
		p.out.add(replies, newFrame(frameCallCredit, payload{}, b.calls.grant(), b.bytes.grant()))
	}
	if !p.creditOwed {
		return
	}
	p.creditOwed = false
	for _, call := range p.callee.open {
		call.stream.grantCredit()
	}
	for _, call := range p.caller.open {
		call.stream.grantCredit()
	}
}
