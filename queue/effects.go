package queue

import (
	"github.com/busq/busq/bus"
	"github.com/busq/busq/log"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// An applier joins the state machine to the log. It carries out the effects of
// this node's own commands once their writes can be read, whether or not the
// caller is still there.
type applier struct {
	service *Service
	effects []*state.Effects
}

func (a *applier) Open(stored log.Reader) error {
	a.service.machine.SetFormat(a.service.node.Format())
	return a.service.machine.Open(stored)
}

func (a *applier) Apply(tx *log.Tx, entry raft.Entry, command []byte) (any, error) {
	a.service.machine.SetFormat(entry.Format)
	result, err := a.service.machine.Apply(tx, entry.Time, command, entry.Local)
	if err == nil && entry.Local {
		a.effects = append(a.effects, &result.Effects)
	}
	return result, err
}

func (a *applier) Flush(tx *log.Tx) { a.service.machine.Flush(tx) }

func (a *applier) Committed() {
	a.service.machine.SetFormat(a.service.node.Format())
	if len(a.effects) == 0 {
		return
	}
	s := a.service
	s.waiting.wake(a.effects)
	for _, effects := range a.effects {
		s.alarm.bringForward(effects.Due, effects.RulesChanged)
		s.followers.wake(effects.Project, effects.Recorded)
		for _, id := range effects.Outcomes {
			s.bus.Correlator().Wake(outcomeKey(id))
		}
		for _, announcement := range effects.Announcements {
			s.announce(effects.Project, announcement)
		}
	}
	clear(a.effects)
	a.effects = a.effects[:0]
}

func (s *Service) announce(project string, announcement state.Announcement) {
	if !s.bus.Hears(project, announcement.Subject) {
		return
	}
	ids := announcement.IDs()
	pushed := make([]bus.Pushed, len(ids))
	for i, content := range announcement.Contents {
		pushed[i] = bus.Pushed{ID: ids[i], Payload: content.Payload, Meta: content.Meta, Hops: content.Hops}
	}
	s.bus.Announce(project, announcement.Subject, pushed)
}
