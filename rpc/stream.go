package rpc

import (
	"context"
	"errors"
	"io"

	"google.golang.org/protobuf/proto"
)

// A stream is one end of a streaming call. Its peer's lock guards it.
type stream struct {
	peer    *Peer
	method  *Method
	ctx     context.Context
	call    *outgoing // nil at the handler's end
	id      uint64
	changed signal

	allowance allowance
	sendErr   error

	window  window
	inbox   queue[payload]
	recvErr error // what follows the inbox's last message
	spoiled error // a message could not be decoded
}

func newCallerStream(ctx context.Context, call *outgoing) *stream {
	return &stream{peer: call.peer, method: call.method, ctx: ctx, call: call}
}

func newCalleeStream(call *incoming) *stream {
	s := &stream{peer: call.Peer, method: call.Method, ctx: call.ctx}
	s.start(call.id)
	if !s.method.Shape.streamsRequests() {
		s.recvErr = io.EOF
	}
	return s
}

func (s *stream) start(id uint64) {
	s.id = id
	s.allowance.limit = s.peer.remote.streamWindow
	s.window.limit = s.peer.node.config.StreamWindow
}

// finish ends the caller's stream with the call's outcome.
func (s *stream) finish(err error) {
	s.sendErr, s.recvErr = io.EOF, io.EOF
	if err != nil {
		s.sendErr, s.recvErr = err, err
	}
	s.changed.broadcast()
}

// kinds returns the frames in which this end sends messages and credit.
func (s *stream) kinds() (message, credit frameKind) {
	if s.call != nil {
		return frameRequest, frameResponseCredit
	}
	return frameResponse, frameRequestCredit
}

// codes returns the codes for a bad message that this end sends and receives.
func (s *stream) codes() (sent, received Code) {
	if s.call != nil {
		return InvalidArgument, Internal
	}
	return Internal, InvalidArgument
}

func (s *stream) send(m proto.Message) error {
	p := s.peer
	body, err := encode(m, p.node.config.CompressAbove)
	if err != nil {
		code, _ := s.codes()
		return Errorf(code, "encoding a message of %v: %w", s.method, err)
	}
	if err := p.fits(body, p.reliable); err != nil {
		return err
	}

	p.mu.Lock()
	defer p.unlockAndSend(alone)
	for {
		switch {
		case s.sendErr != nil:
			return s.sendErr
		case p.err != nil:
			return p.err
		case s.ctx.Err() != nil:
			return asError(s.ctx.Err())
		case !s.allowance.open():
			_ = s.changed.wait(s.ctx, &p.mu) // the cases above say why it ended
		case p.out.full(streamed):
			_ = p.progress.wait(s.ctx, &p.mu)
		default:
			kind, _ := s.kinds()
			s.allowance.used += body.cost()
			p.out.add(streamed, newFrame(kind, body, s.id))
			return nil
		}
	}
}

var errSendClosed = errors.New("rpc: Send after CloseSend")

func (s *stream) closeSend() {
	p := s.peer
	p.mu.Lock()
	defer p.unlockAndSend(alone)
	if s.sendErr == nil {
		s.sendErr = errSendClosed
		p.out.add(streamed, newFrame(frameCloseSend, payload{}, s.id))
		s.changed.broadcast()
	}
}

// next takes the next message from the inbox, waiting for one if wait is set.
func (s *stream) next(wait bool) (body payload, ok bool, err error) {
	p := s.peer
	p.mu.Lock()
	defer p.unlockAndSend(alone)
	for {
		switch {
		case s.spoiled != nil:
			return payload{}, false, s.spoiled
		case s.ctx.Err() != nil && s.call == nil && p.err != nil:
			return payload{}, false, p.err
		case s.ctx.Err() != nil:
			return payload{}, false, asError(s.ctx.Err())
		case s.inbox.len() > 0:
			body = s.inbox.pop()
			s.window.free(body.cost())
			s.noteCredit()
			return body, true, nil
		case s.recvErr != nil || !wait:
			return payload{}, false, s.recvErr
		}
		_ = s.changed.wait(s.ctx, &p.mu) // the cases above say why it ended
	}
}

// decode fills m. A failure ends the stream, since it would otherwise have a gap.
func (s *stream) decode(body payload, m proto.Message) error {
	err := body.decode(m)
	if err == nil {
		return nil
	}
	_, code := s.codes()
	err = Errorf(code, "decoding a message of %v: %w", s.method, err)
	s.peer.mu.Lock()
	s.spoiled = err
	s.peer.mu.Unlock()
	if s.call != nil {
		s.call.abandon(err)
	}
	return err
}

func (s *stream) noteCredit() {
	if s.recvErr == nil && s.window.due() {
		s.peer.creditOwed = true
	}
}

// grantCredit does nothing for a call that has no stream.
func (s *stream) grantCredit() {
	if s != nil && s.window.due() {
		_, kind := s.kinds()
		s.peer.out.add(replies, newFrame(kind, payload{}, s.id, s.window.grant()))
	}
}
