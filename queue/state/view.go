package state

import (
	"iter"

	"github.com/busq/busq/log"
)

// A View reads one project from a snapshot of the state, beside the machine.
//
// Stored records are true as of the last command that touched them. Where a
// read finds that time has moved on since, it notes the queue as Behind, and
// the reader sweeps that queue and reads again.
type View struct {
	machine *Machine
	stored  log.Reader
	name    string
	now     int64
	record  *project // loaded on first use

	// Behind is the queue to sweep before the answers can be trusted, if any.
	Behind string
	// Memory, if set, is reserved before a large answer is read. Bytes is the size of what was then read.
	Memory Memory
	Bytes  int
}

// Memory grants between least and most bytes for an answer. It may grant zero, which leaves the answer empty.
type Memory interface{ Reserve(least, most int) int }

func (v *View) reserve(least, most int) int {
	if v.Memory == nil {
		return most
	}
	return v.Memory.Reserve(least, most)
}

// Read returns a view of a project at cluster time now, for one goroutine.
func (m *Machine) Read(stored log.Reader, project string, now int64) *View {
	return &View{machine: m, stored: stored, name: project, now: now}
}

func (v *View) project() *project {
	if v.record == nil {
		v.record = loadProject(v.stored, v.name)
	}
	return v.record
}

func (v *View) policies() *policySet { return v.machine.policiesOf(v.stored, v.project()) }

func (v *View) rules(subject string) Rules {
	return v.policies().rules(subject, v.machine.replayingFormat1())
}

func (v *View) queue(subject string) *queue {
	q := loadQueue(v.stored, queueName{v.name, subject})
	if q.behind(v.now) {
		v.Behind = subject
	}
	return q
}

// Policies returns the project's policies, sorted by pattern.
func (v *View) Policies() []Policy { return v.policies().sorted }

// Deadlines returns when each project next needs a Tick, for those that do.
func (m *Machine) Deadlines(stored log.Reader) map[string]int64 {
	deadlines, retention := map[string]int64{}, m.Settings().HistoryRetention
	for p := range eachProject(stored) {
		if due := p.due(retention); due != 0 {
			deadlines[p.name] = due
		}
	}
	return deadlines
}

// A Summary describes one queue.
type Summary struct {
	Project, Subject string
	Counts
	// OldestReadyAt is when the oldest ready message was pushed, or zero.
	OldestReadyAt int64
	// Rules has its DefaultExpiry filled in from the settings.
	Rules Rules
	// ReadySince is when that message became ready. Format 1 knows only its push.
	ReadySince int64 `format:"2"`
}

// Summary describes a queue, used or not.
func (v *View) Summary(subject string) Summary { return v.summarize(v.queue(subject)) }

func (v *View) summarize(q *queue) Summary {
	summary := Summary{Project: v.name, Subject: q.subject, Counts: q.counts(), Rules: v.rules(q.subject)}
	summary.Rules.DefaultExpiry = summary.Rules.expiry(v.machine.Settings())
	if numbers := blocksOf(v.stored, q, nil, Ready, 0, 1); len(numbers) > 0 {
		oldest := loadBlock(v.stored, blockName{v.name, numbers[0]})
		summary.OldestReadyAt, summary.ReadySince = oldest.pushedAt, oldest.pushedAt+oldest.readyAfter
	}
	return summary
}

// A Listing is one page of the queues that hold something.
type Listing struct {
	Queues []Summary
	// Totals sums every queue under the pattern, on this page or not.
	Totals Counts
	// Next is the following page's after, or empty.
	Next string
}

// List returns up to limit queues under a pattern that sort after a subject.
// Deadlines that have only just passed may be missing from its counts.
func (v *View) List(pattern, after string, limit int) Listing {
	listing := v.ListPage(pattern, AnyState, after, limit)
	listing.Totals = v.Totals(pattern, AnyState)
	return listing
}

// ListPage is List for the queues that hold a message in some states. It leaves out the totals, whose cost grows
// with the queues on all pages.
func (v *View) ListPage(pattern string, states State, after string, limit int) (listing Listing) {
	for q := range v.queuesIn(pattern, states, after) {
		if len(listing.Queues) == limit {
			listing.Next = listing.Queues[limit-1].Subject
			break
		}
		listing.Queues = append(listing.Queues, v.summarize(q))
	}
	return listing
}

// Totals sums the queues under a pattern that hold a message in some states.
func (v *View) Totals(pattern string, states State) Counts {
	if pattern == ">" && states == AnyState {
		return v.project().totals.counts()
	}
	var totals counters
	for q := range v.queuesIn(pattern, states, "") {
		totals.include(&q.counters)
	}
	return totals.counts()
}

// queuesIn is queues for those that hold a message in some states. It stops once it has seen all that the project has.
func (v *View) queuesIn(pattern string, states State, after string) iter.Seq[*queue] {
	return func(yield func(*queue) bool) {
		left := v.project().totals.in(states)
		for q := range v.queues(pattern, after) {
			if left == 0 || q.in(states) > 0 && !yield(q) {
				return
			}
			left -= q.in(states)
		}
	}
}

// queues yields the stored queues under a pattern that sort after a subject.
func (v *View) queues(pattern, after string) iter.Seq[*queue] {
	return func(yield func(*queue) bool) {
		for name, value := range v.matching(tableQueue, pattern, after) {
			q := &queue{queueName: queueName{v.name, name}}
			mustDecode(value, &q.header)
			if !yield(q) {
				return
			}
		}
	}
}
