package engine

import (
	"errors"

	"github.com/ticklane/ticklane/internal/wire"
)

// An offence is something that only a broken or hostile peer does. It ends
// the connection, and both ends learn its name.
type offence struct {
	cause wire.Cause
	name  string
}

func (o offence) Error() string { return o.name }

var (
	errMalformed     = offence{wire.CauseProtocol, "malformed frame"}
	errUnknownFrame  = offence{wire.CauseProtocol, "unknown frame type"}
	errCapability    = offence{wire.CauseProtocol, "frame of a capability that was not agreed"}
	errWrongRole     = offence{wire.CauseProtocol, "frame that only the other end may send"}
	errNotAdmitted   = offence{wire.CauseProtocol, "data before admission"}
	errNoChannel     = offence{wire.CauseProtocol, "frame for a channel that was not agreed"}
	errFalseAck      = offence{wire.CauseProtocol, "ack of a packet that was never sent"}
	errFalseProgress = offence{wire.CauseProtocol, "progress that the channel cannot have made"}
	errPastEnd       = offence{wire.CauseProtocol, "data past the end of the stream"}
	errSizeChanged   = offence{wire.CauseProtocol, "message changed its size"}
	errSkip          = offence{wire.CauseProtocol, "skip on a channel that allows none"}

	errNoCredit    = offence{wire.CauseLimit, "data beyond the credit granted"}
	errMessageSize = offence{wire.CauseLimit, "message larger than the channel's limit"}
	errMessageSpan = offence{wire.CauseLimit, "message too far ahead of the oldest incomplete one"}
	errTokenSize   = offence{wire.CauseLimit, "token too long"}
	errRepairFlood = offence{wire.CauseLimit, "too many source or repair frames in a packet"}
	errNeverAcks   = offence{wire.CauseLimit, "too many packets unacknowledged"}
)

func (c *Conn) punish(err error) {
	o, ok := errors.AsType[offence](err)
	if !ok {
		o = offence{wire.CauseProtocol, err.Error()}
	}
	c.Abort(wire.Close{Cause: o.cause, Reason: o.name})
}
