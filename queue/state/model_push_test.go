package state

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/busq/busq/bus/subject"
)

// A modelAnswer says what became of one of a push's messages in one queue.
type modelAnswer struct {
	// message is the new message or, if kept is set, the waiting one that kept it out.
	message  *modelMessage
	kept     bool
	replaced int64
}

func (m *model) bytes() (bytes int64) {
	for _, message := range m.messages {
		if message.state != 0 {
			bytes += int64(len(message.payload) + len(message.progress))
		}
	}
	return bytes
}

func (m *model) depth(subject string) int64 { return int64(len(m.in(subject, Ready|Locked|Delayed))) }

func (m *model) limit(subject string) int64 {
	return cmp.Or(rule(m, subject, func(p Policy) *int64 { return p.MaxMessages }, 0), math.MaxInt64)
}

// checkpoint returns a function that puts the messages back as they are now.
func (m *model) checkpoint() (undo func()) {
	saved := make([]modelMessage, len(m.messages))
	for i, message := range m.messages {
		saved[i] = *message
	}
	newest := maps.Clone(m.newest)
	return func() {
		m.messages = m.messages[:len(saved)]
		for i := range saved {
			*m.messages[i] = saved[i]
		}
		m.newest = newest
	}
}

// A modelPush is a push while the model applies it.
type modelPush struct {
	*model
	*Push
	// firstNew is the position in model.messages of the push's first message.
	firstNew int
	// grown has the queues that got a message, and replacing those that lost an earlier one to a replacement.
	grown, replacing map[string]bool
	// replacedScopes has the origins that the push has replaced in each entity. An empty origin is the whole entity.
	replacedScopes map[modelEntity][]string
	// parents has the parent of each child that the push has, once that parent is stored.
	parents map[*Kinship]*modelMessage
	// codes has the code of each rule that the push breaks.
	codes []string
}

// push deletes and stores one message after another, and undoes it all if any rule is then broken. It returns each
// message's answers, its own queue's first. If the push is refused, it returns the codes that the refusal may have.
func (m *model) push(push *Push, finish []modelReceipt) (answers [][]modelAnswer, codes []string) {
	p := &modelPush{
		model:          m,
		Push:           push,
		firstNew:       len(m.messages),
		grown:          map[string]bool{},
		replacing:      map[string]bool{},
		replacedScopes: map[modelEntity][]string{},
	}
	p.findParents()
	undo := m.checkpoint()
	bytes := m.bytes()
	depths := map[string]int64{}
	for _, name := range modelSubjects {
		depths[name] = m.depth(name)
	}
	if slices.ContainsFunc(finish, func(r modelReceipt) bool { return !r.holds() }) {
		p.codes = append(p.codes, "lock_lost")
	}
	for _, receipt := range finish {
		if receipt.holds() {
			receipt.message.become(0, "deleted")
		}
	}
	for _, draft := range push.Messages {
		answers = append(answers, p.storeEverywhere(draft))
	}
	for name := range p.grown {
		if m.depth(name) > m.limit(name) && (!p.replacing[name] || m.depth(name) > depths[name]) {
			p.codes = append(p.codes, "queue_full")
		}
	}
	if m.maxBytes > 0 && m.bytes() > max(bytes, m.maxBytes) {
		p.codes = append(p.codes, "project_full")
	}
	if p.codes != nil {
		undo()
		return nil, p.codes
	}
	for _, message := range m.messages[p.firstNew:] {
		if message.state != 0 && (message.state != Delayed || message.retry) {
			m.noteNewest(message)
		}
	}
	return answers, nil
}

// storeEverywhere stores a message and its copies.
func (p *modelPush) storeEverywhere(message Draft) (answers []modelAnswer) {
	skipped := 0
	for _, draft := range p.withCopies(message) {
		if code := p.vet(draft); code != "" && draft.optional {
			skipped++
			continue
		} else if code != "" {
			p.codes = append(p.codes, code)
		}
		answers = append(answers, p.storeDraft(draft))
	}
	if len(answers) == 0 {
		p.codes = append(p.codes, "no_receiver", "invalid_request", "too_large")
		return nil
	}
	first := answers[0].message
	first.history = append(first.history, slices.Repeat([]string{"skipped"}, skipped)...)
	return answers
}

// withCopies returns a message as its own queue takes it, followed by its copies in order of their queues' names.
func (p *modelPush) withCopies(draft Draft) (drafts []Draft) {
	plainPush := !p.Request && !p.Import
	if !plainPush || !rule(p.model, draft.Subject, func(p Policy) *bool { return p.CopyOnly }, false) {
		drafts = append(drafts, draft)
	}
	for _, name := range modelSubjects {
		binding := p.bindings[name]
		bound := slices.ContainsFunc(binding.From, func(from string) bool { return subject.Matches(from, draft.Subject) })
		if plainPush && bound && name != draft.Subject {
			copied := draft
			copied.Subject = name
			copied.Origin = draft.Subject
			copied.Kinship = nil
			copied.optional = binding.Skip
			drafts = append(drafts, copied)
		}
	}
	for i, d := range drafts {
		switch {
		case !p.retains(d.Subject):
		case p.Import:
			drafts[i].Entity = cmp.Or(d.Entity, defaultEntity)
		default:
			drafts[i].Entity = cmp.Or(d.Entity, d.Origin, defaultEntity)
			drafts[i].IfWaiting = Replace
		}
	}
	return drafts
}

// expiresAt returns when a message that is stored now expires, given the expiry that its push names.
func (m *model) expiresAt(subject string, own time.Duration) int64 {
	expiry := cmp.Or(own, rule(m, subject, func(p Policy) *time.Duration { return p.DefaultExpiry }, m.defaultExpiry))
	if expiry == Never {
		return 0
	}
	return m.now + expiry.Milliseconds()
}

func (m *model) tooLarge(subject string, bytes int) bool {
	return int64(bytes) > rule(m, subject, func(p Policy) *int64 { return p.MaxPayload }, DefaultMaxPayload)
}

// vet returns the code with which a queue would refuse a draft even if it had room, or is empty.
func (p *modelPush) vet(draft Draft) (code string) {
	expiresFirst := reached(p.expiresAt(draft.Subject, draft.Expiry), p.now+draft.Delay.Milliseconds())
	switch {
	case p.retains(draft.Subject) && p.Request:
		return "invalid_request"
	case p.tooLarge(draft.Subject, len(draft.Payload)):
		return "too_large"
	case draft.Delay > 0 && !p.Import && (p.retains(draft.Subject) || expiresFirst):
		return "invalid_request"
	default:
		return ""
	}
}

// storeDraft stores one message in one queue, unless a waiting one keeps it out.
func (p *modelPush) storeDraft(draft Draft) modelAnswer {
	scope := draft.Origin
	if p.retains(draft.Subject) {
		scope = ""
	}
	others := slices.DeleteFunc(p.of(draft.Subject, draft.Entity, AnyState), func(other *modelMessage) bool {
		return scope != "" && other.origin != scope
	})
	entity := modelEntity{subject: draft.Subject, name: draft.Entity}
	if draft.IfWaiting == Keep {
		// Once the push has replaced part of an entity, a keep of the whole names one of the push's own messages.
		ownOnly := scope == "" && len(p.replacedScopes[entity]) > 0
		for _, other := range others {
			if other.state&(Ready|Delayed) != 0 && other.lock == 0 && (!ownOnly || other.arrival >= p.firstNew) {
				return modelAnswer{message: other, kept: true}
			}
		}
	}
	answer := modelAnswer{message: p.newMessage(draft)}
	if answer.message.state != Dead {
		p.grown[draft.Subject] = true
	}
	if draft.IfWaiting == Replace {
		p.replacedScopes[entity] = append(p.replacedScopes[entity], scope)
		answer.replaced = p.replace(others, answer.message)
	}
	return answer
}

func (p *modelPush) newMessage(draft Draft) *modelMessage {
	message := p.add(modelMessage{
		subject:   draft.Subject,
		payload:   string(draft.Payload),
		entity:    draft.Entity,
		origin:    draft.Origin,
		by:        p.sender,
		priority:  int(draft.Priority),
		pushedAt:  p.now,
		newestAt:  p.now,
		expiresAt: cmp.Or(draft.past().ExpiresAt, p.expiresAt(draft.Subject, draft.Expiry)),
		own:       draft.Own,
		progress:  draft.past().Progress,
		request:   p.Request,
		asking:    p.Request,
	})
	message.become(Ready, "pushed")
	if draft.Delay > 0 {
		message.state = Delayed
		message.until = p.now + draft.Delay.Milliseconds()
	}
	p.joinTree(message, draft)
	if past := draft.Past; past != nil {
		message.newestAt = 0
		message.retry = past.Retrying
		message.beenDead = past.BeenDead
		message.reason = past.Reason
		if past.Dead {
			message.die(past.Reason)
		}
	}
	return message
}

// replace removes the messages that a new one replaces, and counts them.
func (p *modelPush) replace(others []*modelMessage, message *modelMessage) (count int64) {
	oldestReady := slices.IndexFunc(others, func(other *modelMessage) bool { return other.state == Ready })
	if oldestReady >= 0 && message.state == Ready {
		message.place = others[oldestReady].place
	}
	for _, other := range others {
		other.replaced = true
		if other.state&(Ready|Delayed) != 0 && other.arrival < p.firstNew {
			p.replacing[other.subject] = true
		}
		if other.state != Locked {
			other.become(0, "replaced")
			count++
		}
	}
	return count
}

// add appends a message to the model.
func (m *model) add(message modelMessage) *modelMessage {
	message.arrival = len(m.messages)
	message.place = message.arrival
	m.messages = append(m.messages, &message)
	return &message
}
