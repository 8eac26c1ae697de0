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
	// Expiry is a duration, Never, or zero for the queue's default.
	Expiry time.Duration
	Delay  time.Duration
	// At, if set, is the cluster time at which the message becomes ready. It takes the place of Delay.
	At int64 `format:"2"`
	// Entity names what the message is about. An entity's messages are handed out one at a time, in order.
	Entity string `format:"2"`
	// Dedup is a deduplication id, for a push to a declared queue. The message is dropped if another had the same id
	// within dedupWindow.
	Dedup []byte `format:"2"`
	// Past is set only in a message that is imported or moved.
	Past      *Past     `format:"2"`
	IfWaiting IfWaiting `format:"2"`
	Priority  uint8     `format:"2"`
	// Kinship is nil unless the message is a parent or a child.
	Kinship *Kinship `format:"3"`
	// Own has the rules that take the place of the policy's for this message.
	Own OwnRules `format:"3"`

	// copied means that the draft is a binding's copy, and optional that the binding allows it to be skipped.
	copied, optional bool
	// sameOriginOnly means that the draft keeps or replaces only messages with its own Origin.
	sameOriginOnly bool
	// source is the position in the push of the message that the draft came from.
	source       uint16
	announceMode announceMode
	// ignoresPolicy means that the queue's declaration, rather than its policy, limits the message's size and times.
	ignoresPolicy bool
	// sizeAccepted means that the subject which the message was pushed to allows a payload of its size.
	sizeAccepted bool
}

// A Past is what an imported or moved message brings from the queue that it was in.
type Past struct {
	// ExpiresAt, if set, is the cluster time at which the message expires. It takes the place of the draft's Expiry.
	ExpiresAt int64
	Dead      bool
	Reason    string
	// Retrying means that the draft's delay is the wait for a retry, which holds up the messages behind it.
	Retrying bool `format:"3"`
	// BeenDead means that the message has been dead before, so that expiry makes it dead again instead of removing it.
	BeenDead bool `format:"3"`
	// Progress is the JSON that a worker reported last, or empty.
	Progress string `format:"3"`

	// movedFrom is the queue that a move takes the message from. It is empty if the move only makes a copy.
	movedFrom string
	// A move also keeps the time of the push, and the block in which a queued request was first stored.
	pushedAt          int64
	firstRequestBlock uint64
	// carried means that a moved message had a carrier's mark.
	carried bool
	// A move to an SQS dead-letter queue keeps these as well.
	attempts        uint32
	firstReceivedAt int64
}

// Fields lists the fields in a command.
func (past *Past) Fields(c *pack.Codec) {
	pack.Int(c, &past.ExpiresAt)
	pack.Bool(c, &past.Dead)
	pack.String(c, &past.Reason)
	if c.Since(3, past.Retrying || past.BeenDead || past.Progress != "") {
		pack.Bool(c, &past.Retrying)
		pack.Bool(c, &past.BeenDead)
		pack.String(c, &past.Progress)
	}
}

// An announceMode says under which subject subscribers hear a message, when it first becomes ready.
type announceMode uint8

// These numbers are stored, so they must not change.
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
		optionalField(c, &d.Past, func(c *pack.Codec, past *Past) { past.Fields(c) })
	}
	if c.Since(3, d.Kinship != nil) {
		optionalField(c, &d.Kinship, func(c *pack.Codec, k *Kinship) { k.Fields(c) })
	}
	if c.Since(3, d.Own.IsSet()) {
		d.Own.Fields(c)
	}
}

// expiredInTransit is the Expiry of a draft whose time ran out before its push arrived. It is stored as already expired,
// so that the batch has an id for it and its history says what happened, but nobody receives it.
const expiredInTransit time.Duration = -2

// spendExpiry takes from the draft's own expiry the time that its push was under way.
func (d *Draft) spendExpiry(millis int64) {
	switch {
	case d.Expiry <= 0 || millis <= 0:
	case millis < d.Expiry.Milliseconds():
		d.Expiry -= time.Duration(millis) * time.Millisecond
	default:
		d.Expiry = expiredInTransit
		d.announceMode = announceNever
	}
}

// startsDelayed reports whether the message is stored as delayed, for a time or until its children have ended.
func (d *Draft) startsDelayed() bool { return d.Delay > 0 || d.Kinship.waits() }

// ranked reports whether the draft's block needs ranks.
func (d *Draft) ranked() bool { return d.Entity != "" || d.Priority != 0 }

// answerBytes returns the most that the message will take in an answer.
func (d *Draft) answerBytes() int {
	extras := d.Kinship.answerBytes() + d.provenanceBytes() + d.senderBytes() + d.Own.answerBytes()
	return encodedBytes(d.storedBytes(), d.Binary, d.Subject, d.Entity) + extras
}

// storedBytes returns what the message will count towards its queue's size and its project's quota.
func (d *Draft) storedBytes() int {
	if d.Past == nil {
		return d.size()
	}
	return d.size() + len(d.Past.Progress)
}

// past returns the draft's Past, or a zero Past if it has none.
func (d *Draft) past() (past Past) {
	if d.Past != nil {
		past = *d.Past
	}
	return past
}

// sharesBlockWith reports whether two drafts agree in everything that a block stores once for all its messages.
func (d *Draft) sharesBlockWith(other *Draft) bool {
	return d.Expiry == other.Expiry && d.Delay == other.Delay && d.At == other.At && d.Own == other.Own &&
		d.announceMode == other.announceMode && d.copied == other.copied && d.Kinship.sharesBlockWith(other.Kinship) &&
		(d.Past == other.Past || d.past().ExpiresAt == other.past().ExpiresAt)
}

// initialSlot returns the slot with which a draft is stored.
func (d *Draft) initialSlot(now int64) slot {
	start := slot{phase: ready}
	if d.Kinship.waits() {
		start = slot{phase: delayed}
	} else if d.Delay > 0 {
		start = slot{phase: delayed, due: after(now, d.Delay)}
	}
	past := d.Past
	if past == nil {
		return start
	}
	if past.Dead {
		start = slot{phase: dead}
	} else if past.Retrying && start.phase == delayed {
		start.phase = retrying
	}
	if past.carried {
		start.carrier = unknownCarrier
	}
	start.reason = past.Reason
	start.beenDead = past.BeenDead
	start.attempts = past.attempts
	start.progressBytes = uint16(len(past.Progress))
	start.firstReceivedAt = past.firstReceivedAt
	return start
}

// expiresAt returns when a draft expires in a queue with some rules, or zero.
func (s *step) expiresAt(draft *Draft, rules *Rules) int64 {
	if draft.Past != nil && draft.Past.ExpiresAt != 0 {
		return draft.Past.ExpiresAt
	}
	if draft.Expiry == expiredInTransit {
		return s.now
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

// checkDraft returns the reason why a queue would not take a draft even if it had room, or nil.
func (s *step) checkDraft(draft *Draft, rules *Rules) *problem.Refusal {
	if draft.ignoresPolicy && !rules.Retain {
		return nil
	}
	if limit := cmp.Or(rules.MaxPayload, DefaultMaxPayload); int64(len(draft.Payload)) > limit && s.limitsSize(draft, rules) {
		return problem.Refuse(problem.CodeTooLarge,
			"a payload is at most %d bytes on %q, and this one has %d; "+
				"raise its policy's max_payload, or store the data elsewhere and send a reference",
			limit, draft.Subject, len(draft.Payload))
	}
	if draft.Past != nil || draft.Delay <= 0 {
		return nil
	}
	if rules.Retain {
		return problem.Refuse(problem.CodeInvalidRequest,
			"queue %q retains its last values, so it takes no delay or at", draft.Subject)
	}
	if expiresAt := s.expiresAt(draft, rules); reached(expiresAt, after(s.now, draft.Delay)) {
		return problem.Refuse(problem.CodeInvalidRequest,
			"a delay of %s reaches the expiry of %s on %q; shorten the delay or give a longer expiry",
			draft.Delay, time.Duration(expiresAt-s.now)*time.Millisecond, draft.Subject)
	}
	return nil
}
