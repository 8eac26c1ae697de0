package state

import (
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/problem"
)

// A command's budget bounds its catching up. A block costs one, and one more for each budgetBytes of payload that has to be read.
const (
	// stepBudget is every command's in format 1, and a redrive's in any.
	stepBudget = 512
	// From format 2, a command that is not a Sweep or a Tick has inlineBudget, and minBudget for each queue once that is spent.
	inlineBudget = 8
	minBudget    = 2
	budgetBytes  = 16 << 10
)

// A step is one command being applied.
type step struct {
	*Machine
	Stamp
	tx              *log.Tx
	now             int64
	wantResult      bool
	budget          int
	project         *project
	touched         []*queue
	touchedEntities []*entity
	journal         journal
	result          Result
}

func (s *step) run(command Command) {
	if command.kind() == kindConfigure {
		command.apply(s)
		return
	}
	if s.budget = stepBudget; !s.replayingFormat1() {
		s.budget = inlineBudget
	}
	s.openProject()
	command.apply(s)
	s.advanceHeads()
	s.writeJournal()
	for _, q := range s.touched {
		q.touched = false
		if q.empty() {
			q.header = header{}
		}
		s.project.timersDue = earlier(s.project.timersDue, q.due)
		if s.wantResult {
			if levels := q.levels(s.rules(q)); q.available(s.rules(q)) > 0 {
				s.result.Effects.Offers = append(s.result.Effects.Offers, Offer{q.subject, q.available(s.rules(q)), levels.Top()})
			}
		}
	}
	s.result.Effects.Project = s.Project
	s.result.Effects.Due = s.project.due(s.Stamp.Settings.HistoryRetention)
}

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
	s.project = p
}

// queue returns a queue for this step to change. An unused one is all zeros.
func (s *step) queue(subject string) *queue {
	name := queueName{s.project.name, subject}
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

// block returns a block that still holds messages, or nil.
func (s *step) block(number uint64) *block {
	name := blockName{s.project.name, number}
	b, cached := s.blocks.get(name)
	if !cached {
		if b = loadBlock(s.tx, name); b == nil {
			return nil
		}
		s.blocks.put(name, b)
	}
	if b.indexedStates == 0 {
		return nil
	}
	return b
}

// body returns a block's payloads.
func (s *step) body(b *block) body {
	contents, cached := s.bodies.get(b.bodyName())
	if !cached {
		contents = loadBody(s.tx, b.bodyName())
		if len(contents) > 1 { // the next call probably wants its neighbours
			s.bodies.put(b.bodyName(), contents)
		}
	}
	return contents
}

// scratchKey starts a key that is good until the next one is started.
func (s *step) scratchKey(table byte) key {
	s.key = tableKeyIn(s.key[:0], s.project.name, table)
	return s.key
}

func (s *step) refuse(code problem.Code, format string, args ...any) {
	s.result.Refusal = problem.Refuse(code, format, args...)
}
