package state

import (
	"math"
	"strconv"
	"strings"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// A position names a moment in a project's life, so that a caller can count some messages, show them to a person, and
// then act on exactly those. It is made of two counters that only grow: the last message number, which tells what has
// been stored since, and the last serial, which tells what has changed its state since. Every lock has a serial of its
// own, and from format 3 so has every command that changes a message's state in another way.

// A Filter narrows the messages that a call chooses. The zero Filter passes every message.
type Filter struct {
	// Reason, if set, passes only the dead messages that have this reason, which may be empty.
	Reason *string
	// AsOf, unless it is empty, is a position. It passes only the messages that were stored by then, and have kept their
	// state since.
	AsOf string
}

// narrows reports whether the filter may hold any message back.
func (f *Filter) narrows() bool { return f.Reason != nil || f.AsOf != "" }

// Fields lists the fields in a command.
func (f *Filter) Fields(c *pack.Codec) {
	optionalField(c, &f.Reason, pack.String)
	pack.String(c, &f.AsOf)
}

// A matcher is a Filter whose position has been parsed.
type matcher struct {
	reason             *string
	lastID, lastSerial uint64
}

func (m matcher) matches(b *block, i int) bool {
	slot := &b.slots[i]
	if m.reason != nil && (slot.phase != dead || slot.reason != *m.reason) {
		return false
	}
	return b.id(i) <= m.lastID && max(slot.serial, slot.changeSerial) <= m.lastSerial
}

// position returns the project's present position.
func (p *project) position() string {
	return p.formatID(p.lastID()) + "-" + strconv.FormatUint(p.lastSerial, 10)
}

// anySerial takes the place of the serial in a position that passes messages whatever has become of them since.
const anySerial = "any"

// positionOfStored returns a position that passes every message that has been stored so far, in any later state.
func (p *project) positionOfStored() string { return p.formatID(p.lastID()) + "-" + anySerial }

// matcher parses a filter. It refuses a position that this project cannot have given out.
func (p *project) matcher(f Filter) (matcher, *problem.Refusal) {
	if f.AsOf == "" {
		return matcher{reason: f.Reason, lastID: math.MaxUint64, lastSerial: math.MaxUint64}, nil
	}
	idText, serialText, _ := strings.Cut(f.AsOf, "-")
	id, known := p.parseID(idText)
	if known && id <= p.lastID() && serialText == anySerial {
		return matcher{reason: f.Reason, lastID: id, lastSerial: math.MaxUint64}, nil
	}
	serial, err := strconv.ParseUint(serialText, 10, 64)
	if !known || err != nil || id > p.lastID() || serial > p.lastSerial {
		return matcher{}, problem.Refuse(problem.CodeInvalidRequest,
			"as_of is not a position of this project; send a count's as_of")
	}
	return matcher{reason: f.Reason, lastID: id, lastSerial: serial}, nil
}

// matcherOf parses a command's filter. It returns false if it has refused the command.
func (s *step) matcherOf(f Filter) (matcher, bool) {
	m, refusal := s.project.matcher(f)
	if refusal != nil {
		s.result.Refusal = refusal
	}
	return m, refusal == nil
}

// changeSerialOf returns the changeSerial for a message whose slot is about to change.
func (s *step) changeSerialOf(was, next *slot) uint64 {
	switch {
	case was.phase == gone || next.phase == gone || !s.format3InForce():
		return 0
	case was.phase == next.phase:
		return was.changeSerial
	case next.phase == locked && next.serial != was.serial:
		return 0 // The new lock's own serial marks the change.
	}
	if s.changeSerial == 0 {
		s.project.lastSerial++
		s.changeSerial = s.project.lastSerial
	}
	return s.changeSerial
}
