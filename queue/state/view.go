package state

import (
	"iter"

	"github.com/busq/busq/log"
)

// A View reads one project from a snapshot of the state, beside the machine.
//
// Stored records are true as of the last command that touched them. If a read finds that one of a queue's deadlines
// has passed since, it still answers, and names the queue in Behind. The reader can then have that queue swept, and
// read again.
type View struct {
	machine *Machine
	stored  log.Reader
	name    string
	now     int64
	// record, runs, entities and families are loaded on first use.
	runs     *loadedRuns
	record   *project
	entities map[entityName]*entity
	families map[uint64]*family

	// Behind names a queue with deadlines that the answer does not reflect, if the read met one.
	Behind string
	// Unfinished means that the read has done as much work as one view should, and is to go on in another.
	Unfinished bool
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

func (v *View) loadQueue(subject string) *queue {
	return loadQueue(v.stored, queueName{project: v.name, subject: subject})
}

func (v *View) loadBlock(number uint64) *block {
	return loadBlock(v.stored, blockName{project: v.name, number: number})
}

func (v *View) entity(q *queue, name string) *entity {
	fullName := entityName{queueName: q.queueName, name: name}
	if v.entities[fullName] == nil {
		if v.entities == nil {
			v.entities = map[entityName]*entity{}
		}
		v.entities[fullName] = loadEntity(v.stored, fullName)
	}
	return v.entities[fullName]
}

// queue is loadQueue that also notes whether the queue is behind.
func (v *View) queue(subject string) *queue {
	q := v.loadQueue(subject)
	if q.behind(v.now) {
		v.Behind = subject
	}
	return q
}

// Policies returns the project's policies, sorted by pattern.
func (v *View) Policies() []Policy { return v.policies().sorted }

// Deadlines returns when each project next needs a Tick. It leaves out the projects that need none.
func (m *Machine) Deadlines(stored log.Reader) map[string]int64 {
	deadlines := map[string]int64{}
	retention := m.Settings().HistoryRetention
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
	// ReadySince is when that message became ready. For a message stored in format 1, it is the time of its push.
	ReadySince int64 `format:"2"`
	// Availability is nil only in the answer of a leader that runs the last release.
	Availability *Availability `format:"3"`
}

// Summary describes a queue, even one that has never been used.
func (v *View) Summary(subject string) Summary { return v.summarize(v.queue(subject)) }

func (v *View) summarize(q *queue) Summary {
	remaining := v.remaining(q)
	summary := Summary{Project: v.name, Subject: q.subject, Counts: remaining.counts(), Rules: v.rules(q.subject)}
	summary.Rules.DefaultExpiry = summary.Rules.expiry(v.machine.Settings())
	summary.Availability = v.availability(q, summary.Rules, summary.Ready)
	if numbers := v.remainingBlocks(q, nil, Ready, 0, 1); len(numbers) > 0 && summary.Ready > 0 {
		oldest := v.loadBlock(numbers[0])
		summary.OldestReadyAt = oldest.pushedAt
		summary.ReadySince = oldest.pushedAt + oldest.readyAfter
	}
	return summary
}

// queues yields the stored queues under a pattern that sort after a subject.
func (v *View) queues(pattern, after string) iter.Seq[*queue] {
	return func(yield func(*queue) bool) {
		for name, value := range v.matching(tableQueue, pattern, after) {
			q := &queue{queueName: queueName{project: v.name, subject: name}}
			mustDecode(value, &q.header)
			if !yield(q) {
				return
			}
		}
	}
}
