package engine

import "github.com/ticklane/ticklane/internal/wire"

// The client's token travels as a short stream of its own, and the server
// answers with Admitted or Close.

func (c *Conn) receiveToken(f wire.Stream) error {
	switch {
	case c.client:
		return errWrongRole
	case int64(f.Offset)+int64(len(f.Data)) > wire.MaxTokenSize:
		return errTokenSize
	case c.token == nil:
		return nil // it has been taken
	}
	in := &c.token.in
	whole := func() bool { return in.ended && in.got.Prefix() == in.length }
	if whole() {
		return nil
	}
	err := c.token.receive(f)
	if whole() {
		c.events.Flags |= TokenArrived
	}
	return err
}

// Token returns the client's token, once, after the TokenArrived event.
func (c *Conn) Token() []byte {
	if c.token == nil {
		return nil
	}
	token := make([]byte, c.token.in.length)
	c.token.in.pages.read(token, 0)
	c.dropToken()
	return token
}

func (c *Conn) dropToken() {
	if c.token != nil {
		c.token.in.pages.keep(&c.memory, 0, 0)
		c.token.out.pages.keep(&c.memory, 0, 0)
		c.token = nil
	}
}

// Admit opens a server's connection.
func (c *Conn) Admit() {
	if c.state == Admitting {
		c.owed |= oweAdmitted
		c.life.admitted, c.life.verdictPending = true, true
		c.enter(Open)
	}
}

// Admitted reports whether the connection has ever been Open.
func (c *Conn) Admitted() bool { return c.life.admitted }

func (c *Conn) receiveAdmitted() error {
	if !c.client {
		return errWrongRole
	}
	if c.state == Admitting {
		c.dropToken()
		c.life.admitted = true
		c.enter(Open)
	}
	return nil
}
