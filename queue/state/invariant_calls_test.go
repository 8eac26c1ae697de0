package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/busq/busq/bus/subject"
)

// This file has the calls that an audit makes. Each says which messages it is entitled to end.

func choose[T any](a *audit, from ...T) T { return from[a.random.IntN(len(from))] }

// act makes a number of random calls.
func (a *audit) act(calls int) {
	actions := []func(subject string){
		a.push, a.push, a.push, a.push, a.sendThroughSQS, a.sendThroughSQS,
		a.handOut, a.handOut, a.handOut, a.settle, a.settle, a.settle, a.wait, a.wait,
		a.bind, a.setPolicy, a.declare, a.remove, a.redrive, a.move, a.move, a.moveTask, a.exportAndImport, a.burst,
		a.cancel, a.cancel, a.extend, a.extend, a.pushKin, a.pushKin, a.pushKin, a.pushKin,
	}
	for range calls {
		choose(a, actions...)(choose(a, modelSubjects...))
	}
}

func (a *audit) otherThan(subject string) string {
	return choose(a, slices.DeleteFunc(slices.Clone(modelSubjects), func(other string) bool { return other == subject })...)
}

// payload returns a new payload, which now and then is larger than a native push may be by default.
func (a *audit) payload(mayBeLarge bool) []byte {
	payload := fmt.Append(nil, len(a.entries))
	if mayBeLarge && a.random.IntN(12) == 0 {
		payload = append(payload, strings.Repeat("x", DefaultMaxPayload)...)
	}
	return payload
}

func (a *audit) someDraft(subject string) Draft {
	draft := Draft{
		Subject: subject,
		Content: Content{Payload: a.payload(false)},
		Expiry:  choose(a, 0, 0, Never, 7*time.Second, 33*time.Second),
		Delay:   choose(a, 0, 0, 0, 0, 2*time.Second),
		Entity:  choose(a, "", "e", "e", "f"),
		Own:     a.someOwnRules(),
	}
	if draft.Entity != "" {
		draft.IfWaiting = choose(a, Add, Add, Keep, Replace)
	}
	return draft
}

func (a *audit) push(subject string) {
	draft := a.someDraft(subject)
	a.checkPush(&Push{Messages: []Draft{draft}, Request: draft.IfWaiting != Keep && choose(a, false, false, false, true)})
}

// burst makes the calls that can share blocks and events, at one time and on one queue.
func (a *audit) burst(subject string) {
	plain := func(subject string) {
		a.checkPush(&Push{Messages: []Draft{{Subject: subject, Content: Content{Payload: a.payload(false)}}}})
	}
	for range 5 {
		choose(a, plain, plain, a.push, a.sendThroughSQS, a.sendThroughSQS, a.handOut, a.settle)(subject)
	}
}

func (a *audit) sendThroughSQS(subject string) {
	declaration := a.declaration(subject)
	if declaration.Version == 0 {
		a.declare(subject)
		return
	}
	draft := Draft{Subject: subject, Content: Content{Payload: a.payload(!a.rules(subject).Retain)}, Expiry: declaration.Expiry}
	if declaration.Runs {
		draft.Entity = choose(a, "e", "f")
	}
	a.checkPush(&Push{Messages: []Draft{draft}, Declared: declaration.Version})
}

// checkPush makes a push of one message. In its own queue it names the whole entity. In a bound queue it names only the
// messages of its subject, unless that queue has retain.
func (a *audit) checkPush(push *Push) {
	draft := push.Messages[0]
	var destinations []string
	for _, name := range modelSubjects {
		own := name == draft.Subject && (push.Request || !a.rules(name).CopyOnly)
		bound := name != draft.Subject && !push.Request && a.bindings[name] != "" &&
			subject.Matches(a.bindings[name], draft.Subject)
		if own || bound {
			destinations = append(destinations, name)
		}
	}
	names := func(m *audited) bool {
		switch {
		case !slices.Contains(destinations, m.Subject):
			return false
		case m.Subject == draft.Subject:
			return m.Entity == draft.Entity
		case a.rules(m.Subject).Retain:
			return m.Entity == cmp.Or(draft.Entity, draft.Subject)
		default:
			return m.Entity == draft.Entity && m.Origin == draft.Subject
		}
	}
	replaces := func(m *audited) bool { return names(m) && (draft.IfWaiting == Replace || a.rules(m.Subject).Retain) }

	result := a.do(push)
	if refusal := result.Refusal; refusal != nil {
		if code(refusal) == "too_large" {
			a.report(notCarried, Message{Subject: draft.Subject, Payload: draft.Payload})
		}
		a.judge(a.observe(), nil)
		return
	}
	a.noteKin(draft.Kinship, result)
	for _, m := range a.stored {
		if m.State == Locked && replaces(m) {
			m.replacedWhileLocked = true
		}
	}
	c := a.observe()
	a.judge(c, replaces)
	for _, m := range c.arrived {
		a.checkCarried(Message{Own: draft.Own}, m.Message, true)
		switch {
		case push.Declared == 0:
			m.chosenExpiry = a.expiryFromNow(m.Subject, draft.Expiry)
		case m.Subject == draft.Subject:
			m.sentThroughSQS = true
		default:
			m.chosenExpiry = a.expiryFromNow(m.Subject, 0)
		}
	}
	for _, name := range destinations {
		arrived := slices.ContainsFunc(c.arrived, func(m *audited) bool { return m.Subject == name })
		keptOut := draft.IfWaiting == Keep &&
			slices.ContainsFunc(a.in(name), func(m *audited) bool { return names(m) && m.State&(Ready|Delayed) != 0 })
		if !arrived && !keptOut {
			a.report(neverArrived, Message{Subject: name, Payload: draft.Payload})
		}
	}
}

// handOut takes, locks or receives through SQS. A receive may move messages to a dead-letter queue.
func (a *audit) handOut(subject string) {
	call := &HandOut{
		Subjects: []string{subject}, Max: choose(a, 1, 2, 5), Lease: choose(a, 0, time.Second, time.Second, time.Minute),
	}
	call.Declared = choose(a, false, false, true)
	call.Run = a.format >= 3 && call.Lease > 0 && !call.Declared && choose(a, false, true)
	result := a.do(call)
	for _, message := range result.Messages {
		if message.Receipt != "" {
			if !call.Run { // A run is no attempt, so max_run does not apply.
				a.checkLock(message)
			}
			a.locks = append(a.locks[max(len(a.locks)-5, 0):], message)
		}
	}
	c := a.observe()
	deadLettered := map[*audited]bool{}
	for _, source := range c.ended {
		for _, arrival := range c.arrived {
			if arrival.FirstID == cmp.Or(source.FirstID, source.ID) {
				a.inherit(arrival, source)
				a.checkCarried(source.Message, arrival.Message, true)
				deadLettered[source] = true
			}
		}
	}
	a.judge(c, func(m *audited) bool {
		taken := slices.ContainsFunc(result.Messages, func(given Message) bool { return given.ID == m.ID && given.Receipt == "" })
		return taken || deadLettered[m] || call.Declared && a.outlivesDeadLetterRetention(m)
	})
}

// outlivesDeadLetterRetention reports whether a message is already older than its dead-letter queue's retention period. It
// then expires as it arrives there, as on AWS.
func (a *audit) outlivesDeadLetterRetention(m *audited) bool {
	target := a.declaration(m.Subject).DeadLetterQueue
	return m.sentThroughSQS && !m.hasBeenDead && target != "" && reached(after(m.PushedAt, a.declaration(target).Expiry), a.now)
}

// inherit gives a moved message what may rightly end the message that it was.
func (a *audit) inherit(arrival, source *audited) {
	arrival.chosenExpiry = source.chosenExpiry
	arrival.sentThroughSQS = source.sentThroughSQS
	arrival.hasBeenDead = arrival.hasBeenDead || source.hasBeenDead
}

func (a *audit) settle(string) {
	if len(a.locks) == 0 {
		return
	}
	lock := choose(a, a.locks...)
	call := &Settle{Verb: choose(a, Delete, Release, Release, Release), Receipts: a.receipts([]Message{lock})}
	call.Dead = choose(a, false, true)
	call.Delay = choose(a, nil, new(10*time.Second))
	a.do(call)
	a.judge(a.observe(), func(m *audited) bool { return call.Verb == Delete && m.ID == lock.ID })
}

func (a *audit) wait(string) {
	a.advance(choose(a, time.Second, time.Second, 3*time.Second, 15*time.Second))
	if choose(a, false, true) {
		a.restart()
	}
	a.judge(a.observe(), nil)
}

func (a *audit) bind(subject string) {
	from := choose(a, ">", ">", "a.*", "")
	a.bindings[subject] = from
	a.do(&SetBinding{Binding: Binding{Subject: subject, From: []string{from}}, Remove: from == ""})
}

func (a *audit) setPolicy(subject string) {
	policy := Policy{
		Pattern:       subject,
		DefaultExpiry: new(choose(a, Never, Never, 11*time.Second)),
		MaxAttempts:   new(choose[int64](a, 0, 1, 2)),
		RetryDelay:    new(choose(a, 0, 5*time.Second)),
		Ordered:       new(choose(a, false, false, true)),
		Retain:        new(choose(a, false, false, false, true)),
		CopyOnly:      new(choose(a, false, false, false, false, true)),
	}
	if a.hasJobs() {
		policy.MaxRun = new(choose(a, 0, 0, 3*time.Second))
	}
	a.do(&SetPolicy{Policy: policy})
}

func (a *audit) declare(subject string) {
	next := Declaration{Subject: subject, Version: a.declaration(subject).Version, Runs: choose(a, false, true)}
	next.Expiry = choose(a, 20*time.Second, time.Minute, time.Hour)
	if target := a.otherThan(subject); a.declaration(target).Version != 0 {
		next.DeadLetterQueue = target
		next.MaxReceives = 1
	}
	a.do(&Declare{Declaration: next})
	a.judge(a.observe(), nil)
}

// remove deletes one message by its id, or purges some.
func (a *audit) remove(subject string) {
	if messages := a.in(subject); len(messages) > 0 && choose(a, true, true, false) {
		target := choose(a, messages...)
		a.do(&Remove{Subject: subject, ID: target.ID, Force: true})
		a.judge(a.observe(), func(m *audited) bool { return m == target })
		return
	}
	call := &Purge{Subject: subject, States: choose(a, Ready, Delayed, AnyState), Entity: choose(a, "", "e")}
	a.do(call)
	a.judge(a.observe(), func(m *audited) bool {
		return m.Subject == subject && m.State&call.States != 0 && (call.Entity == "" || m.Entity == call.Entity)
	})
}

func (a *audit) redrive(subject string) {
	a.do(&Redrive{Subject: subject, Expired: choose(a, false, false, true)})
	a.judge(a.observe(), nil)
}

// snapshot returns copies of a queue's messages, which later calls do not change.
func (a *audit) snapshot(subject string) (messages []*audited) {
	for _, m := range a.in(subject) {
		messages = append(messages, new(*m))
	}
	return messages
}

// move moves messages or replays them.
func (a *audit) move(subject string) {
	sources := a.snapshot(subject)
	call := &Move{Subject: subject, To: a.otherThan(subject), States: choose(a, AnyState, Ready, Dead), Key: a.payload(false)}
	call.Keep = len(sources) < 10 && choose(a, false, false, true)
	result := a.do(call)
	for result.Next != 0 && result.Refusal == nil {
		result = a.do(call)
	}
	if result.Refusal != nil {
		a.report(notCarried, Message{Subject: subject})
	}
	c := a.observe()
	carried := a.follow(c, sources, !call.Keep)
	moved := map[string]bool{}
	for source, arrival := range carried {
		if !call.Keep {
			a.inherit(arrival, source)
			moved[source.ID] = true
		}
		// A replayed copy is a new message, and a retention period belongs to the queue that a message leaves.
		if call.Keep || source.sentThroughSQS {
			arrival.sentThroughSQS = false
			arrival.chosenExpiry = a.expiryFromNow(call.To, 0)
		}
		if !call.Keep && source.sentThroughSQS && source.chosenExpiry != 0 { // format 2 stored it
			arrival.chosenExpiry = earlier(arrival.chosenExpiry, source.chosenExpiry)
		}
	}
	a.judge(c, func(m *audited) bool { return moved[m.ID] })
	if !call.Keep {
		a.checkOrder(sources, carried)
	}
}

// moveTask moves a declared queue's ready messages as SQS's StartMessageMoveTask does.
func (a *audit) moveTask(subject string) {
	sources := a.snapshot(subject)
	task := a.do(&StartTask{Subject: subject, To: a.otherThan(subject)}).Task
	for task != nil && task.Status == TaskRunning {
		task = a.do(&RunTask{Subject: subject, ID: task.ID, Max: 1000}).Task
	}
	if task != nil && task.Status != TaskCompleted {
		a.report(notCarried, Message{Subject: subject, Reason: task.Failure})
	}
	c := a.observe()
	moved := map[string]bool{}
	carried := a.follow(c, sources, true)
	a.checkOrder(sources, carried)
	for source, arrival := range carried {
		a.inherit(arrival, source)
		moved[source.ID] = true
	}
	a.judge(c, func(m *audited) bool { return moved[m.ID] })
}

// exportAndImport imports what a peek shows of a queue into another, and then purges the first.
func (a *audit) exportAndImport(subject string) {
	sources := slices.DeleteFunc(a.snapshot(subject), func(m *audited) bool { return m.Cancelling }) // as an export does
	if len(sources) == 0 {
		return
	}
	push := &Push{Import: true}
	to := a.otherThan(subject)
	for _, source := range sources {
		push.Messages = append(push.Messages, a.importDraft(source.Message, to))
	}
	if a.do(push).Refusal != nil {
		a.report(notCarried, Message{Subject: subject})
		return
	}
	a.do(&Purge{Subject: subject, States: AnyState})
	c := a.observe()
	a.judge(c, func(m *audited) bool { return m.Subject == subject })
	carried := a.follow(c, sources, true)
	for _, source := range sources {
		arrival := carried[source]
		switch {
		case arrival != nil:
			arrival.hasBeenDead = arrival.hasBeenDead || source.hasBeenDead
			arrival.chosenExpiry = source.ExpiresAt // the importer is its pusher, and chose this
		case source.hasBeenDead:
			a.report(expiredAfterDeath, source.Message)
		case !reached(source.ExpiresAt, a.now):
			a.report(neverArrived, source.Message)
		}
	}
	a.checkOrder(sources, carried)
}
