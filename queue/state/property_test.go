package state

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/problem"
)

// TestMain fixes the seed; -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "200", "rapid.steps": "80", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	code := m.Run()
	if err := writeRecorded(); err != nil {
		panic(err)
	}
	os.Exit(code)
}

// TestMachineAgreesWithModel runs random calls against the machine and the
// model. It then replays the machine's log into an empty state, as a follower,
// in other batches and with other restarts, and expects the same digest.
func TestMachineAgreesWithModel(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		c := &comparison{t: t, rig: newRig(t), model: &model{now: rigStart, defaultExpiry: Never, policies: map[string]Policy{}, bindings: map[string]Binding{}, handedAt: map[string][]int64{}}}
		c.format = pick(c, 1, 2, 2)
		c.ranks, c.routes = c.format > 1 && pick(c, true, true, false), c.format > 1 && pick(c, true, false)
		c.restart()
		actions := map[string]func(*rapid.T){}
		for name, action := range map[string]func(){
			"push": c.push, "push again": c.push, "hand out": c.handOut, "hand out again": c.handOut,
			"settle": c.settle, "settle again": c.settle, "advance": c.advance, "remove": c.remove, "purge": c.purge,
			"redrive": c.redrive, "reply": c.reply, "policy": c.policy, "restart": c.restart, "inspect": c.inspect,
			"bind": c.bind, "move": c.move,
		} {
			actions[name] = func(t *rapid.T) {
				c.t = t
				action()
				c.model.settleTime()
			}
		}
		t.Repeat(actions)
		c.t = t
		c.inspect()
		c.compareFinalStates()
		c.replay()
		c.leaveNothing()
	})
}

type comparison struct {
	*rig
	t     *rapid.T
	model *model
	held  []modelReceipt
	// These say which features of format 2 a run uses.
	ranks, routes bool
	cursor        string
}

var modelSubjects = slices.Sorted(maps.Keys(modelPatterns))

func pick[T any](c *comparison, from ...T) T { return rapid.SampledFrom(from).Draw(c.t, "") }

func maybe[T any](c *comparison, from ...T) *T {
	if pick(c, true, false) {
		return nil
	}
	return new(pick(c, from...))
}

func (c *comparison) seconds(from ...int) time.Duration {
	return time.Duration(pick(c, from...)) * time.Second
}

func (c *comparison) equal(what string, got, want any) {
	c.t.Helper()
	if !reflect.DeepEqual(got, want) {
		c.t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func code(refusal *problem.Refusal) string {
	if refusal == nil {
		return ""
	}
	return string(refusal.Code)
}

// someReceipts favours recent locks, which are likelier to hold.
func (c *comparison) someReceipts(count int) (receipts []modelReceipt, parsed []Receipt) {
	for range min(count, len(c.held)) {
		receipt := c.held[len(c.held)-1-rapid.IntRange(0, len(c.held)-1).Draw(c.t, "age")]
		receipts, parsed = append(receipts, receipt), append(parsed, c.seal().Receipts([]string{receipt.text})...)
	}
	return receipts, parsed
}

func (c *comparison) push() {
	if c.model.maxBytes > 0 {
		c.tick() // the project's bytes count what has expired until then
	}
	push := &Push{Request: pick(c, false, false, true)}
	for range pick(c, 1, 1, 2, 4) {
		draft := Draft{Subject: pick(c, modelSubjects...), Expiry: pick(c, 0, 0, Never, 3*time.Second, 30*time.Second), Delay: c.seconds(0, 0, 0, 2, 5)}
		padding := strings.Repeat("x", pick(c, 0, 600))
		if c.ranks && pick(c, true, true, false) {
			draft.Entity, draft.Priority = pick(c, "e", "f", ""), pick[uint8](c, 0, 0, 3, 9)
		}
		if draft.Entity != "" {
			draft.IfWaiting = pick(c, Add, Add, Replace, map[bool]IfWaiting{false: Keep}[push.Request])
		}
		for range pick(c, 1, 1, 3, 5, 8, 140) {
			draft.Payload = fmt.Append(nil, len(c.entries), ".", len(push.Messages), padding)
			if push.Messages = append(push.Messages, draft); push.Request {
				break
			}
		}
	}
	var finish []modelReceipt
	finish, push.Delete = c.someReceipts(pick(c, 0, 0, 0, 1, 2))
	before := len(c.model.messages)
	result := c.do(push)
	answers, codes := c.model.push(push, finish)
	if codes != nil {
		c.equal(fmt.Sprint("refusal ", result.Refusal, " is one of ", codes), slices.Contains(codes, code(result.Refusal)), true)
		return
	}
	c.equal("refusal", result.Refusal, (*problem.Refusal)(nil))
	c.learnIDs(c.model.messages[before:])
	want := Result{Until: answers[0][0].message.expiresAt}
	for i, stored := range answers {
		if want.IDs, want.Replaced = append(want.IDs, stored[0].message.id), want.Replaced+stored[0].replaced; stored[0].kept {
			want.Kept = append(want.Kept, i)
		}
		for _, answer := range stored {
			if len(answers) == 1 && answer.message.subject != push.Messages[0].Subject {
				want.Copies = append(want.Copies, Copy{answer.message.subject, answer.message.id})
			}
		}
	}
	c.equal("answer", Result{IDs: result.IDs, Until: result.Until, Kept: result.Kept, Replaced: result.Replaced, Copies: result.Copies}, want)
}

// learnIDs gives new messages the ids that their queues' history has, since no answer names them all.
func (c *comparison) learnIDs(messages []*modelMessage) {
	ids := map[string][]string{}
	c.read(func(v *View) {
		for feed := (Events{More: true}); feed.More; c.cursor = feed.Next {
			feed, _ = v.Feed(FeedQuery{Pattern: ">", After: c.cursor, Max: 1000})
			for _, e := range feed.Events {
				if e.Type == "pushed" || e.Type == "moved" {
					ids[e.Subject] = append(ids[e.Subject], e.IDs...)
				}
			}
		}
	})
	for _, message := range messages {
		slices.Sort(ids[message.subject])
		message.id, ids[message.subject] = ids[message.subject][0], ids[message.subject][1:]
	}
}

func (c *comparison) handOut() {
	call := &HandOut{Subjects: rapid.Permutation(modelSubjects).Draw(c.t, "")[:pick(c, 1, 2, 3)], Max: pick(c, 1, 2, 5, 130), Lease: c.seconds(2, 0, 4, 60)}
	got := map[string][]Message{}
	result := c.do(call)
	for _, message := range result.Messages {
		got[message.Subject] = append(got[message.Subject], message)
	}
	c.model.locks++
	// lowest is the least urgency handed out, and passedOver the greatest of what could have been.
	lowest, passedOver, given, left := Priorities, -1, map[string]*PriorityCounts{}, map[string]int{}
	for _, subject := range call.Subjects {
		available := c.model.available(subject)
		if call.Lease > 0 {
			available = available[:min(len(available), c.model.lockRoom(subject))]
		}
		least, most := c.model.allowance(subject)
		c.equal("within the limits of "+subject, len(got[subject]) <= min(len(available), most), true)
		if n := len(got[subject]); n < min(len(available), least) {
			left[subject] = c.model.urgency(available[n])
			passedOver = max(passedOver, left[subject])
		}
		given[subject] = new(PriorityCounts)
		for i := range got[subject] {
			urgency := c.model.urgency(available[i])
			lowest, given[subject][urgency] = min(lowest, urgency), given[subject][urgency]+1
		}
		for i, message := range got[subject] {
			want := available[i]
			asking := want.asking
			c.model.handOut(want, call.Lease)
			c.equal("handed out", []any{message.ID, string(message.Payload), message.Attempts, message.LockedUntil, message.ReplyTo != ""},
				[]any{want.id, want.payload, want.attempts, want.until, asking && call.Lease > 0})
			if call.Lease > 0 {
				c.held = append(c.held, modelReceipt{want, want.lock, message.Receipt, message.ReplyTo})
			}
		}
	}
	c.equal("as many as were asked for, or all", len(result.Messages) == call.Max || len(result.Messages) < call.Max && len(left) == 0, true)
	c.equal("the most urgent first", passedOver <= lowest, true)
	for subject, urgency := range left {
		for _, other := range given {
			c.equal("a fair share", given[subject][urgency] >= other[urgency]-1, true)
		}
	}
}

func (c *comparison) bind() {
	if !c.routes {
		return
	}
	call := &SetBinding{Remove: pick(c, false, false, true), Binding: Binding{
		Subject: pick(c, modelSubjects...), From: pick(c, []string{">"}, []string{"a.*", "a.x"}, []string{"b.x"}),
	}}
	// How many copies a full queue skips is left to the scripts.
	call.Binding.Skip = call.Binding.Subject == "a.y" && pick(c, true, false)
	if c.model.bindings[call.Binding.Subject] = call.Binding; call.Remove {
		delete(c.model.bindings, call.Binding.Subject)
	}
	c.equal("refusal", code(c.do(call).Refusal), "")
	c.model.maxBytes = pick[int64](c, 0, 0, 20_000)
	c.do(&LimitProject{c.model.maxBytes})
}

func (c *comparison) move() {
	if c.format < 2 {
		return
	}
	queues := rapid.Permutation(modelSubjects).Draw(c.t, "")
	call := &Move{
		Subject: queues[0], To: queues[1], States: pick(c, AnyState, Ready, Delayed, Dead), Entity: c.someEntity(),
		Since: pick(c, 0, 0, c.now-2000), Keep: pick(c, false, false, true), Key: fmt.Append(nil, len(c.entries)),
	}
	c.tick() // the project's bytes count what has expired until then
	result := c.do(call)
	for result.Next != 0 && result.Refusal == nil {
		result = c.do(call)
	}
	moved, refusal := c.model.move(call)
	c.equal("moved", []any{result.Count, code(result.Refusal)}, []any{int64(len(moved)), refusal})
	c.learnIDs(moved)
}

func (c *comparison) someEntity() string {
	if !c.ranks {
		return ""
	}
	return pick(c, "", "", "e")
}

func (c *comparison) settle() {
	receipts, parsed := c.someReceipts(pick(c, 1, 3, 20))
	if len(receipts) == 0 {
		return
	}
	call := &Settle{
		Verb: pick(c, Release, Delete, Extend), Receipts: parsed, Lease: c.seconds(1, 5),
		Delay: maybe(c, 0, 3*time.Second), Reason: pick(c, "", "boom", "bang"), Dead: pick(c, false, false, true),
		Uncounted: c.format > 1 && pick(c, false, false, true),
	}
	result, failed := c.do(call), c.model.settle(call, receipts)
	c.equal("failed", result.Failed, failed)
	c.equal("lock_lost", code(result.Refusal) == "lock_lost", len(failed) == len(receipts))
}

func (c *comparison) advance() {
	c.rig.advance(pick(c, time.Second, 2*time.Second, 999*time.Millisecond, time.Millisecond, 25*time.Second))
	if c.model.now = c.now; pick(c, false, true) {
		c.tick()
	}
}

func (c *comparison) remove() {
	if len(c.model.messages) == 0 {
		return
	}
	message, force := pick(c, c.model.messages...), pick(c, false, true)
	want := ""
	switch {
	case message.state == 0:
		want = "not_found"
	case message.state == Locked && !force:
		want = "locked"
	default:
		message.become(0, "deleted")
	}
	c.equal("remove", code(c.do(&Remove{message.subject, message.id, force}).Refusal), want)
}

func (c *comparison) purge() {
	call := &Purge{Subject: pick(c, modelSubjects...), States: pick(c, Dead, Delayed, Locked, Ready, AnyState), Entity: c.someEntity()}
	purged := c.model.of(call.Subject, call.Entity, call.States)
	for _, message := range purged {
		message.become(0, "purged")
	}
	c.equal("purged", c.do(call).Count, int64(len(purged)))
}

func (c *comparison) redrive() {
	call := &Redrive{Subject: pick(c, modelSubjects...), Expired: pick(c, false, true), Entity: c.someEntity()}
	chosen := c.model.of(call.Subject, call.Entity, AnyState)
	if len(chosen) > 0 && pick(c, false, true) {
		chosen = []*modelMessage{pick(c, chosen...), pick(c, chosen...)}
		call.IDs = []string{chosen[0].id, chosen[1].id}
	}
	var want int64
	for _, message := range chosen {
		if c.model.redrive(message, call.Expired) {
			want++
		}
	}
	c.equal("redriven", c.do(call).Count, want)
}

func (c *comparison) reply() {
	asked := slices.DeleteFunc(slices.Clone(c.held), func(r modelReceipt) bool { return r.replyTo == "" })
	if len(asked) == 0 {
		return
	}
	slices.Reverse(asked)
	receipt, verdict, want := pick(c, asked...), pick(c, Answered, Rejected), ""
	if message := receipt.message; receipt.holds() {
		message.become(0, "replied")
		message.conclude(verdict)
		message.repliedBy = receipt.lock
	} else if message.repliedBy != receipt.lock {
		want = "lock_lost"
	}
	c.equal("reply", code(c.do(&Reply{Receipt: c.seal().ReplyTo(receipt.replyTo), Outcome: Outcome{Verdict: verdict}}).Refusal), want)
}

func (c *comparison) policy() {
	c.tick() // a lapse reads the policy when it is swept, which a leader does at once
	call := &SetPolicy{Remove: pick(c, false, false, true), Policy: Policy{
		Pattern: pick(c, ">", "a.*", "a.x", "*.x"), DefaultExpiry: maybe(c, Never, 4*time.Second), MaxAttempts: maybe[int64](c, 2, 1, 0),
		RetryDelay: maybe(c, time.Second, 0), MaxRetryDelay: maybe(c, 3*time.Second), MaxMessages: maybe[int64](c, 0, 8), Ordered: maybe(c, true, false),
	}}
	if policy := &call.Policy; c.ranks {
		policy.MaxLocked, policy.Paused = maybe[int64](c, 0, 2), maybe(c, false, false, true)
		policy.Rate = maybe(c, Rate{3, 2 * time.Second}, Rate{100, 2 * time.Second})
	}
	if policy := &call.Policy; c.routes {
		policy.CopyOnly, policy.Retain, policy.MaxPayload = maybe(c, false, false, true), maybe(c, false, true), maybe[int64](c, 1000, 100)
		if subject.Matches(policy.Pattern, "a.y") {
			policy.MaxMessages = nil
		}
	}
	if c.model.policies[call.Policy.Pattern] = call.Policy; call.Remove {
		delete(c.model.policies, call.Policy.Pattern)
	}
	c.do(call)
	c.model.defaultExpiry = pick(c, Never, 20*time.Second)
	c.do(&Configure{DefaultExpiry: &c.model.defaultExpiry})
}

// inspect compares everything that can be read about the queues.
func (c *comparison) inspect() {
	var totals Counts
	var offering []string
	var withPriority [Priorities][]string // at zero, every queue that has an eligible message
	for _, subject := range modelSubjects {
		states, entity := pick(c, AnyState, Ready, Locked, Delayed, Dead), c.someEntity()
		var got, want []string
		for page, limit := (Page{}), pick(c, 1000, 50); ; {
			after := page.Next
			c.read(func(v *View) { page, _ = v.Peek(subject, entity, states, after, limit) })
			for _, m := range page.Messages {
				got = append(got, fmt.Sprint(m.ID, string(m.Payload), m.State, m.Attempts, max(m.LockedUntil, m.ReadyAt), m.ExpiresAt, m.Reason,
					m.Entity, m.Priority, m.Origin, m.FirstID, m.PushedAt))
			}
			if page.Next == "" {
				break
			}
		}
		for _, m := range c.model.of(subject, entity, states) {
			want = append(want, fmt.Sprint(m.id, m.payload, m.state, m.attempts, m.until, m.expiresAt, m.reason,
				rank{entity: m.entity}.publicEntity(), m.priority, m.origin, cmp.Or(m.first, new(modelMessage)).id, m.pushedAt))
		}
		c.equal("peek at "+subject, got, want)
		c.equal("ids sort in push order", slices.IsSorted(got), true)

		count := func(state State) int64 { return int64(len(c.model.in(subject, state))) }
		counts := Counts{count(Ready), count(Locked), count(Delayed), count(Dead), 0}
		for _, m := range c.model.in(subject, AnyState) {
			counts.Bytes += int64(len(m.payload))
		}
		c.equal("counts of "+subject, c.counts(subject), counts)
		totals = Counts{totals.Ready + counts.Ready, totals.Locked + counts.Locked, totals.Delayed + counts.Delayed, totals.Dead + counts.Dead, totals.Bytes + counts.Bytes}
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

func (c *comparison) compareFinalStates() {
	c.read(func(v *View) {
		for _, message := range c.model.messages {
			history, _ := v.History(message.id, nil)
			var types []string
			for _, event := range history.Events {
				types = append(types, event.Type)
			}
			// One call's events of a kind are gathered, and skips come among its consequences in any order.
			skipped := func(event string) bool { return event == "skipped" }
			c.equal("skips of "+message.id, slices.ContainsFunc(types, skipped), slices.ContainsFunc(message.history, skipped))
			c.equal("history of "+message.id, slices.DeleteFunc(types, skipped), slices.DeleteFunc(message.history, skipped))
			outcome, refusal := v.Outcome(message.id, nil)
			c.equal("outcome", []any{outcome.Verdict, refusal == nil}, []any{message.verdict, message.asking || message.verdict != Pending})
		}
	})
}

func (c *comparison) replay() {
	follower := newRig(c.t)
	for rest := c.entries; len(rest) > 0; {
		length := min(len(rest), pick(c, 1000, 2, 7, 30))
		follower.applyBatch(rest[:length], false)
		if rest = rest[length:]; pick(c, false, true) {
			follower.restart()
		}
	}
	c.equal("digest after a replay", follower.store.Digest(), c.store.Digest())
}

// leaveNothing checks that no record or index entry outlives its messages.
func (c *comparison) leaveNothing() {
	for _, subject := range modelSubjects {
		c.do(&Purge{Subject: subject, States: AnyState})
	}
	c.rig.advance(48 * time.Hour)
	c.tick()
	keys, _ := c.tables()
	delete(keys, tablePolicies)
	delete(keys, tableBinding)
	c.equal("keys left", keys, map[byte]int{})
	c.store.View(func(stored log.Reader) { c.equal("deadlines left", c.machine.Deadlines(stored), map[string]int64{}) })
}
