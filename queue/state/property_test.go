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

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/problem"
)

// TestMain fixes the seed and the length of the random tests. The flags -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "200", "rapid.steps": "80", "rapid.nofailfile": "true"}
	for name, value := range defaults {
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
		c := &comparison{t: t, rig: newRig(t), model: newModel()}
		c.sharesEntries = pick(c, false, false, true)
		c.withRanks = pick(c, true, true, false)
		c.withTrees = pick(c, true, false)
		c.withRouting = pick(c, true, false)
		c.withJobs = pick(c, true, true, false)
		if c.withRouting {
			c.inlineCopyWork = pick(c, 1, 0) // with 1, every push that has copies is wide
			c.restart()
		}
		actions := map[string]func(*rapid.T){}
		for name, action := range map[string]func(){
			"push": c.push, "push again": c.push, "hand out": c.handOut, "hand out again": c.handOut,
			"settle": c.settle, "settle again": c.settle, "advance": c.advance, "remove": c.remove, "purge": c.purge,
			"redrive": c.redrive, "reply": c.reply, "policy": c.policy, "restart": c.restart, "inspect": c.inspect,
			"bind": c.bind, "move": c.move, "export and import": c.exportAndImport, "burst": c.burst,
			"push a tree": c.pushTree, "push a tree again": c.pushTree, "work off children": c.workOffChildren,
			"cancel": c.cancel, "watch": c.watch, "lock a run": c.lockRun,
		} {
			actions[name] = func(t *rapid.T) {
				c.t = t
				action()
				c.settleTime()
			}
		}
		t.Repeat(actions)
		c.t = t
		c.inspect()
		c.compareFinalStates()
		c.checkReplay()
		c.leaveNothing()
	})
}

// A comparison makes the same calls to a machine and a model.
type comparison struct {
	*rig
	t     *rapid.T
	model *model
	held  []modelReceipt
	// withRanks turns on entities, priorities and the limits on hand-outs. withRouting turns on bindings, retain and quotas.
	withRanks, withRouting bool
	// withJobs turns on messages' own rules, max_run, progress and cancels.
	withJobs bool
	// withTrees turns on parents and children.
	withTrees bool
	// cursor is how far learnIDs has read the history feed.
	cursor string
	// overdue counts the deadlines that have passed since the last tick.
	overdue int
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
		receipts = append(receipts, receipt)
		parsed = append(parsed, c.seal().Receipts([]string{receipt.text})...)
	}
	return receipts, parsed
}

func (c *comparison) push() {
	push := &Push{Request: pick(c, false, false, true)}
	for range pick(c, 1, 1, 2, 4) {
		draft := c.someDraft(push.Request)
		padding := strings.Repeat("x", pick(c, 0, 600))
		count := pick(c, 1, 1, 3, 5, 8, 140)
		if push.Request {
			count = 1
		}
		for range count {
			draft.Payload = fmt.Append(nil, len(c.entries), ".", len(push.Messages), padding)
			push.Messages = append(push.Messages, draft)
		}
	}
	finish, parsed := c.someReceipts(pick(c, 0, 0, 0, 1, 2))
	push.Delete = parsed
	c.comparePush(push, finish)
}

// burst makes single calls at one time, most of them plain pushes to one queue, which is what shares blocks and events.
func (c *comparison) burst() {
	subject := pick(c, modelSubjects...)
	pushOne := func(draft Draft) {
		draft.Subject = subject
		draft.Payload = fmt.Append(nil, len(c.entries))
		c.comparePush(&Push{Messages: []Draft{draft}}, nil)
	}
	plain := func() { pushOne(Draft{}) }
	other := func() { pushOne(c.someDraft(false)) }
	for range 5 {
		pick(c, plain, plain, plain, other, other, c.push, c.handOut, c.settle, c.cancel, c.pushTree)()
		c.settleTime()
	}
}

func (c *comparison) someDraft(request bool) Draft {
	draft := Draft{
		Subject: pick(c, modelSubjects...),
		Expiry:  pick(c, 0, 0, Never, 3*time.Second, 30*time.Second),
		Delay:   c.seconds(0, 0, 0, 2, 5),
		Own:     c.someOwnRules(),
	}
	if c.withRanks && pick(c, true, true, false) {
		draft.Entity = pick(c, "e", "f", "")
		draft.Priority = pick[uint8](c, 0, 0, 3, 9)
	}
	if draft.Entity != "" {
		draft.IfWaiting = pick(c, Add, Add, Replace, Keep)
	}
	if request && draft.IfWaiting == Keep { // the service refuses that
		draft.IfWaiting = Add
	}
	return draft
}

// comparePush makes a push that deletes the messages of some receipts, and compares its answer.
func (c *comparison) comparePush(push *Push, finish []modelReceipt) {
	if c.model.maxBytes > 0 {
		c.tick() // the project's bytes count what has expired until then
	}
	before := len(c.model.messages)
	c.by = pick(c, "tester", "pump-7", "a device whose name is long enough to need more room")
	c.model.sender = c.by
	result := c.do(push)
	answers, codes := c.model.push(push, finish)
	if codes != nil {
		c.equal(fmt.Sprint("refusal ", result.Refusal, " is one of ", codes), slices.Contains(codes, code(result.Refusal)), true)
		return
	}
	c.equal("refusal", result.Refusal, (*problem.Refusal)(nil))
	complete := c.withCopiesStored()
	c.learnIDs(complete, c.model.messages[before:])
	c.learnPlaces(complete, push, c.model.messages[before:])
	want := Result{Until: answers[0][0].message.expiresAt}
	for i, stored := range answers {
		want.IDs = append(want.IDs, stored[0].message.id)
		want.Replaced += stored[0].replaced
		if stored[0].kept {
			want.Kept = append(want.Kept, i)
		}
		for _, answer := range stored {
			if len(answers) == 1 && answer.message.subject != push.Messages[0].Subject {
				want.Copies = append(want.Copies, Copy{Subject: answer.message.subject, ID: answer.message.id})
			}
		}
	}
	got := Result{IDs: result.IDs, Until: result.Until, Kept: result.Kept, Replaced: result.Replaced, Copies: result.Copies}
	c.equal("answer", got, want)
}

// learnPlaces takes the places of a push's messages from the machine, if the push replaced an entity both directly and
// through copies. No promise says which of the replaced messages' places they then have.
func (c *comparison) learnPlaces(r *rig, push *Push, messages []*modelMessage) {
	replacing := map[string]bool{}
	for _, draft := range push.Messages {
		if draft.IfWaiting == Replace {
			replacing[draft.Subject] = true
		}
	}
	if len(replacing) < 2 {
		return
	}
	r.store.View(func(stored log.Reader) {
		for _, message := range messages {
			number, i := splitID(Sequence(message.id))
			b := loadBlock(stored, blockName{project: c.project, number: number})
			if !b.has(i) || !replacing[message.subject] {
				continue
			}
			place := b.id(i) - b.rank(i).headStart
			message.place = slices.IndexFunc(c.model.messages, func(other *modelMessage) bool {
				return Sequence(other.id) == place
			})
		}
	})
}

// withCopiesStored returns a rig in which no copies are owed. That is sometimes a replica, so that the next calls meet
// queues that are still owed theirs.
func (c *comparison) withCopiesStored() *rig {
	var owed bool
	c.store.View(func(stored log.Reader) { owed = loadProject(stored, c.project).fanOut.queuesLeft > 0 })
	if !owed {
		return c.rig
	}
	r := c.rig
	if pick(c, true, false) {
		r = c.newFollower()
		r.applyBatch(c.entries, false)
	}
	r.do(&Sweep{Subject: PendingCopies})
	return r
}

// learnIDs reads the ids of new messages from a rig's history feed, since no answer names them all.
func (c *comparison) learnIDs(r *rig, messages []*modelMessage) {
	ids := map[string][]string{}
	cursor := c.cursor
	r.read(func(v *View) {
		for feed := (Events{More: true}); feed.More; cursor = feed.Next {
			feed, _ = v.Feed(FeedQuery{Pattern: ">", After: cursor, Max: 1000})
			for _, e := range feed.Events {
				if e.Type == "pushed" || e.Type == "moved" {
					ids[e.Subject] = append(ids[e.Subject], e.IDs...)
				}
			}
		}
	})
	if r == c.rig && !c.sharesEntries { // In a shared entry, later commands add to the events that have been read.
		c.cursor = cursor
	}
	for _, message := range slices.Backward(messages) { // the new messages have the highest ids
		unused := ids[message.subject]
		slices.Sort(unused)
		message.id = unused[len(unused)-1]
		ids[message.subject] = unused[:len(unused)-1]
	}
}

func (c *comparison) handOut() {
	c.compareHandOut(&HandOut{
		Subjects: rapid.Permutation(modelSubjects).Draw(c.t, "")[:pick(c, 1, 2, 3)],
		Max:      pick(c, 1, 2, 5, 130),
		Lease:    c.seconds(2, 0, 4, 60),
	})
}

func (c *comparison) compareHandOut(call *HandOut) {
	result := c.do(call)
	got := map[string][]Message{}
	for _, message := range result.Messages {
		got[message.Subject] = append(got[message.Subject], message)
	}
	c.model.locks++
	// lowest is the least urgency that was handed out, and passedOver the greatest that could have been and was not.
	lowest := Priorities
	passedOver := -1
	// given counts each queue's messages by urgency, and left has the urgency of the next one that it could have given.
	given := map[string]*PriorityCounts{}
	left := map[string]int{}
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
			lowest = min(lowest, urgency)
			given[subject][urgency]++
		}
		for i, message := range got[subject] {
			want := available[i]
			asking := want.asking
			c.model.handOut(want, call.Lease)
			c.equal("handed out",
				[]any{message.ID, string(message.Payload), message.Attempts, message.LockedUntil, message.ReplyTo != ""},
				[]any{want.id, want.payload, want.attempts, want.until, asking && call.Lease > 0})
			c.equal("kin handed out", describeKin(message), c.model.describeKin(want))
			c.equal("progress handed out", string(message.Progress), want.progress)
			c.equal("run_until", call.Lease == 0 || message.RunUntil == want.runUntil, true)
			if call.Lease > 0 {
				c.held = append(c.held, modelReceipt{
					message: want, lock: want.lock, text: message.Receipt, replyTo: message.ReplyTo,
				})
			}
		}
	}
	gaveAll := len(result.Messages) < call.Max && len(left) == 0
	c.equal("as many as were asked for, or all", len(result.Messages) == call.Max || gaveAll, true)
	c.equal("the most urgent first", passedOver <= lowest, true)
	for subject, urgency := range left {
		for _, other := range given {
			c.equal("a fair share", given[subject][urgency] >= other[urgency]-1, true)
		}
	}
}

func (c *comparison) bind() {
	if !c.withRouting {
		return
	}
	call := &SetBinding{Remove: pick(c, false, false, true), Binding: Binding{
		Subject: pick(c, modelSubjects...), From: pick(c, []string{">"}, []string{"a.*", "a.x"}, []string{"b.x"}),
	}}
	// How many copies a full queue skips is left to the scripts.
	call.Binding.Skip = call.Binding.Subject == "a.y" && pick(c, true, false)
	c.model.bindings[call.Binding.Subject] = call.Binding
	if call.Remove {
		delete(c.model.bindings, call.Binding.Subject)
	}
	c.equal("refusal", code(c.do(call).Refusal), "")
	c.model.maxBytes = pick[int64](c, 0, 0, 20_000)
	c.do(&LimitProject{MaxBytes: c.model.maxBytes})
}

func (c *comparison) move() {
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
	moved, left, refusal := c.model.move(call)
	c.equal("moved and left", []any{result.Count, result.Left, code(result.Refusal)}, []any{int64(len(moved)), left, refusal})
	c.learnIDs(c.rig, moved)
}

// exportAndImport imports the first messages that a peek shows of one queue into another.
func (c *comparison) exportAndImport() {
	queues := rapid.Permutation(modelSubjects).Draw(c.t, "")
	c.tick() // whether an import is its entity's newest message depends on what has expired
	messages := c.peekInPages(queues[0], c.someEntity(), AnyState, 1000)
	messages = slices.DeleteFunc(messages, func(m Message) bool { return m.Cancelling })
	push := &Push{Import: true}
	for _, message := range messages[:min(len(messages), pick(c, 5, 150))] {
		push.Messages = append(push.Messages, c.importDraft(message, queues[1]))
	}
	if len(push.Messages) > 0 {
		c.comparePush(push, nil)
	}
}

// someEntity returns an entity to filter by, which is usually empty.
func (c *comparison) someEntity() string {
	if !c.withRanks {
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
		Uncounted: pick(c, false, false, true),
	}
	if call.Verb == Extend {
		call.Progress = c.someProgress()
		call.Detach = pick(c, false, true)
	} else if call.Delay == nil {
		call.At = pick(c, 0, 0, c.now-1000, c.now+2000)
	}
	if c.model.maxBytes > 0 {
		c.tick() // the project's bytes count what has expired until then
	}
	result := c.do(call)
	if !c.model.progressFits(call, receipts) {
		c.equal("refusal", code(result.Refusal), "project_full")
		return
	}
	failed := c.model.settle(call, receipts)
	c.equal("failed", result.Failed, failed)
	c.equal("lock_lost", code(result.Refusal) == "lock_lost", len(failed) == len(receipts))
}

func (c *comparison) advance() {
	c.rig.advance(pick(c, time.Second, 2*time.Second, 999*time.Millisecond, time.Millisecond, 25*time.Second))
	c.model.now = c.now
	// The model applies deadlines at once. So does the machine's next command, but only within its small budget. With more
	// than that overdue, the machine is allowed to be late, so the leader's ticks must catch up first.
	for _, message := range c.model.messages {
		if message.state&^Dead != 0 && (reached(message.until, c.now) || c.model.expired(message)) {
			c.overdue++
		}
	}
	if pick(c, false, true) || c.overdue > inlineBudget/3 && (c.withRanks || c.withRouting) || c.overdue > inlineBudget {
		c.tick()
		c.overdue = 0
	}
}

func (c *comparison) remove() {
	if len(c.model.messages) == 0 {
		return
	}
	message := pick(c, c.model.messages...)
	force := pick(c, false, true)
	want := ""
	switch {
	case message.state == 0:
		want = "not_found"
	case message.state == Locked && !force:
		want = "locked"
	default:
		message.become(0, "deleted")
		message.ending = "removed"
	}
	c.equal("remove", code(c.do(&Remove{Subject: message.subject, ID: message.id, Force: force}).Refusal), want)
}

func (c *comparison) purge() {
	call := &Purge{Subject: pick(c, modelSubjects...), Entity: c.someEntity()}
	call.States = pick(c, Dead, Delayed, Locked, Ready, AnyState)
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
	receipt := pick(c, asked...)
	verdict := pick(c, Answered, Rejected)
	want := ""
	if message := receipt.message; receipt.holds() {
		message.become(0, "replied")
		message.setVerdict(verdict)
		message.repliedBy = receipt.lock
	} else if message.repliedBy != receipt.lock {
		want = "lock_lost"
	}
	result := c.do(&Reply{Receipt: c.seal().ReplyTo(receipt.replyTo), Outcome: Outcome{Verdict: verdict}})
	c.equal("reply", code(result.Refusal), want)
}

func (c *comparison) policy() {
	c.tick() // a lapse reads the policy when it is swept, which a leader does at once
	policy := Policy{
		Pattern:       pick(c, ">", "a.*", "a.x", "*.x"),
		DefaultExpiry: maybe(c, Never, 4*time.Second),
		MaxAttempts:   maybe[int64](c, 2, 1, 0),
		RetryDelay:    maybe(c, time.Second, 0),
		MaxRetryDelay: maybe(c, 3*time.Second),
		MaxMessages:   maybe[int64](c, 0, 8),
		Ordered:       maybe(c, true, false),
	}
	if c.withJobs {
		policy.MaxRun = maybe(c, 0, 3*time.Second)
	}
	if c.withRanks {
		policy.MaxLocked = maybe[int64](c, 0, 2)
		policy.Paused = maybe(c, false, false, true)
		policy.Rate = maybe(c, Rate{Count: 3, Per: 2 * time.Second}, Rate{Count: 100, Per: 2 * time.Second})
	}
	if c.withRouting {
		policy.CopyOnly = maybe(c, false, false, true)
		policy.Retain = maybe(c, false, true)
		policy.MaxPayload = maybe[int64](c, 1000, 100)
		if subject.Matches(policy.Pattern, "a.y") { // the only queue whose binding may skip; see bind
			policy.MaxMessages = nil
		}
	}
	remove := pick(c, false, false, true)
	c.model.policies[policy.Pattern] = policy
	if remove {
		delete(c.model.policies, policy.Pattern)
	}
	c.do(&SetPolicy{Policy: policy, Remove: remove})
	c.model.defaultExpiry = pick(c, Never, 20*time.Second)
	c.do(&Configure{DefaultExpiry: &c.model.defaultExpiry})
}
