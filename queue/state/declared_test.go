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

// TestDeclaredQueuesAgreeWithModel compares the machine with a simple model of SQS's features: retention, duplicates,
// FIFO runs, dead letters and move tasks.
func TestDeclaredQueuesAgreeWithModel(outer *testing.T) {
	seeds := uint64(40)
	if testing.Short() {
		seeds = 8
	}
	for seed := range seeds {
		outer.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			d := &declaredModel{rig: newRig(t), t: t, random: random, queues: map[string]*declaredQueue{}}
			d.sharesEntries = seed%3 == 0
			for _, subject := range slices.Concat(modelSubjects, modelSubjects) {
				d.declare(subject)
			}
			actions := []func(string){
				d.send, d.send, d.push, d.receive, d.receive, d.receive, d.receive, d.settle, d.wait, d.startTask, d.runTask,
				d.change,
			}
			for range 150 {
				draw(d, actions...)(draw(d, modelSubjects...))
				d.tick()
				d.inspect()
			}
			d.checkReplay()
			d.leaveNothing()
		})
	}
}

type declaredModel struct {
	*rig
	t      *testing.T
	random *rand.Rand
	queues map[string]*declaredQueue
	// arrivals numbers the messages as they arrive in any queue, and the places of groups that come back.
	arrivals int
	held     []declaredReceipt
}

type declaredQueue struct {
	Declaration
	messages []*declaredMessage
	// firsts has, for each deduplication id, the last message that was stored with it.
	firsts map[string]*declaredMessage
	// inRun has the entities whose locked messages were received while the queue was FIFO.
	inRun map[string]bool
	// task is the running move task. It has yet to move the messages whose arrival is from next to through.
	task          *MoveTask
	next, through int
}

type declaredMessage struct {
	Message
	// place, unless it is zero, is its turn in place of arrival.
	arrival, place int
	// sent means that it was sent through SQS, received that it was received in this queue, and gone that it has left it.
	sent, received, gone bool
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
	q := cmp.Or(d.queues[subject], &declaredQueue{firsts: map[string]*declaredMessage{}, inRun: map[string]bool{}})
	next := Declaration{
		Subject: subject, Version: q.Version, Runs: draw(d, true, false), Expiry: draw(d, 0, time.Minute, time.Hour),
	}
	if target := d.otherThan(subject); d.queues[target] != nil {
		next.DeadLetterQueue = target
		next.MaxReceives = draw(d, 1, 2)
	}
	q.Declaration = *d.do(&Declare{Declaration: next}).Declaration
	d.queues[subject] = q
}

func (d *declaredModel) change(subject string) {
	if d.queues[subject] == nil || draw(d, true, true, false) {
		d.declare(subject)
		return
	}
	removal := &Declare{Declaration: Declaration{Subject: subject}, Remove: true}
	d.equal("removing", d.do(removal).Refusal, (*problem.Refusal)(nil))
	for _, m := range d.queues[subject].messages {
		m.gone = true
	}
	delete(d.queues, subject)
}

func (d *declaredModel) arrive(subject string, message Message, sent bool) *declaredMessage {
	d.arrivals++
	message.Subject = subject
	message.State = Ready
	message.By = "tester"
	message.Receipt = ""
	m := &declaredMessage{Message: message, arrival: d.arrivals, sent: sent}
	d.queues[subject].messages = append(d.queues[subject].messages, m)
	return m
}

// push is a native push, whose expiry no retention period may change.
func (d *declaredModel) push(subject string) {
	if d.queues[subject] == nil {
		return
	}
	draft := Draft{
		Subject: subject, Content: Content{Payload: []byte("1")}, Entity: draw(d, "", "e"), Expiry: draw(d, Never, time.Hour),
	}
	result := d.do(&Push{Messages: []Draft{draft}})
	d.arrive(subject, Message{
		ID: result.IDs[0], Payload: draft.Payload, Entity: draft.Entity, PushedAt: d.now, ExpiresAt: result.Until,
	}, false)
}

func (d *declaredModel) send(subject string) {
	q := d.queues[subject]
	push := &Push{Declared: 1}
	if q != nil {
		push.Declared = q.Version
	}
	for i := range draw(d, 1, 3, 10) {
		push.Messages = append(push.Messages, Draft{
			Subject: subject, Content: Content{Payload: fmt.Append(nil, len(d.entries), ".", i)},
			Entity: draw(d, "", "e", "e", "f"), Dedup: draw(d, nil, nil, []byte("x"), []byte("y")),
		})
	}
	result := d.do(push)
	if d.missing(result, subject) {
		return
	}
	var duplicates []int
	for i, draft := range push.Messages {
		first := q.firsts[string(draft.Dedup)]
		if draft.Dedup != nil && first != nil && d.now < after(first.PushedAt, dedupWindow) {
			duplicates = append(duplicates, i)
			d.equal("the id of a duplicate", result.IDs[i], first.ID)
			continue
		}
		message := Message{ID: result.IDs[i], Payload: draft.Payload, Entity: draft.Entity, PushedAt: d.now}
		q.firsts[string(draft.Dedup)] = d.arrive(subject, message, true)
	}
	d.equal("duplicates", result.Kept, duplicates)
}

// eligible returns the ready messages that no other message of their entity holds up, in the order of their turns.
func (q *declaredQueue) eligible() (line []*declaredMessage) {
	blocked := map[string]bool{}
	for _, m := range q.messages {
		if m.State == Locked && !m.gone && !q.inRun[m.Entity] {
			blocked[m.Entity] = true
		}
	}
	for _, m := range q.messages {
		if m.gone {
			continue
		}
		if m.State == Ready && (m.Entity == "" || !blocked[m.Entity]) {
			line = append(line, m)
		}
		blocked[m.Entity] = true
	}
	slices.SortFunc(line, func(a, b *declaredMessage) int { return cmp.Or(a.place, a.arrival) - cmp.Or(b.place, b.arrival) })
	return line
}

// spent reports whether a message has had all its receives, and so goes to the dead-letter queue.
func (d *declaredModel) spent(q *declaredQueue, m *declaredMessage) bool {
	return d.queues[q.DeadLetterQueue] != nil && m.Attempts >= q.MaxReceives && m.received
}

func (d *declaredModel) receive(subject string) {
	q := d.queues[subject]
	call := &HandOut{Subjects: []string{subject}, Max: draw(d, 1, 3, 10), Lease: draw(d, 0, 0, 2*time.Second), Declared: true}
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
			if m != head && (!q.Runs || m.Entity == "" || m.Entity != head.Entity) {
				continue
			}
			if left == 0 || m.State == Locked || d.spent(q, m) {
				break
			}
			given = append(given, m)
			left--
		}
	}
	d.equal("how many were received", len(result.Messages), len(given))
	for i, m := range given {
		m.State = Locked
		m.LockedUntil = after(d.now, call.Lease)
		m.Attempts++
		m.FirstReceivedAt = cmp.Or(m.FirstReceivedAt, d.now)
		m.Receipt = result.Messages[i].Receipt
		m.received = true
		if q.Runs && m.Entity != "" {
			q.inRun[m.Entity] = true
		}
		d.held = append(d.held, declaredReceipt{message: m, text: m.Receipt})
		d.equal("received", result.Messages[i], m.Message)
	}
}

func (d *declaredModel) deadLetter(q *declaredQueue, m *declaredMessage) {
	m.gone = true
	moved := m.Message
	moved.ID = ""
	moved.FirstID = cmp.Or(m.FirstID, m.ID)
	moved.MovedFrom = q.Subject
	if q.Runs {
		moved.PushedAt = d.now
	}
	d.arrive(q.DeadLetterQueue, moved, m.sent)
}

// settle deletes a message, or ends its lease now or later.
func (d *declaredModel) settle(string) {
	if len(d.held) == 0 {
		return
	}
	receipt := draw(d, d.held[max(len(d.held)-6, 0):]...)
	call := &Settle{
		Verb: draw(d, Delete, Extend), Receipts: d.seal().Receipts([]string{receipt.text}), Lease: draw(d, 0, 5*time.Second),
	}
	call.Current = call.Verb == Extend || draw(d, true, false)
	m := receipt.message
	holds := !m.gone && m.Receipt == receipt.text && (m.State == Locked || !call.Current)
	d.equal("settled", d.do(call).Refusal == nil, holds || m.gone && call.Verb == Delete)
	if holds {
		m.gone = call.Verb == Delete
		m.LockedUntil = after(d.now, call.Lease)
	}
}

func (d *declaredModel) wait(string) {
	d.advance(draw(d, time.Second, 2*time.Second, 30*time.Second, 150*time.Second))
	if draw(d, true, false) {
		d.restart()
	}
}

func (d *declaredModel) startTask(subject string) {
	q := d.queues[subject]
	call := &StartTask{Subject: subject, To: d.otherThan(subject)}
	result := d.do(call)
	if d.missing(result, subject, call.To) {
		return
	}
	d.equal("refused", result.Refusal != nil, q.task != nil)
	if q.task == nil {
		q.task = result.Task
		q.next = 0
		q.through = d.arrivals
	}
}

func (d *declaredModel) runTask(subject string) {
	q := d.queues[subject]
	if q == nil || q.task == nil {
		return
	}
	call := &RunTask{Subject: subject, ID: q.task.ID, Max: draw(d, 1, 4, 20), Cancel: draw(d, false, false, false, true)}
	got := d.do(call).Task
	status := TaskCancelled
	if !call.Cancel {
		status = d.moveSome(q, call.Max)
	}
	d.equal("task", []any{got.Status, got.Moved}, []any{status, q.task.Moved})
	if status != TaskRunning {
		q.task = nil
	}
}

func (d *declaredModel) moveSome(q *declaredQueue, left int) TaskStatus {
	for _, m := range q.messages {
		if m.State != Ready || m.arrival < q.next || m.arrival > q.through {
			continue
		}
		heldUp := slices.ContainsFunc(q.messages, func(other *declaredMessage) bool {
			ahead := other.State == Locked || other.State == Ready && other.arrival < m.arrival
			return m.Entity != "" && other.Entity == m.Entity && !other.gone && ahead
		})
		if heldUp {
			continue
		}
		q.next = m.arrival
		if left == 0 {
			return TaskRunning
		}
		to := d.queues[cmp.Or(q.task.To, m.MovedFrom)]
		if to == nil {
			return TaskFailed
		}
		d.arrive(to.Subject, Message{Payload: m.Payload, Entity: m.Entity, PushedAt: d.now, ExpiresAt: m.ExpiresAt}, m.sent)
		m.gone = true
		q.task.Moved++
		left--
	}
	return TaskCompleted
}

// passTime applies retention, lapses and expiries to a queue, and sends the groups that came back behind the others.
func (d *declaredModel) passTime(q *declaredQueue) {
	before := q.eligible()
	returned := map[string]bool{}
	for _, m := range q.messages {
		if m.sent {
			m.ExpiresAt = q.retentionEnd(m.PushedAt)
		}
		lapses := m.State == Locked && m.LockedUntil <= d.now
		if lapses {
			m.State = Ready
			m.LockedUntil = 0
		}
		if m.State == Ready && reached(m.ExpiresAt, d.now) {
			m.gone = true
		}
		if lapses && !m.gone && q.inRun[m.Entity] {
			returned[m.Entity] = true
		}
	}
	q.messages = slices.DeleteFunc(q.messages, func(m *declaredMessage) bool { return m.gone })
	maps.DeleteFunc(q.inRun, func(entity string, _ bool) bool {
		return !slices.ContainsFunc(q.messages, func(m *declaredMessage) bool { return m.Entity == entity && m.State == Locked })
	})
	var heads []*declaredMessage
	for _, m := range q.eligible() {
		if slices.Contains(before, m) {
			continue
		}
		m.place = 0
		if returned[m.Entity] {
			heads = append(heads, m)
		}
	}
	// Groups that come back at the same moment may go in any order, so the model takes the machine's.
	slices.SortFunc(heads, func(a, b *declaredMessage) int { return cmp.Compare(d.storedPlace(a), d.storedPlace(b)) })
	for _, m := range heads {
		d.arrivals++
		m.place = d.arrivals
	}
	line := q.eligible()
	for _, m := range q.messages {
		if !slices.Contains(line, m) {
			m.place = 0
		}
	}
}

func (d *declaredModel) storedPlace(m *declaredMessage) (place uint64) {
	name := entityName{queueName: queueName{project: d.project, subject: m.Subject}, name: m.Entity}
	d.store.View(func(stored log.Reader) { place = loadEntity(stored, name).headPlace })
	return place
}

// inspect compares every stored message with the model. The model learns the new ids of moved messages here.
func (d *declaredModel) inspect() {
	for _, subject := range modelSubjects {
		q := cmp.Or(d.queues[subject], new(declaredQueue))
		d.passTime(q)
		stored := d.peekAll(subject)
		d.equal("how many are in "+subject, len(stored), len(q.messages))
		for i, m := range q.messages {
			m.ID = cmp.Or(m.ID, stored[i].ID)
			stored[i].Receipt = m.Receipt
			d.equal("peek at "+subject, stored[i], m.Message)
		}
	}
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
