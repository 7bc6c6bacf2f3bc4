package engine

import (
	"slices"
	"time"

	"github.com/ticklane/ticklane/fec"
	"github.com/ticklane/ticklane/internal/wire"
)

const (
	// reportRepeats is how many acks report a rebuilt symbol. If all are lost,
	// its data is merely sent again.
	reportRepeats = 3
	// symbolReach is the distance in packets within which a truncated id is
	// certain, since a packet has at most one symbol of each window.
	symbolReach = 1 << (wire.SymbolBits - 2)
	// maxRepairFrames in a packet bound the decoding that it can ask for.
	maxRepairFrames = 4
	// decoderSymbols is the most buffers that a fec.Decoder keeps.
	decoderSymbols = 2*fec.MaxWindow + fec.MaxParity + 1

	anyBlockRepair = wire.CanXORRepair | wire.CanBlockRepair
)

// A mender decodes one of the peer's windows.
type mender struct {
	name    int
	decoder fec.Decoder
	charge  charge
	usedAt  time.Duration

	newestID     uint64
	newestPacket uint64
	sourcePacket uint64 // one past the number of the last packet with a source

	report  wire.Repaired
	repeats int
}

// menderFor returns a window's mender, and the full id for a truncated one.
func (c *Conn) menderFor(a *arrival, name int, id uint16, size int) (*mender, uint64) {
	i := slices.IndexFunc(c.menders, func(m *mender) bool { return m.name == name })
	if i < 0 {
		i = len(c.menders)
		c.menders = append(c.menders, &mender{name: name})
	}
	m := c.menders[i]
	if m.newestID == 0 || a.number > m.newestPacket+symbolReach {
		// Start a fresh range of ids, so that nothing remembered is mistaken for a new symbol.
		m.newestID = (m.newestID>>wire.SymbolBits+2)<<wire.SymbolBits | uint64(id)
		m.repeats = 0
	}
	full := wire.Expand(uint32(id), wire.SymbolBits, m.newestID)
	m.newestID, m.newestPacket, m.usedAt = max(m.newestID, full), max(m.newestPacket, a.number), a.now
	m.charge.cover(&c.memory, decoderSymbols*size)
	return m, full
}

func (c *Conn) receiveRepairFrame(a *arrival, t wire.FrameType, r *wire.Reader) error {
	switch t {
	case wire.SourceFrame, wire.BlockSourceFrame:
		if f := r.Source(t); !r.Failed() {
			return c.receiveSource(a, f)
		}
	case wire.RepairedFrame, wire.BlockRepairedFrame:
		if f := r.Repaired(t); !r.Failed() {
			c.receiveRepaired(f)
			return nil
		}
	default:
		if f := r.Repair(t); !r.Failed() {
			return c.receiveRepair(a, f)
		}
	}
	return errMalformed
}

func (c *Conn) checkWindow(name int, capability wire.Capabilities) error {
	switch {
	case !c.Can(capability):
		return errCapability
	case name != wire.SlidingWindow && c.Channel(name) == nil:
		return errNoChannel
	}
	return nil
}

func (c *Conn) receiveSource(a *arrival, f wire.Source) error {
	capability := anyBlockRepair
	if f.Window == wire.SlidingWindow {
		capability, a.mendable = wire.CanSlidingRepair, true
	}
	if err := c.checkWindow(f.Window, capability); err != nil {
		return err
	}
	m, id := c.menderFor(a, f.Window, f.ID, len(f.Frames))
	if m.sourcePacket == a.number+1 {
		return errRepairFlood
	}
	m.sourcePacket = a.number + 1
	// Lanes ignore what they already have, so it need not be fresh.
	m.decoder.AddSource(id, f.Frames)
	if err := c.receiveRebuilt(m); err != nil {
		return err
	}
	return c.receiveSymbol(f.Frames)
}

func (c *Conn) receiveRepair(a *arrival, f wire.Repair) error {
	r := fec.Repair{Scheme: fec.SchemeSliding, Count: int(f.Count), Row: f.Row, Data: f.Data}
	switch f.Type {
	case wire.XORRepairFrame:
		r.Scheme = fec.SchemeXOR
	case wire.BlockRepairFrame:
		r.Scheme = fec.SchemeReedSolomon
	default:
		a.mendable = true
	}
	if err := c.checkWindow(f.Window, capabilityFor(r.Scheme)); err != nil {
		return err
	}
	if a.repairs++; a.repairs > maxRepairFrames {
		return errRepairFlood
	}

	var m *mender
	m, r.First = c.menderFor(a, f.Window, f.First, len(f.Data))
	err := m.decoder.AddRepair(r)
	if err == nil && f.Type == wire.RepairPairFrame {
		r.Row, r.Data = (r.Row+1)%wire.SlidingRows, f.Second
		err = m.decoder.AddRepair(r)
	}
	if err != nil {
		return err
	}
	return c.receiveRebuilt(m)
}

func (c *Conn) receiveRebuilt(m *mender) error {
	for id, frames, ok := m.decoder.Next(); ok; id, frames, ok = m.decoder.Next() {
		c.counters.Repaired++
		m.noteRebuilt(uint16(id))
		if err := c.receiveSymbol(frames); err != nil {
			return err
		}
	}
	return nil
}

// receiveSymbol reads a source symbol's frames, which end where padding starts.
func (c *Conn) receiveSymbol(frames []byte) error {
	for r := wire.NewReader(frames); r.More() && !c.deaf(); {
		t := r.Type()
		if t == wire.PaddingFrame {
			break
		}
		if err := c.receiveLaneFrame(t, &r); err != nil {
			return err
		}
	}
	return nil
}

func (m *mender) noteRebuilt(id uint16) {
	f := &m.report
	switch ahead := int(int16(id - f.Newest)); {
	case m.repeats == 0:
		*f = wire.Repaired{Window: m.name, Newest: id}
	case ahead > 0:
		f.Newest, f.Earlier = id, f.Earlier<<ahead|1<<(ahead-1)
	case ahead < 0:
		f.Earlier |= 1 << (-ahead - 1)
	}
	m.repeats = reportRepeats
}

// appendReports says, in a packet that has an ack, what was lately rebuilt.
func (c *Conn) appendReports(p *packet) {
	for _, m := range c.menders {
		if m.repeats > 0 && p.hasControlRoom() {
			m.repeats--
			p.b = m.report.Append(p.b)
		}
	}
}
