package state

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/problem"
)

// TestDeclaredQueuesAgreeWithModel is TestMachineAgreesWithModel for duplicates, runs, dead letters and move tasks.
func TestDeclaredQueuesAgreeWithModel(outer *testing.T) {
	for seed := range uint64(40) {
		outer.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := &declaredModel{rig: newRig(t), t: t, random: rand.New(rand.NewPCG(seed, 0)), queues: map[string]*declaredQueue{}}
			for _, subject := range slices.Concat(modelSubjects, modelSubjects) {
				d.declare(subject)
			}
			actions := []func(string){d.push, d.push, d.receive, d.receive, d.receive, d.receive, d.settle, d.wait, d.startTask, d.runTask, d.change}
			for range 150 {
				draw(d, actions...)(draw(d, modelSubjects...))
				d.tick()
				d.inspect()
			}
			d.replay()
			d.leaveNothing()
		})
	}
}

type declaredModel struct {
	*rig
	t      *testing.T
	random *rand.Rand
	queues map[string]*declaredQueue
	// arrivals counts the messages that any queue has got.
	arrivals int
	held     []declaredReceipt
}

type declaredQueue struct {
	Declaration
	messages []*declaredMessage
	// firsts has the last message that was stored with some Dedup.
	firsts map[string]*declaredMessage
	// task is the one that runs. It moves the arrivals from next to through.
	task          *MoveTask
	next, through int
}

type declaredMessage struct {
	Message
	arrival int
	// received means in this queue, and gone that it has left it.
	received, gone bool
}

type declaredReceipt struct {
	message *declaredMessage
	text    string
}

func draw[T any](d *declaredModel, from ...T) T { return from[d.random.IntN(len(from))] }

func (d *declaredModel) equal(what string, got, want any) {
	d.t.Helper()
	if !reflect.DeepEqual(got, want) {
		d.t.Fatalf("%s, after %d commands:\n got %+v\nwant %+v", what, len(d.entries), got, want)
	}
}

// missing expects a call to have been refused if and only if one of its queues is not declared.
func (d *declaredModel) missing(result *Result, subjects ...string) bool {
	d.t.Helper()
	missing := slices.ContainsFunc(subjects, func(subject string) bool { return subject != "" && d.queues[subject] == nil })
	d.equal("not_found", code(result.Refusal) == "not_found", missing)
	return missing
}

func (d *declaredModel) otherThan(subject string) string {
	if other := draw(d, modelSubjects...); other != subject {
		return other
	}
	return ""
}

func (d *declaredModel) declare(subject string) {
	q := cmp.Or(d.queues[subject], &declaredQueue{firsts: map[string]*declaredMessage{}})
	next := Declaration{Subject: subject, Version: q.Version, Runs: draw(d, true, false), Expiry: draw(d, 0, time.Minute, time.Hour)}
	if target := d.otherThan(subject); d.queues[target] != nil {
		next.DeadLetterQueue, next.MaxReceives = target, draw(d, 1, 2)
	}
	q.Declaration, d.queues[subject] = *d.do(&Declare{Declaration: next}).Declaration, q
}

func (d *declaredModel) change(subject string) {
	if d.queues[subject] == nil || draw(d, true, true, false) {
		d.declare(subject)
		return
	}
	d.equal("removing", d.do(&Declare{Declaration: Declaration{Subject: subject}, Remove: true}).Refusal, (*problem.Refusal)(nil))
	for _, m := range d.queues[subject].messages {
		m.gone = true
	}
	delete(d.queues, subject)
}

func (d *declaredModel) arrive(subject string, message Message) *declaredMessage {
	d.arrivals++
	message.Subject, message.State, message.Receipt = subject, Ready, ""
	m := &declaredMessage{Message: message, arrival: d.arrivals}
	d.queues[subject].messages = append(d.queues[subject].messages, m)
	return m
}

func (d *declaredModel) push(subject string) {
	q := d.queues[subject]
	push := &Push{Declared: cmp.Or(q, &declaredQueue{Declaration: Declaration{Version: 1}}).Version}
	for i := range draw(d, 1, 3, 10) {
		push.Messages = append(push.Messages, Draft{
			Subject: subject, Content: Content{Payload: fmt.Append(nil, len(d.entries), ".", i)}, Expiry: draw(d, time.Minute, time.Hour),
			Entity: draw(d, "", "e", "e", "f"), Dedup: draw(d, nil, nil, []byte("x"), []byte("y")),
		})
	}
	result := d.do(push)
	if d.missing(result, subject) {
		return
	}
	var duplicates []int
	for i, draft := range push.Messages {
		if first := q.firsts[string(draft.Dedup)]; draft.Dedup != nil && first != nil && d.now < after(first.PushedAt, dedupWindow) {
			duplicates = append(duplicates, i)
			d.equal("the id of a duplicate", result.IDs[i], first.ID)
			continue
		}
		q.firsts[string(draft.Dedup)] = d.arrive(subject, Message{
			ID: result.IDs[i], Payload: draft.Payload, Entity: draft.Entity, PushedAt: d.now, ExpiresAt: after(d.now, draft.Expiry),
		})
	}
	d.equal("duplicates", result.Kept, duplicates)
}

// eligible returns the ready messages that no other of their entity holds up.
func (q *declaredQueue) eligible() (line []*declaredMessage) {
	blocked := map[string]bool{}
	for _, m := range q.messages {
		blocked[m.Entity] = blocked[m.Entity] || m.State == Locked
	}
	for _, m := range q.messages {
		if m.State == Ready && (m.Entity == "" || !blocked[m.Entity]) {
			line, blocked[m.Entity] = append(line, m), true
		}
	}
	return line
}

func (d *declaredModel) spent(q *declaredQueue, m *declaredMessage) bool {
	return d.queues[q.DeadLetterQueue] != nil && m.Attempts >= q.MaxReceives && m.received
}

func (d *declaredModel) receive(subject string) {
	q, call := d.queues[subject], &HandOut{Subjects: []string{subject}, Max: draw(d, 1, 3, 10), Lease: draw(d, 0, 0, 2*time.Second), Declared: true}
	result := d.do(call)
	if d.missing(result, subject) {
		return
	}
	var given []*declaredMessage
	left := call.Max
	for _, head := range q.eligible() {
		if left > 0 && d.spent(q, head) {
			d.deadLetter(q, head)
			left--
			continue
		}
		for _, m := range q.messages {
			if m == head || q.Runs && m.Entity != "" && m.Entity == head.Entity {
				if left == 0 || d.spent(q, m) {
					break
				}
				given, left = append(given, m), left-1
			}
		}
	}
	d.equal("how many were received", len(result.Messages), len(given))
	for i, m := range given {
		m.State, m.LockedUntil, m.Attempts, m.FirstReceivedAt = Locked, after(d.now, call.Lease), m.Attempts+1, cmp.Or(m.FirstReceivedAt, d.now)
		m.received, m.Receipt = true, result.Messages[i].Receipt
		d.held = append(d.held, declaredReceipt{m, m.Receipt})
		d.equal("received", result.Messages[i], m.Message)
	}
}

func (d *declaredModel) deadLetter(q *declaredQueue, m *declaredMessage) {
	moved := m.Message
	if m.gone, moved.ID, moved.FirstID, moved.MovedFrom = true, "", cmp.Or(m.FirstID, m.ID), q.Subject; q.Runs {
		moved.PushedAt = d.now
	}
	if expiry := d.queues[q.DeadLetterQueue].Expiry; expiry > 0 {
		moved.ExpiresAt = after(moved.PushedAt, expiry)
	}
	d.arrive(q.DeadLetterQueue, moved)
}

// settle deletes a message, or ends its lease now or later.
func (d *declaredModel) settle(string) {
	if len(d.held) == 0 {
		return
	}
	receipt := draw(d, d.held[max(len(d.held)-6, 0):]...)
	call := &Settle{Verb: draw(d, Delete, Extend), Receipts: d.seal().Receipts([]string{receipt.text}), Lease: draw(d, 0, 5*time.Second)}
	call.Current = call.Verb == Extend || draw(d, true, false)
	m := receipt.message
	holds := !m.gone && m.Receipt == receipt.text && (m.State == Locked || !call.Current)
	d.equal("settled", d.do(call).Refusal == nil, holds || m.gone && call.Verb == Delete)
	if holds {
		m.gone, m.LockedUntil = call.Verb == Delete, after(d.now, call.Lease)
	}
}

func (d *declaredModel) wait(string) {
	if d.advance(draw(d, time.Second, 2*time.Second, 30*time.Second, 150*time.Second)); draw(d, true, false) {
		d.restart()
	}
}

func (d *declaredModel) startTask(subject string) {
	q, call := d.queues[subject], &StartTask{Subject: subject, To: d.otherThan(subject)}
	result := d.do(call)
	if d.missing(result, subject, call.To) {
		return
	}
	if d.equal("refused", result.Refusal != nil, q.task != nil); q.task == nil {
		q.task, q.next, q.through = result.Task, 0, d.arrivals
	}
}

func (d *declaredModel) runTask(subject string) {
	q := d.queues[subject]
	if q == nil || q.task == nil {
		return
	}
	call := &RunTask{Subject: subject, ID: q.task.ID, Max: draw(d, 1, 4, 20), Cancel: draw(d, false, false, false, true)}
	got, status := d.do(call).Task, TaskCancelled
	if !call.Cancel {
		status = d.moveSome(q, call.Max)
	}
	if d.equal("task", []any{got.Status, got.Moved}, []any{status, q.task.Moved}); status != TaskRunning {
		q.task = nil
	}
}

func (d *declaredModel) moveSome(q *declaredQueue, left int) TaskStatus {
	for _, m := range q.messages {
		if m.State != Ready || m.arrival < q.next || m.arrival > q.through {
			continue
		}
		to := d.queues[cmp.Or(q.task.To, m.MovedFrom)]
		if q.next = m.arrival; left == 0 {
			return TaskRunning
		} else if to == nil {
			return TaskFailed
		}
		moved := d.arrive(to.Subject, Message{Payload: m.Payload, Entity: m.Entity, PushedAt: d.now, ExpiresAt: m.ExpiresAt})
		if m.gone, q.task.Moved, left = true, q.task.Moved+1, left-1; to.Expiry > 0 {
			moved.ExpiresAt = after(d.now, to.Expiry)
		}
	}
	return TaskCompleted
}

// inspect applies what is due, and compares every message. Those that were moved learn their ids.
func (d *declaredModel) inspect() {
	for _, subject := range modelSubjects {
		q := cmp.Or(d.queues[subject], new(declaredQueue))
		q.messages = slices.DeleteFunc(q.messages, func(m *declaredMessage) bool {
			if m.LockedUntil <= d.now {
				m.State, m.LockedUntil = Ready, 0
			}
			m.gone = m.gone || m.State == Ready && m.ExpiresAt <= d.now
			return m.gone
		})
		var page Page
		d.read(func(v *View) { page, _ = v.Peek(subject, AnyState, "", 1000) })
		d.equal("how many are in "+subject, len(page.Messages), len(q.messages))
		for i, m := range q.messages {
			got := page.Messages[i]
			m.ID, got.Receipt = cmp.Or(m.ID, got.ID), m.Receipt
			d.equal("peek at "+subject, got, m.Message)
		}
	}
}

func (d *declaredModel) replay() {
	follower := newRig(d.t)
	for rest := d.entries; len(rest) > 0; {
		length := min(len(rest), draw(d, 100, 2, 7, 30))
		follower.applyBatch(rest[:length], false)
		if rest = rest[length:]; draw(d, false, true) {
			follower.restart()
		}
	}
	d.equal("digest after a replay", follower.store.Digest(), d.store.Digest())
}

func (d *declaredModel) leaveNothing() {
	for _, subject := range slices.Sorted(maps.Keys(d.queues)) {
		d.do(&Declare{Declaration: Declaration{Subject: subject}, Remove: true})
	}
	d.advance(48 * time.Hour)
	d.tick()
	keys, _ := d.tables()
	d.equal("keys left", keys, map[byte]int{})
	d.store.View(func(stored log.Reader) {
		d.equal("deadlines left", d.machine.Deadlines(stored), map[string]int64{})
		d.equal("tasks left", len(loadProject(stored, d.project).tasks), 0)
	})
}
