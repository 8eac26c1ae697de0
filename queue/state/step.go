package state

import (
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// A budget bounds the work that a command spends on catching up, which means applying deadlines that have passed and
// finishing purges. A block costs one unit, and one more for each budgetBytes of payload that has to be read.
const (
	// stepBudget is the budget of a Sweep or a Tick that names none.
	stepBudget = 512
	// inlineBudget is the budget of any other command.
	inlineBudget = 8
	// minBudget is what a command may still spend on each queue once its budget is used up.
	minBudget = 2
	// maxOverdraft bounds the sum of those extra amounts.
	maxOverdraft = stepBudget
	budgetBytes  = 16 << 10
)

// A step is one command while it is being applied.
type step struct {
	*Machine
	Stamp
	tx  *log.Tx
	now int64
	// wantResult means that this node proposed the command, and needs its messages, ids and effects.
	wantResult bool
	// followed means that calls on this node wait for some of the project's messages, and need Effects.Changed.
	followed bool
	// shares means that the command may share blocks and events with the others in its entry; see sharing.go.
	shares bool
	// budget is the work that the command may still do. It can fall below zero.
	budget int
	// overdraft is how much has been added to the budget, to give each queue minBudget.
	overdraft int
	project   *project
	// changeSerial is the serial with which the command marks the messages whose phase it changes, once it has changed one.
	changeSerial uint64
	// touched and touchedEntities list the queues and entities that the command has loaded, and may have changed.
	touched         []*queue
	touchedEntities []*entity
	// touchedFamilies lists the families that the command has changed; see settleFamilies.
	touchedFamilies []*family
	// swept has the queues that were behind when the command first came to them.
	swept map[*queue]bool
	// removals lists the messages that the command has removed from queues with retain.
	removals []removal
	journal  journal
	result   Result
}

// execute applies a command, and then does the bookkeeping that all commands share.
func (s *step) execute(command Command) {
	s.beginSharing(command)
	if command.kind() == kindConfigure { // the only command that belongs to no project
		command.apply(s)
		return
	}
	s.budget = inlineBudget
	if s.replayingFormat1() {
		s.budget = stepBudget
	}
	s.followed = s.Follows != nil && s.Follows(s.Project)
	s.openProject()
	serialBefore := s.project.lastSerial
	s.countOldRecords(command)
	command.apply(s)
	s.settleFamilies()
	s.announceRemovals()
	s.advanceHeads()
	s.writeJournal()
	s.noteSerials(serialBefore)
	for _, q := range s.touched {
		s.closeQueue(q)
	}
	s.result.Effects.Project = s.Project
	s.result.Effects.Due = s.project.due(s.Stamp.Settings.HistoryRetention)
}

// openProject finds or creates the command's project, and marks it for the next Flush.
func (s *step) openProject() {
	p := s.projects[s.Project]
	if p == nil {
		p = newProject(s.Project)
		s.projects[s.Project] = p
	}
	if !p.changed {
		p.changed = true
		s.changedProjects = append(s.changedProjects, p)
	}
	if p.firstFormat3Block == 0 && s.format3InForce() {
		p.firstFormat3Block = p.lastBlock + 1
		p.firstFormat3Event = p.history.next
	}
	s.project = p
}

// closeQueue ends the command's use of a queue, and tells the dispatcher what the queue could now hand out.
func (s *step) closeQueue(q *queue) {
	q.touched = false
	if q.empty() {
		q.header = header{}
	}
	s.project.timersDue = earlier(s.project.timersDue, q.due)
	if !s.wantResult {
		return
	}
	rules := s.rules(q)
	if count := q.available(rules); count > 0 {
		levels := q.levels(rules)
		s.result.Effects.Offers = append(s.result.Effects.Offers, Offer{Subject: q.subject, Count: count, Priority: levels.Top()})
	}
}

// queue returns a queue for the command to change. A queue that holds no messages has a header of all zeros.
func (s *step) queue(subject string) *queue {
	name := queueName{project: s.project.name, subject: subject}
	q, cached := s.queues.get(name)
	if !cached {
		q = loadQueue(s.tx, name)
		s.queues.put(name, q)
	}
	if !q.touched {
		q.touched = true
		s.touched = append(s.touched, q)
	}
	if !q.changed {
		q.changed = true
		s.changedQueues = append(s.changedQueues, q)
	}
	return q
}

// block returns the block with a number, or nil if it has no messages left.
func (s *step) block(number uint64) *block {
	name := blockName{project: s.project.name, number: number}
	b, cached := s.blocks.get(name)
	if !cached {
		b = loadBlock(s.tx, name)
		if b == nil {
			return nil
		}
		s.blocks.put(name, b)
	}
	if b.indexedStates == 0 {
		return nil
	}
	return b
}

// body returns the contents of a block's messages.
func (s *step) body(b *block) body {
	contents, cached := s.bodies.get(b.bodyName())
	if !cached {
		if b.unwritten != nil {
			contents = b.unwritten.clone()
		} else {
			contents = loadBody(s.tx, b.bodyName())
		}
		if len(contents) > 1 { // the next call will probably want the block's other messages
			s.bodies.put(b.bodyName(), contents)
		}
	}
	return contents
}

// scratchKey starts a key in a buffer that is reused, so the key is valid only until the next one is started.
func (s *step) scratchKey(table byte) key {
	s.key = tableKeyIn(s.key[:0], s.project.name, table)
	return s.key
}

// append stores a record in one of the project's tables that only grow at their ends.
func (s *step) append(key []byte, record pack.Record) {
	s.key = key
	s.value = pack.Append(s.value[:0], record)
	s.tx.Append(key, tablePrefixBytes(s.Project), s.value)
}

// refuse makes the command fail with an error for its caller.
func (s *step) refuse(code problem.Code, format string, args ...any) {
	s.result.Refusal = problem.Refuse(code, format, args...)
}
