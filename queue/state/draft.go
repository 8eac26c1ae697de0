package state

import (
	"cmp"
	"time"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// A Draft is a message to push.
type Draft struct {
	Subject string
	Content
	// Expiry is zero for the default, or Never.
	Expiry time.Duration
	Delay  time.Duration
	// At, if set, is the cluster time at which it becomes ready, in place of Delay.
	At int64 `format:"2"`
	// Entity is what it is about. An entity's messages go out one at a time, in order.
	Entity string `format:"2"`
	// Dedup, in a push to a declared queue, drops the message if another had the same bytes within dedupWindow.
	Dedup []byte `format:"2"`
	// Past is set only in an import.
	Past      *Past     `format:"2"`
	IfWaiting IfWaiting `format:"2"`
	Priority  uint8     `format:"2"`

	// A binding's copy has the position of its message as source, and is optional if the binding skips.
	copied, optional bool
	source           uint16
	announceMode     announceMode
	// ignoresPolicy means that its queue's declaration, not the policy, has set its size and times.
	ignoresPolicy bool
	// sizeAccepted means that the subject which it was pushed to allows a payload of its size.
	sizeAccepted bool
}

// A Past is what a message brings from the queue that it was in.
type Past struct {
	// ExpiresAt, if set, is in cluster time, and stands in place of the draft's Expiry.
	ExpiresAt int64
	Dead      bool
	Reason    string

	// A move also keeps these. movedFrom names the queue, and is empty if it only copies.
	movedFrom         string
	pushedAt          int64
	firstRequestBlock uint64
	retrying          bool
	// A dead letter keeps these too.
	attempts        uint32
	firstReceivedAt int64
}

// An announceMode is the subject under which subscribers hear of a message, when it first becomes ready.
type announceMode uint8

// These numbers are stored.
const (
	announceAsQueue announceMode = iota
	announceAsOrigin
	announceNever
)

// Fields lists the fields in a command.
func (d *Draft) Fields(c *pack.Codec) {
	pack.String(c, &d.Subject)
	d.Content.Fields(c)
	pack.Int(c, &d.Expiry)
	pack.Int(c, &d.Delay)
	if c.Since(2, d.At != 0 || d.ranked() || d.Past != nil || d.Dedup != nil) {
		pack.Int(c, &d.At)
		pack.String(c, &d.Entity)
		pack.Uint(c, &d.IfWaiting)
		pack.Uint(c, &d.Priority)
		pack.Bytes(c, &d.Dedup)
		optionalField(c, &d.Past, func(c *pack.Codec, past *Past) {
			pack.Int(c, &past.ExpiresAt)
			pack.Bool(c, &past.Dead)
			pack.String(c, &past.Reason)
		})
	}
}

func (d *Draft) ranked() bool { return d.Entity != "" || d.Priority != 0 }

func (d *Draft) answerBytes() int {
	return encodedBytes(d.size(), d.Binary, d.Subject, d.Entity) + d.provenanceBytes()
}

func (d *Draft) past() (past Past) {
	if d.Past != nil {
		past = *d.Past
	}
	return past
}

func (d *Draft) sharesBlockWith(other *Draft) bool {
	return d.Expiry == other.Expiry && d.Delay == other.Delay && d.At == other.At && d.announceMode == other.announceMode && d.copied == other.copied &&
		(d.Past == other.Past || d.past().ExpiresAt == other.past().ExpiresAt)
}

// initialSlot returns the slot with which a draft is stored.
func (d *Draft) initialSlot(now int64) slot {
	start := slot{phase: ready}
	if d.Delay > 0 {
		start = slot{phase: delayed, due: after(now, d.Delay)}
	}
	if past := d.Past; past != nil {
		if past.Dead {
			start = slot{phase: dead}
		} else if past.retrying {
			start.phase = retrying
		}
		start.reason, start.attempts, start.firstReceivedAt = past.Reason, past.attempts, past.firstReceivedAt
	}
	return start
}

func (s *step) expiresAt(draft *Draft, rules *Rules) int64 {
	if draft.Past != nil && draft.Past.ExpiresAt != 0 {
		return draft.Past.ExpiresAt
	}
	expiry := cmp.Or(draft.Expiry, rules.expiry(s.Stamp.Settings))
	if expiry <= 0 {
		return 0
	}
	return after(s.now, expiry)
}

// limitsSize reports whether a queue's limit on payloads applies to a draft. The default limit is for new messages only:
// a message that one queue has accepted can be copied, moved or imported into any queue whose policy sets no max_payload.
func (s *step) limitsSize(draft *Draft, rules *Rules) bool {
	carried := draft.Past != nil || draft.copied && draft.sizeAccepted
	if carried && rules.MaxPayload == 0 && s.format3InForce() {
		return false
	}
	return !s.replayingFormat1()
}

// checkDraft says why a queue would not take a draft even if it had room, or is nil.
func (s *step) checkDraft(draft *Draft, rules *Rules) *problem.Refusal {
	if draft.ignoresPolicy && !rules.Retain {
		return nil
	}
	if limit := cmp.Or(rules.MaxPayload, DefaultMaxPayload); int64(len(draft.Payload)) > limit && s.limitsSize(draft, rules) {
		return problem.Refuse(problem.CodeTooLarge, "a payload is at most %d bytes on %q, and this one has %d; raise its policy's max_payload, or store the data elsewhere and send a reference",
			limit, draft.Subject, len(draft.Payload))
	}
	if draft.Past != nil || draft.Delay <= 0 {
		return nil
	}
	if rules.Retain {
		return problem.Refuse(problem.CodeInvalidRequest, "queue %q retains its last values, so it takes no delay or at", draft.Subject)
	}
	if expiresAt := s.expiresAt(draft, rules); reached(expiresAt, after(s.now, draft.Delay)) {
		return problem.Refuse(problem.CodeInvalidRequest, "a delay of %s reaches the expiry of %s on %q; shorten the delay or give a longer expiry",
			draft.Delay, time.Duration(expiresAt-s.now)*time.Millisecond, draft.Subject)
	}
	return nil
}
