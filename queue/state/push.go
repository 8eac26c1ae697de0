package state

import (
	"cmp"
	"math"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// Push stores messages and their copies, and deletes locked ones, all or nothing. It gives IDs, Kept, Replaced,
// the first message's expiry as Until, and the Copies of a lone message.
type Push struct {
	// Key is a hashed idempotency key, or empty. Fingerprint sums up the call.
	Key         []byte
	Fingerprint uint64
	Messages    []Draft
	// Request makes each message a queued request.
	Request bool
	Delete  []Receipt
	// Receive confines Delete.
	Receive subject.Limit
	// Import stores the messages as they are: unannounced, with no copies, and whatever else their entities hold.
	Import bool
	// Declared, if set, is the version of the declaration of the one queue that all the messages are for.
	Declared uint64
}

func (*Push) kind() commandKind { return kindPush }

// Fields lists the fields in the log.
func (p *Push) Fields(c *pack.Codec) {
	pack.Bytes(c, &p.Key)
	pack.Uint(c, &p.Fingerprint)
	pack.Records(c, &p.Messages)
	pack.Bool(c, &p.Request)
	pack.Records(c, &p.Delete)
	limitField(c, &p.Receive)
	if c.Since(2, p.Import || p.Declared != 0) {
		pack.Bool(c, &p.Import)
		pack.Uint(c, &p.Declared)
	}
}

func (p *Push) apply(s *step) {
	if first, repeated := s.findKey(p.Key); repeated {
		if s.result.Repeated = s.sameCall(first, p.Fingerprint); s.result.Repeated {
			s.answerPush(first)
		}
		return
	}
	for i := range p.Messages {
		draft := &p.Messages[i]
		if draft.At != 0 {
			draft.At, draft.Delay = 0, time.Duration(min(max(draft.At-s.now, 0), math.MaxInt64/int64(time.Millisecond)))*time.Millisecond
		}
		if p.Import {
			draft.Past, draft.IfWaiting, draft.announceMode = new(draft.past()), Add, announceNever
		}
	}
	var answer keyRecord
	if p.Declared == 0 {
		if !p.store(s, p.Messages, &answer) {
			return
		}
	} else {
		declaration := s.declaration(s.queue(p.Messages[0].Subject))
		if s.result.Refusal = declaration.Check(p.Declared); s.result.Refusal != nil {
			return
		}
		filtered := s.filterDuplicates(p.Messages, declaration)
		if len(filtered.fresh) > 0 && !p.store(s, filtered.fresh, &answer) {
			return
		}
		filtered.completeAnswer(s, &answer)
	}
	answer.fingerprint = p.Fingerprint
	s.saveKey(p.Key, answer)
	s.answerPush(answer)
}

// store is false if it changed nothing.
func (p *Push) store(s *step, messages []Draft, answer *keyRecord) bool {
	n := intake{step: s, drafts: messages, request: p.Request}
	if !p.Import && !n.applyRouting() {
		return false
	}
	if n.group(); !n.prepare() {
		return false
	}
	claims, caughtUp := s.claim(p.Delete, p.Receive)
	if !caughtUp {
		return false
	}
	for i, c := range claims {
		if c.status != receiptValid && c.status != receiptDuplicate {
			s.refuse(problem.CodeLockLost, "receipt %d of delete no longer holds its message, so nothing was stored or deleted", i+1)
			return false
		}
	}
	if !n.admit(claims) || !n.chooseAnnounceModes(len(messages)) {
		return false
	}
	s.settle(claims, func(c claim) { s.finish(c.queue, c.block, c.slot, eventDeleted) })
	n.store()
	*answer = n.answer(len(messages))
	return true
}

// answer speaks for each message by its first draft that was not skipped, which is its own unless it is only copied.
func (n *intake) answer(messages int) (answer keyRecord) {
	if n.plans == nil {
		return keyRecord{ids: n.ids, expiresAt: n.expiresAt(&n.drafts[0], &n.batches[0].rules)}
	}
	answer.ids = make(idList, messages)
	subjects := make([]string, messages)
	for position := range n.drafts {
		draft, f, source := &n.drafts[position], &n.plans[position], n.sourceOf(position)
		if f.skipped {
			continue
		}
		id := n.ids[position]
		if f.kept {
			id = cmp.Or(f.stored, n.ids[f.sameAs])
		} else if draft.copied {
			n.result.Effects.Copied++
		}
		if draft.copied && messages == 1 {
			answer.copies = append(answer.copies, copyRecord{draft.Subject, id})
		}
		if answer.ids[source] != 0 {
			continue
		}
		if answer.ids[source], subjects[source], answer.replaced = id, draft.Subject, answer.replaced+f.replaced; f.kept {
			answer.kept = append(answer.kept, source)
		}
		if source == 0 && f.kept {
			answer.expiresAt = f.expiresAt
		} else if source == 0 {
			answer.expiresAt = n.expiresAt(draft, &n.bySubject[draft.Subject].rules)
		}
	}
	for _, skip := range n.skips {
		n.recordID(eventSkipped, subjects[skip.source], answer.ids[skip.source], skip.subject)
	}
	n.result.Effects.Skipped += len(n.skips)
	return answer
}

func (s *step) answerPush(answer keyRecord) {
	if !s.wantResult {
		return
	}
	s.result.IDs, s.result.Until = s.project.formatIDs(answer.ids), answer.expiresAt
	s.result.Kept, s.result.Replaced = answer.kept, answer.replaced
	for _, c := range answer.copies {
		s.result.Copies = append(s.result.Copies, Copy{c.subject, s.project.formatID(c.id)})
	}
}
