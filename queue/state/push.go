package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/pack"
)

// A Draft is a message to push.
type Draft struct {
	Subject string
	Content
	// Expiry is zero for the default, or Never.
	Expiry time.Duration
	Delay  time.Duration
}

// Fields lists the fields in a command.
func (d *Draft) Fields(c *pack.Codec) {
	pack.String(c, &d.Subject)
	d.Content.Fields(c)
	pack.Int(c, &d.Expiry)
	pack.Int(c, &d.Delay)
}

func (d *Draft) sharesBlockWith(other *Draft) bool {
	return d.Expiry == other.Expiry && d.Delay == other.Delay
}

// Push stores messages and deletes locked ones, all or nothing. It gives IDs,
// and the first message's expiry as Until.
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
}

// An arrival is the part of a push that goes to one queue.
type arrival struct {
	queue    *queue
	rules    Rules
	messages []int // positions in the push
	deleted  int64 // messages that the same step takes out of the queue
}

func (p *Push) apply(s *step) {
	if first, repeated := s.recall(p.Key); repeated {
		if first.fingerprint != p.Fingerprint {
			s.refuse("key_reused", "this Idempotency-Key was used for a push with other options or another body; use a new key")
			return
		}
		s.answerPush(first)
		return
	}
	arrivals, bySubject := p.arrivals(s)
	for _, a := range arrivals {
		// Only a limit or a purge cares what else is in the queue.
		switch q := a.queue; {
		case s.format() < 2:
			if (a.rules.MaxMessages > 0 || q.purging != 0) && !s.catchUp(q) {
				return
			}
		default:
			if a.rules.MaxMessages > 0 {
				s.sweep(q)
			}
			if q.purging != 0 {
				q.purgeThrough = cmp.Or(q.purgeThrough, s.project.lastBlock)
			}
		}
	}
	claims, caughtUp := s.claim(p.Delete, p.Receive)
	if !caughtUp {
		return
	}
	for i, c := range claims {
		if c.standing != holding && c.standing != repeated {
			s.refuse("lock_lost", "receipt %d of delete no longer holds its message, so nothing was stored or deleted", i+1)
			return
		}
		if c.standing == holding && bySubject[c.queue.subject] != nil {
			bySubject[c.queue.subject].deleted++
		}
	}
	for _, a := range arrivals {
		if !p.admit(s, a) {
			return
		}
	}

	s.settle(claims, func(c claim) { s.finish(c.queue, c.block, c.slot, eventDeleted) })
	s.project.enterEpoch(epochTag(s.Project, s.Epoch))
	answer := keyRecord{fingerprint: p.Fingerprint, ids: make(idList, len(p.Messages))}
	for n, a := range arrivals {
		if n == 0 {
			answer.expiresAt = s.expiresAt(&p.Messages[0], a.rules)
		}
		for rest := a.messages; len(rest) > 0; {
			length := p.blockLength(rest)
			p.storeBlock(s, a, rest[:length], answer.ids)
			rest = rest[length:]
		}
	}
	s.remember(p.Key, answer)
	s.answerPush(answer)
}

func (s *step) answerPush(answer keyRecord) {
	if s.wanted {
		s.result.IDs, s.result.Until = s.project.formatIDs(answer.ids), answer.expiresAt
	}
}

// arrivals groups the messages by queue, in order of first mention.
func (p *Push) arrivals(s *step) ([]*arrival, map[string]*arrival) {
	var arrivals []*arrival
	var a *arrival
	bySubject := map[string]*arrival{}
	for i := range p.Messages {
		if name := p.Messages[i].Subject; a == nil || a.queue.subject != name {
			if a = bySubject[name]; a == nil {
				q := s.queue(name)
				a = &arrival{queue: q, rules: s.rules(q)}
				arrivals, bySubject[name] = append(arrivals, a), a
			}
		}
		a.messages = append(a.messages, i)
	}
	return arrivals, bySubject
}

// admit checks an arrival against its queue's rules.
func (p *Push) admit(s *step, a *arrival) bool {
	held := a.queue.in(AnyState&^Dead) - a.deleted
	if limit := a.rules.MaxMessages; limit > 0 && held+int64(len(a.messages)) > limit {
		if a.queue.behind(s.now) { // catching up may make room
			return s.again(a.queue)
		}
		s.refuse("queue_full", "queue %q holds %d messages and its policy allows %d, so %d more do not fit; consume some or raise max_messages",
			a.queue.subject, held, limit, len(a.messages))
		return false
	}
	for _, i := range a.messages {
		draft := &p.Messages[i]
		if expiresAt := s.expiresAt(draft, a.rules); reached(expiresAt, after(s.now, draft.Delay)) {
			s.refuse("invalid_request", "a delay of %s reaches the expiry of %s on %q; shorten the delay or give a longer expiry",
				draft.Delay, time.Duration(expiresAt-s.now)*time.Millisecond, draft.Subject)
			return false
		}
	}
	return true
}

func (s *step) expiresAt(draft *Draft, rules Rules) int64 {
	expiry := draft.Expiry
	if expiry == 0 {
		expiry = rules.expiry(s.Stamp.Settings)
	}
	if expiry <= 0 {
		return 0
	}
	return after(s.now, expiry)
}

// blockLength counts how many of the messages, from the first, share a block.
func (p *Push) blockLength(positions []int) int {
	first := &p.Messages[positions[0]]
	length, bytes := 1, first.size()
	for ; !p.Request && length < min(len(positions), maxBlockMessages); length++ {
		next := &p.Messages[positions[length]]
		if bytes += next.size(); bytes > maxBlockBytes || !next.sharesBlockWith(first) {
			break
		}
	}
	return length
}

// storeBlock stores the messages at some positions, and notes their numbers in ids.
func (p *Push) storeBlock(s *step, a *arrival, positions []int, ids idList) {
	first := &p.Messages[positions[0]]
	s.project.lastBlock++
	b := &block{
		blockName: blockName{s.project.name, s.project.lastBlock},
		subject:   a.queue.subject, pushedAt: s.now, expiresAt: s.expiresAt(first, a.rules), request: p.Request,
		slots: make([]slot, len(positions)), sizes: make([]uint32, len(positions)),
	}
	start := slot{phase: ready}
	if first.Delay > 0 {
		start = slot{phase: delayed, due: after(s.now, first.Delay)}
	}
	contents := make(body, len(positions))
	for i, position := range positions {
		contents[i] = p.Messages[position].Content
		b.sizes[i] = uint32(contents[i].size())
		if s.format() >= 2 {
			a.queue.largest = max(a.queue.largest, b.sizes[i])
		}
		ids[position] = b.id(i)
		s.move(a.queue, b, i, start)
		s.record(eventPushed, b, i, "")
	}
	if s.wanted && start.phase == ready {
		s.announce(b, 0, contents...)
	}
	s.writeBody(b, contents)
	s.blocks.put(b.blockName, b)
	s.save(a.queue, b)
}

// announce adds messages that have become ready for the first time, from slot i on, to the effects.
func (s *step) announce(b *block, i int, contents ...Content) {
	all := &s.result.Effects.Announcements
	if len(*all) == 0 || (*all)[len(*all)-1].Subject != b.subject {
		*all = append(*all, Announcement{Subject: b.subject, project: &project{epochs: s.project.epochs}})
	}
	last := &(*all)[len(*all)-1]
	last.Contents, last.ids = append(last.Contents, contents...), slices.Grow(last.ids, len(contents))
	for n := range contents {
		last.ids = append(last.ids, b.id(i+n))
	}
}
