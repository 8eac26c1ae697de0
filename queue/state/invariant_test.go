package state

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// The model says exactly what each feature does, so it agrees with the machine even where two features together lose a
// message. The audit in this file knows nothing of how features work. It watches every message, and demands a cause for
// each one that ends:
//
//	A message ends only by its own receipt or a take, by a call that names it or its queue and entity, or by an expiry
//	that its pusher or the queue that it is in chose. Whatever one path accepts, every other path (copy, move, export,
//	import, the other API) can carry, in the same order.
//
// A push that names no expiry chooses its queue's default, and a move keeps that choice.

// A breach is a way to break that invariant.
type breach string

const (
	endedWithoutCause    breach = "a message ended, and no call had named it or its queue and entity"
	expiredAfterDeath    breach = "a message that had been dead vanished by expiry"
	expiredByForeignRule breach = "a message vanished by an expiry that neither its pusher nor its queue chose"
	neverArrived         breach = "an accepted message or its copy was not stored, and none of its own kept it out"
	notCarried           breach = "a message that one path accepted was refused by another"
	overtaken            breach = "a message that was carried to another queue no longer waits for one that was ahead of it"
)

func TestNoFeatureLosesWhatAnotherStored(t *testing.T) {
	for name, firstFormat := range map[string]int{"in format 3": 3, "after an upgrade from format 2": 2} {
		t.Run(name, func(t *testing.T) {
			for seed := range auditSeeds() {
				a := newAudit(t, seed, firstFormat)
				a.sharesEntries = seed%3 == 0
				a.act(auditSteps / 3)
				if firstFormat == 2 {
					a.upgrade()
				}
				a.act(auditSteps * 2 / 3)
				a.checkReplay()
				for kind, example := range a.breaches {
					t.Errorf("seed %d: %s: %s", seed, kind, example)
				}
			}
		})
	}
}

// Format 2 had every one of these faults, which shows that the audit can find them.
func TestTheAuditFindsTheFaultsOfFormat2(t *testing.T) {
	missing := []breach{endedWithoutCause, expiredAfterDeath, expiredByForeignRule, neverArrived, notCarried, overtaken}
	for seed := uint64(0); len(missing) > 0; seed++ {
		if seed == 200 {
			t.Fatalf("the audit never found that %q", missing)
		}
		a := newAudit(t, seed, 2)
		a.act(auditSteps)
		missing = slices.DeleteFunc(missing, func(kind breach) bool { return a.breaches[kind] != "" })
	}
}

const auditSteps = 240

func auditSeeds() uint64 {
	if testing.Short() {
		return 3
	}
	return 60
}

// An audit makes random calls of every kind, and compares all the messages before and after each.
type audit struct {
	*rig
	random *rand.Rand
	// stored has every message as it was after the last call, by id.
	stored map[string]*audited
	// locks has the latest locks, and bindings the patterns that each queue is bound to.
	locks    []Message
	bindings map[string]string
	// cancelled has each message that was cancelled, as it was then, by id.
	cancelled map[string]Message
	// kin has each parent and child that was ever pushed, under every id that it has had.
	kin map[string]*auditedKin
	// breaches has the first example of each breach.
	breaches map[breach]string
}

// An audited is a message, and what may rightly end it.
type audited struct {
	Message
	// chosenExpiry is the expiry that its pusher or its queue chose, or zero.
	chosenExpiry int64
	// sentThroughSQS means that it expires with the retention period of the queue that it is in.
	sentThroughSQS bool
	hasBeenDead    bool
	// replacedWhileLocked means that it may end with its lock.
	replacedWhileLocked bool
}

func newAudit(t *testing.T, seed uint64, format int) *audit {
	a := &audit{
		rig:       newRig(t),
		random:    rand.New(rand.NewPCG(seed, 0)),
		stored:    map[string]*audited{},
		bindings:  map[string]string{},
		kin:       map[string]*auditedKin{},
		breaches:  map[breach]string{},
		cancelled: map[string]Message{},
	}
	a.follows = true
	a.inlineCopyWork = int(seed % 2) // with 1, every push that has copies is wide
	a.setFormat(format)
	return a
}

// upgrade puts format 3 in force, and forgives what format 2 has done and decided.
func (a *audit) upgrade() {
	a.setFormat(3)
	clear(a.breaches)
	for _, m := range a.stored {
		m.chosenExpiry = m.ExpiresAt
		m.hasBeenDead = m.State == Dead
		m.sentThroughSQS = m.ExpiresAt == after(m.PushedAt, a.declaration(m.Subject).Expiry)
		m.replacedWhileLocked = m.State == Locked
	}
}

func (a *audit) report(kind breach, m Message) {
	if a.breaches[kind] == "" {
		m.Payload = m.Payload[:min(len(m.Payload), 20)]
		a.breaches[kind] = fmt.Sprintf("after %d commands, at %s: %+v", len(a.entries), clock(a.now), m)
	}
}

func (a *audit) rules(subject string) (rules Rules) {
	a.read(func(v *View) { rules = v.Summary(subject).Rules })
	return rules
}

func (a *audit) declaration(subject string) (declaration Declaration) {
	a.read(func(v *View) { declaration = v.Declaration(subject) })
	return declaration
}

// expiryFromNow returns when a new message in a queue expires, given the expiry that its push names.
func (a *audit) expiryFromNow(subject string, own time.Duration) int64 {
	if expiry := cmp.Or(own, a.rules(subject).DefaultExpiry); expiry > 0 {
		return after(a.now, expiry)
	}
	return 0
}

// in returns a queue's messages in order.
func (a *audit) in(subject string) (messages []*audited) {
	for _, id := range slices.Sorted(maps.Keys(a.stored)) {
		if m := a.stored[id]; m.Subject == subject {
			messages = append(messages, m)
		}
	}
	return messages
}

// A change is the difference that one call made.
type change struct {
	// ended has the messages that are gone, by id, and arrived the new ones, in order within each queue.
	ended   map[string]*audited
	arrived []*audited
}

// observe lets the machine catch up, and returns what has changed since it was last called.
func (a *audit) observe() change {
	a.tick()
	c := change{ended: a.stored}
	a.stored = map[string]*audited{}
	for _, subject := range modelSubjects {
		for _, message := range a.peekAll(subject) {
			m, known := c.ended[message.ID]
			if !known {
				m = new(audited)
				c.arrived = append(c.arrived, m)
			}
			a.checkStored(m.Message, message)
			m.Message = message
			m.hasBeenDead = m.hasBeenDead || m.State == Dead
			a.stored[m.ID] = m
			delete(c.ended, m.ID)
		}
	}
	for _, m := range c.ended {
		a.checkEnded(m.Message)
	}
	a.checkTrees(c)
	a.effects = nil
	return c
}

// judge demands a cause for the end of each message. named says whether the last call was entitled to end it.
func (a *audit) judge(c change, named func(*audited) bool) {
	for _, m := range c.ended {
		retention := a.declaration(m.Subject).Expiry
		_, cancelled := a.cancelled[m.ID]
		switch {
		case named != nil && named(m), m.replacedWhileLocked, cancelled:
		case !reached(m.ExpiresAt, a.now) && !m.sentThroughSQS:
			a.report(endedWithoutCause, m.Message)
		case m.hasBeenDead:
			a.report(expiredAfterDeath, m.Message)
		case reached(m.chosenExpiry, a.now):
		case m.sentThroughSQS && retention > 0 && reached(after(m.PushedAt, retention), a.now):
		default:
			a.report(expiredByForeignRule, m.Message)
		}
	}
}

// follow matches each arrival with the message of a queue that it was made from, given that queue's messages before the
// call. It returns the arrivals by their sources, and checks that they are in their sources' order.
func (a *audit) follow(c change, sources []*audited, moved bool) map[*audited]*audited {
	carried := map[*audited]*audited{}
	next := map[string]int{} // for each destination, the position after the last source that went there
	for _, arrival := range c.arrived {
		matches := func(source *audited) bool {
			return string(source.Payload) == string(arrival.Payload) && source.Origin == arrival.Origin &&
				carried[source] == nil && !source.Cancelling && (!moved || c.ended[source.ID] != nil)
		}
		position := slices.IndexFunc(sources[next[arrival.Subject]:], matches)
		if position < 0 {
			a.report(overtaken, arrival.Message)
			continue
		}
		next[arrival.Subject] += position + 1
		source := sources[next[arrival.Subject]-1]
		carried[source] = arrival
		a.checkCarried(source.Message, arrival.Message, moved)
	}
	return carried
}

// checkOrder checks that each carried message that waited for a lock or a retry ahead of it still comes after that message.
// sources has the messages of its queue as they were before the call.
func (a *audit) checkOrder(sources []*audited, carried map[*audited]*audited) {
	for i, source := range sources {
		if carried[source] == nil || source.State != Ready {
			continue
		}
		for _, ahead := range sources[:i] {
			sameLine := a.rules(source.Subject).Ordered || source.Entity != "" && source.Entity == ahead.Entity
			if !sameLine || ahead.State != Locked && !ahead.Retrying {
				continue
			}
			if next := carried[ahead]; next == nil && !reached(ahead.ExpiresAt, a.now) ||
				next != nil && next.Retrying != ahead.Retrying {
				a.report(overtaken, source.Message)
			}
		}
	}
}
