package queue

import (
	"context"
	"sync"

	"github.com/busq/busq/log"
	"github.com/busq/busq/queue/dispatch"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A leader joins one term's dispatcher to the log.
type leader struct {
	*Service
	term raft.Leadership
}

func (s *Service) lead(term raft.Leadership) (work func()) {
	d := dispatch.New()
	schedules := newScheduler(s)
	s.dispatcher.Store(d)
	s.scheduler.Store(schedules)
	s.consumers.Store(newConsumerTable())
	return func() {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, stop := context.WithCancel(term.Context())
		defer stop() // This runs even if a failing disk ends the goroutine.
		running.Go(func() { schedules.run(ctx) })
		d.Run(ctx, leader{Service: s, term: term})
	}
}

func (l leader) Now() int64 { return l.node.Now() }

func (l leader) View(read func(dispatch.Snapshot)) {
	l.node.View(func(stored log.Reader) { read(snapshot{Service: l.Service, stored: stored}) })
}

func (l leader) Commit(commands [][]byte) ([]*state.Result, error) {
	applied, err := l.term.Commit(raft.KindQueue, commands)
	results := make([]*state.Result, len(applied))
	for i := range applied {
		results[i] = applied[i].(*state.Result)
	}
	return results, err
}

// Applied carries out the effects of commands, whether or not their callers are still there.
func (l leader) Applied(results []*state.Result) {
	for _, result := range results {
		effects := &result.Effects
		l.feedReaders.wake(effects.Project, effects.Recorded)
		for _, id := range effects.Outcomes {
			l.bus.Correlator().Wake(outcomeKey(id))
		}
		for _, announcement := range effects.Announcements {
			if l.bus.Hears(effects.Project, announcement.Subject) {
				l.announcer.enqueue(effects.Project, announcement)
			}
		}
		if effects.Expired > 0 {
			l.counts.expired.Add(uint64(effects.Expired))
		}
		if effects.Copied+effects.Skipped+effects.Moved > 0 {
			l.counts.copied.Add(uint64(effects.Copied))
			l.counts.skipped.Add(uint64(effects.Skipped))
			l.counts.moved.Add(uint64(effects.Moved))
		}
	}
}

// A snapshot is the state that the dispatcher plans an entry from.
type snapshot struct {
	*Service
	stored log.Reader
}

func (s snapshot) Read(project string, now int64) dispatch.Queues {
	return s.machine.Read(s.stored, project, now)
}

func (s snapshot) Deadlines() map[string]int64      { return s.machine.Deadlines(s.stored) }
func (s snapshot) Stamp(project string) state.Stamp { return s.stamp(Caller{Project: project}) }
