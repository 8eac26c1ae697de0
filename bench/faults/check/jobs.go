package check

import (
	"cmp"
	"math"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/busq/busq/api/wire"
)

// Jobs is the history of one queue with entities, priorities, keep, replace and max_locked. No lease ends in it, and a
// receipt is used once.
type Jobs struct {
	MaxLocked int // A MaxLocked of 0 is no limit.
	Calls     []JobCall
}

// A Job is a message to push.
type Job struct {
	Name, Entity string
	Priority     int
	IfWaiting    wire.IfWaiting
}

// A JobCall is a push, lock, delete, release, redrive or peek that was not refused.
type JobCall struct {
	Call
	Verb Verb

	Jobs []Job  // Jobs are the messages of a push.
	Max  int    // Max is the most messages that a lock asked for.
	Name string // Name is the message that a delete or a release settled.
	Dead bool   // Dead means that a release made the message dead.

	Pushed   wire.PushedBatch
	Messages []Message
}

// Judge looks for an order of the calls that a model of one server could have produced.
func (h *Jobs) Judge([]ClockStep) error {
	var operations []porcupine.Operation
	for _, c := range h.Calls {
		end := int64(c.End)
		if c.Outcome == Unknown {
			end = math.MaxInt64 // The call can then be ordered last, where it affects no other call.
		}
		operations = append(operations, porcupine.Operation{Input: c, Call: int64(c.Start), Return: end})
	}
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{jobQueue{}} },
		Step: func(state, input, _ any) (next []any) {
			for _, q := range state.(jobQueue).step(input.(JobCall), cmp.Or(h.MaxLocked, math.MaxInt)) {
				next = append(next, q)
			}
			return next
		},
		Equal: func(a, b any) bool { return a.(jobQueue).equal(b.(jobQueue)) },
	}
	switch porcupine.CheckOperationsTimeout(model.ToModel(), operations, searchLimit) {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		return broken("no order of the calls keeps to entities, priorities, if_waiting and max_locked")
	default:
		return ErrUndecided
	}
}

// A jobQueue is the model's state. It is never changed once it has been returned.
type jobQueue struct {
	jobs   []storedJob // jobs are in the order of their pushes.
	stored int         // stored counts every job that was ever stored.
	lastID string
}

type storedJob struct {
	Job
	id    string // id is empty if the job's push was not answered.
	state string
	// place is the job's turn among the ready jobs of its priority.
	place int
	// replaced marks a locked job that a later push replaced. A release removes such a job.
	replaced bool
}

func (q jobQueue) equal(other jobQueue) bool {
	return q.stored == other.stored && q.lastID == other.lastID && slices.Equal(q.jobs, other.jobs)
}

// step returns every state in which the call, with its answer, can leave the queue.
func (q jobQueue) step(c JobCall, maxLocked int) []jobQueue {
	q.jobs = slices.Clone(q.jobs)
	possible := true
	switch c.Verb {
	case VerbLock:
		return q.lock(c, maxLocked)
	case VerbPush:
		possible = q.push(c)
	case VerbDelete, VerbRelease:
		possible = q.settle(c)
	case VerbPeek:
		possible = len(c.Messages) == len(q.jobs) && shows(c.Messages, q.jobs, true)
	case VerbRedrive:
		for i, job := range q.jobs {
			if job.state == Dead {
				q.jobs[i].state = Ready
			}
		}
	}
	if !possible {
		return nil
	}
	return []jobQueue{q}
}

func (q *jobQueue) find(entity, state string) int {
	return slices.IndexFunc(q.jobs, func(job storedJob) bool { return job.Entity == entity && job.state == state })
}

func (q *jobQueue) push(c JobCall) bool {
	answered := c.Outcome == Answered
	if answered && len(c.Pushed.IDs) != len(c.Jobs) {
		return false
	}
	var kept []int
	var replaced int64
	for i, job := range c.Jobs {
		next := storedJob{Job: job, state: Ready, place: q.stored}
		waiting := q.find(job.Entity, Ready)
		if answered {
			next.id = c.Pushed.IDs[i]
		}
		if job.IfWaiting == wire.IfWaitingKeep && waiting >= 0 {
			if oldest := q.jobs[waiting].id; answered && oldest != "" && oldest != next.id {
				return false
			}
			kept = append(kept, i)
			continue
		}
		if job.IfWaiting == wire.IfWaitingReplace {
			if waiting >= 0 {
				next.place = q.jobs[waiting].place
			}
			replaced += q.replace(job.Entity)
		}
		if answered && next.id <= q.lastID {
			return false
		}
		q.jobs = append(q.jobs, next)
		q.stored = q.stored + 1
		q.lastID = max(q.lastID, next.id)
	}
	return !answered || slices.Equal(kept, c.Pushed.Kept) && replaced == c.Pushed.Replaced
}

func (q *jobQueue) replace(entity string) (removed int64) {
	if locked := q.find(entity, Locked); locked >= 0 {
		q.jobs[locked].replaced = true
	}
	before := len(q.jobs)
	q.jobs = slices.DeleteFunc(q.jobs, func(job storedJob) bool { return job.Entity == entity && job.state != Locked })
	return int64(before - len(q.jobs))
}

func (q *jobQueue) settle(c JobCall) bool {
	switch i := slices.IndexFunc(q.jobs, func(job storedJob) bool { return job.Name == c.Name }); {
	case i < 0 || q.jobs[i].state != Locked:
		return false
	case c.Verb == VerbDelete || q.jobs[i].replaced:
		q.jobs = slices.Delete(q.jobs, i, i+1)
	case c.Dead:
		q.jobs[i].state = Dead
	default:
		q.jobs[i].state = Ready
	}
	return true
}

// lock allows a call to get fewer jobs than are available, as it does when a node is short of memory, but at least one.
func (q jobQueue) lock(c JobCall, maxLocked int) (next []jobQueue) {
	line := q.line(maxLocked)
	line = line[:min(len(line), c.Max)]
	for count := range len(line) + 1 {
		given := line[:count]
		if c.Outcome == Answered &&
			(count != len(c.Messages) || count == 0 && len(line) > 0 || !shows(c.Messages, given, false)) {
			continue
		}
		after := q
		after.jobs = slices.Clone(q.jobs)
		for _, job := range given {
			after.jobs[slices.Index(q.jobs, job)].state = Locked
		}
		next = append(next, after)
	}
	return next
}

// line lists the jobs that may be locked now, in their turn.
func (q jobQueue) line(maxLocked int) (line []storedJob) {
	room := maxLocked
	for i, job := range q.jobs {
		if job.state == Locked {
			room--
		}
		if job.state == Ready && (job.Entity == "" || q.find(job.Entity, Ready) == i && q.find(job.Entity, Locked) < 0) {
			line = append(line, job)
		}
	}
	slices.SortFunc(line, func(a, b storedJob) int { return cmp.Or(b.Priority-a.Priority, a.place-b.place) })
	return line[:min(len(line), room)]
}

// shows reports whether each of the jobs is among the messages.
func shows(messages []Message, jobs []storedJob, withState bool) bool {
	return !slices.ContainsFunc(jobs, func(job storedJob) bool {
		return !slices.ContainsFunc(messages, func(m Message) bool {
			return m.Name == job.Name && m.Entity == job.Entity && m.Priority == job.Priority &&
				(job.id == "" || m.ID == job.id) && (!withState || m.State == job.state)
		})
	})
}
