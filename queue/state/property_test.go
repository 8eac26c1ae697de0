package state

import (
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

	"github.com/busq/busq/log"
)

// TestMain fixes the seed; -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "120", "rapid.steps": "80", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// TestMachineAgreesWithModel runs random calls against the machine and the
// model. It then replays the machine's log into an empty state, as a follower,
// in other batches and with other restarts, and expects the same digest.
func TestMachineAgreesWithModel(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		c := &comparison{t: t, rig: newRig(t), model: &model{now: rigStart, defaultExpiry: Never, policies: map[string]Policy{}}}
		c.format = pick(c, 1, 2, 2)
		c.restart()
		actions := map[string]func(*rapid.T){}
		for name, action := range map[string]func(){
			"push": c.push, "push again": c.push, "hand out": c.handOut, "hand out again": c.handOut,
			"settle": c.settle, "settle again": c.settle, "advance": c.advance, "remove": c.remove, "purge": c.purge,
			"redrive": c.redrive, "reply": c.reply, "policy": c.policy, "restart": c.restart, "inspect": c.inspect,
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
		c.compareFates()
		c.replay()
		c.leaveNothing()
	})
}

type comparison struct {
	*rig
	t     *rapid.T
	model *model
	held  []modelReceipt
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

func code(refusal *Refusal) string {
	if refusal == nil {
		return ""
	}
	return refusal.Code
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
	push := &Push{Request: pick(c, false, false, true)}
	for range pick(c, 1, 1, 2, 4) {
		draft := Draft{Subject: pick(c, modelSubjects...), Expiry: pick(c, 0, 0, Never, 3*time.Second, 30*time.Second), Delay: c.seconds(0, 0, 0, 2, 5)}
		padding := strings.Repeat("x", pick(c, 0, 600))
		for range pick(c, 1, 1, 3, 5, 5, 140) {
			draft.Payload = fmt.Append(nil, len(c.entries), ".", len(push.Messages), padding)
			if push.Messages = append(push.Messages, draft); push.Request {
				break
			}
		}
	}
	var finish []modelReceipt
	finish, push.Delete = c.someReceipts(pick(c, 0, 0, 0, 1, 2))
	result := c.do(push)
	pushed, codes := c.model.push(push.Messages, push.Request, finish)
	if codes != nil {
		c.equal(fmt.Sprint("refusal is one of ", codes), slices.Contains(codes, code(result.Refusal)), true)
		return
	}
	c.equal("refusal", code(result.Refusal), "")
	for i, message := range pushed {
		message.id = result.IDs[i]
	}
	c.equal("expiry", result.Until, pushed[0].expiresAt)
}

func (c *comparison) handOut() {
	call := &HandOut{Subjects: rapid.Permutation(modelSubjects).Draw(c.t, "")[:pick(c, 1, 2, 3)], Max: pick(c, 1, 2, 5, 130), Lease: c.seconds(2, 0, 4, 60)}
	got := map[string][]Message{}
	result := c.do(call)
	for _, message := range result.Messages {
		got[message.Subject] = append(got[message.Subject], message)
	}
	c.model.locks++
	total, most := 0, 0
	for _, messages := range got {
		most = max(most, len(messages))
	}
	for _, subject := range call.Subjects {
		available := c.model.available(subject)
		total += len(available)
		c.equal("a fair share", len(got[subject]) == len(available) || len(got[subject]) < len(available) && len(got[subject]) >= most-1, true)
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
	c.equal("count", len(result.Messages), min(total, call.Max))
}

func (c *comparison) settle() {
	receipts, parsed := c.someReceipts(pick(c, 1, 3, 20))
	if len(receipts) == 0 {
		return
	}
	call := &Settle{
		Verb: pick(c, Release, Delete, Extend), Receipts: parsed, Lease: c.seconds(1, 5),
		Delay: maybe(c, 0, 3*time.Second), Reason: pick(c, "", "boom", "bang"), Dead: pick(c, false, false, true),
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
	call := &Purge{pick(c, modelSubjects...), pick(c, Dead, Delayed, Locked, Ready, AnyState)}
	purged := c.model.in(call.Subject, call.States)
	for _, message := range purged {
		message.become(0, "purged")
	}
	c.equal("purged", c.do(call).Count, int64(len(purged)))
}

func (c *comparison) redrive() {
	call := &Redrive{Subject: pick(c, modelSubjects...), Expired: pick(c, false, true)}
	chosen := c.model.in(call.Subject, AnyState)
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
		message.verdict, message.repliedBy = verdict, receipt.lock
	} else if message.repliedBy != receipt.lock {
		want = "lock_lost"
	}
	c.equal("reply", code(c.do(&Reply{Receipt: c.seal().ReplyTo(receipt.replyTo), Outcome: Outcome{Verdict: verdict}}).Refusal), want)
}

func (c *comparison) policy() {
	c.tick() // a lapse reads the policy when it is swept, which a leader does at once
	call := &SetPolicy{Remove: pick(c, false, false, true), Policy: Policy{
		pick(c, ">", "a.*", "a.x", "*.x"), maybe(c, Never, 4*time.Second), maybe[int64](c, 2, 1, 0), maybe(c, time.Second, 0),
		maybe(c, 3*time.Second), maybe[int64](c, 0, 8), maybe(c, true, false),
	}}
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
	for _, subject := range modelSubjects {
		states := pick(c, AnyState, Ready, Locked, Delayed, Dead)
		var got, want []string
		for page, limit := (Page{}), pick(c, 1000, 50); ; {
			after := page.Next
			c.read(func(v *View) { page, _ = v.Peek(subject, states, after, limit) })
			for _, m := range page.Messages {
				got = append(got, fmt.Sprint(m.ID, string(m.Payload), m.State, m.Attempts, max(m.LockedUntil, m.ReadyAt), m.ExpiresAt, m.Reason))
			}
			if page.Next == "" {
				break
			}
		}
		for _, m := range c.model.in(subject, states) {
			want = append(want, fmt.Sprint(m.id, m.payload, m.state, m.attempts, m.until, m.expiresAt, m.reason))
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
	}
	c.read(func(v *View) {
		c.equal("totals", v.List(">", "", 1).Totals, totals)
		c.equal("totals under a pattern", v.List("*.*", "", 1).Totals, totals)
		c.equal("queues with something to hand out", v.Choose("*.>", "", 9), offering)
	})
}

func (c *comparison) compareFates() {
	c.read(func(v *View) {
		for _, message := range c.model.messages {
			history, _ := v.History(message.id, nil)
			var story []string
			for _, event := range history.Events {
				story = append(story, event.Type)
			}
			c.equal("history of "+message.id, story, message.story)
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
		c.do(&Purge{subject, AnyState})
	}
	c.rig.advance(48 * time.Hour)
	c.tick()
	keys, _ := c.tables()
	delete(keys, tablePolicies)
	c.equal("keys left", keys, map[byte]int{})
	c.store.View(func(stored log.Reader) { c.equal("deadlines left", c.machine.Deadlines(stored), map[string]int64{}) })
}
