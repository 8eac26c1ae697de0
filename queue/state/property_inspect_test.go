package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/busq/busq/log"
)

// inspect compares everything that can be read about the queues.
func (c *comparison) inspect() {
	c.inspectChildren()
	var totals Counts
	var offering []string
	var withPriority [Priorities][]string // at zero, every queue that has an eligible message
	for _, subject := range modelSubjects {
		c.inspectMessages(subject)
		count := func(state State) int64 { return int64(len(c.model.in(subject, state))) }
		counts := Counts{Ready: count(Ready), Locked: count(Locked), Delayed: count(Delayed), Dead: count(Dead)}
		for _, m := range c.model.in(subject, AnyState) {
			counts.Bytes += int64(len(m.payload) + len(m.progress))
		}
		c.equal("counts of "+subject, c.counts(subject), counts)
		totals.Ready += counts.Ready
		totals.Locked += counts.Locked
		totals.Delayed += counts.Delayed
		totals.Dead += counts.Dead
		totals.Bytes += counts.Bytes
		if len(c.model.available(subject)) > 0 {
			offering = append(offering, subject)
		}
		if eligible := c.model.eligible(subject); len(eligible) > 0 {
			withPriority[0] = append(withPriority[0], subject)
			top := slices.MaxFunc(eligible, func(a, b *modelMessage) int { return cmp.Compare(a.priority, b.priority) }).priority
			if top > 0 {
				withPriority[top] = append(withPriority[top], subject)
			}
		}
	}
	c.read(func(v *View) {
		c.equal("totals", listAll(v, ">", "", 1).Totals, totals)
		c.equal("totals under a pattern", listAll(v, "*.*", "", 1).Totals, totals)
		for priority, want := range withPriority {
			c.equal(fmt.Sprint("queues found at priority ", priority), searchInSlices(v, "*.>", "", priority), want)
		}
		var supplying []string
		for _, subject := range withPriority[0] {
			supply := v.Supply(subject)
			// A queue that its rate holds back is woken later, so it counts as having something to hand out.
			if supply.Allows(false) > 0 || supply.FreeAt != 0 && slices.Contains(offering, subject) {
				supplying = append(supplying, subject)
			}
		}
		c.equal("queues with something to hand out", supplying, offering)
		var values []string
		for _, value := range readValues(v, ">", 3) {
			values = append(values, value.Subject+" "+string(value.Contents[0].Payload))
		}
		slices.Sort(values)
		c.equal("retained values", values, c.model.values())
	})
}

// inspectMessages compares what a peek shows of a queue.
func (c *comparison) inspectMessages(subject string) {
	states := pick(c, AnyState, Ready, Locked, Delayed, Dead)
	entity := c.someEntity()
	var got, want []string
	for _, m := range c.peekInPages(subject, entity, states, pick(c, 1000, 50)) {
		got = append(got, fmt.Sprintln(m.ID, string(m.Payload), m.State, m.Attempts, max(m.LockedUntil, m.ReadyAt), m.ExpiresAt,
			m.Reason, m.Entity, m.Priority, m.Origin, m.By, m.FirstID, m.PushedAt, m.Retrying, m.BeenDead,
			m.Own, string(m.Progress), m.Cancelling, describeKin(m)))
	}
	for _, m := range c.model.of(subject, entity, states) {
		first := cmp.Or(m.first, new(modelMessage))
		want = append(want, fmt.Sprintln(m.id, m.payload, m.state, m.attempts, m.until, m.expiresAt,
			m.reason, m.publicEntity().name, m.priority, m.origin, m.by, first.id, m.pushedAt, m.retry, m.beenDead && m.state != Dead,
			m.own, m.progress, m.cancelled, c.model.describeKin(m)))
	}
	c.equal("peek at "+subject, got, want)
	c.equal("ids sort in push order", slices.IsSorted(got), true)
}

// compareFinalStates compares the history, the status and the outcome of every message that was ever stored.
func (c *comparison) compareFinalStates() {
	c.read(func(v *View) {
		for _, message := range c.model.messages {
			history, _ := v.History(message.id, nil)
			var types []string
			for _, event := range history.Events {
				types = append(types, event.Type)
			}
			// A call records one event for all its skips, and in no promised order among its other events.
			skipped := func(event string) bool { return event == "skipped" }
			c.equal("skips of "+message.id, slices.ContainsFunc(types, skipped), slices.ContainsFunc(message.history, skipped))
			c.equal("history of "+message.id, slices.DeleteFunc(types, skipped), slices.DeleteFunc(message.history, skipped))
			status, _ := v.Status(message.id, nil, nil)
			c.equal("status of "+message.id, describeStatus(status), message.status())
			outcome, refusal := v.Outcome(message.id, nil)
			collectable := message.asking || message.verdict != Pending
			c.equal("outcome of "+message.id, []any{outcome.Verdict, refusal == nil}, []any{message.verdict, collectable})
		}
	})
}

// leaveNothing checks that no record or index entry outlives its messages.
func (c *comparison) leaveNothing() {
	for _, subject := range modelSubjects {
		c.do(&Purge{Subject: subject, States: AnyState})
	}
	c.tick()
	c.rig.advance(48 * time.Hour)
	c.tick()
	keys, _ := c.tables()
	delete(keys, tablePolicies)
	delete(keys, tableBinding)
	c.equal("keys left", keys, map[byte]int{})
	c.store.View(func(stored log.Reader) { c.equal("deadlines left", c.machine.Deadlines(stored), map[string]int64{}) })
}
