package queue

import (
	"cmp"
	"context"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/queue/timing"
)

// A ScheduleSpec is what a caller sets of a schedule. An empty Timezone means UTC.
type ScheduleSpec struct {
	state.Timing
	Message state.Draft
	Paused  bool
}

// SetSchedule makes or replaces a schedule.
func (s *Service) SetSchedule(ctx context.Context, caller Caller, name string, spec ScheduleSpec) (state.Schedule, error) {
	spec.Timezone = cmp.Or(spec.Timezone, "UTC")
	message := &spec.Message
	k := caller.may(role.Manage).name(name).sendTo(message.Subject).draft(message).
		require(message.At == 0, "a schedule's message takes no at, since each run has a time of its own; give a delay").
		require(message.Kinship == nil, "a schedule's message takes no children or parent; let its handler push the tree").
		require(message.Past == nil && message.Origin == "", onlyImports)
	command := state.SetSchedule{Name: name, Timing: spec.Timing, Message: *message, Paused: spec.Paused, Send: caller.Send}
	return checked(ctx, k, s.routes.setSchedule, newChange(caller, command), 0)
}

// DeleteSchedule removes a schedule, if there is one.
func (s *Service) DeleteSchedule(ctx context.Context, caller Caller, name string) error {
	call := newChange(caller, state.SetSchedule{Name: name, Remove: true, Send: caller.Send})
	_, err := checked(ctx, caller.may(role.Manage).name(name), s.routes.setSchedule, call, 0)
	return err
}

func (s *Service) serveSetSchedule(ctx context.Context, call change[state.SetSchedule], _ time.Duration) (state.Schedule, error) {
	command := &call.Command
	project := call.Caller.Project
	if command.Remove {
		_, err := s.propose(ctx, call.Caller, command)
		return state.Schedule{}, err
	}
	skew := s.node.Skew()
	if err := s.prepareSchedule(project, command); err != nil {
		return state.Schedule{}, err
	}
	result, err := s.propose(ctx, call.Caller, command)
	if err != nil {
		return state.Schedule{}, err
	}
	s.scheduler.Load().noteDue(project, result.Schedule.AttemptAt())
	if s.node.Skew() > skew && s.hasFormat3() {
		s.scheduler.Load().noteStepBack(project) // the clocks were set back while the command waited
	}
	return *result.Schedule, nil
}

// prepareSchedule checks a command against what only the leader knows, and fills in its times.
func (s *Service) prepareSchedule(project string, command *state.SetSchedule) error {
	var old state.Schedule
	var growth int64
	s.view(project, 0, func(v *state.View) { old, growth = v.Replacing(command) })
	parse := timing.Parse
	if old.Timing == command.Timing && old.Cron != "" {
		parse = timing.ParseStored // a schedule from an earlier release may keep its line while it is paused or edited
	}
	t, err := parse(command.Timing.Cron, command.Timing.Timezone, command.Timing.Every)
	if err != nil {
		return problem.Refuse(problem.CodeInvalidRequest, "%v", err)
	}
	if growth > 0 && s.node.DiskFull() {
		return errDiskFull
	}
	command.NextAt = t.Resume(s.wallTime(), old.LastAt)
	if command.NextAt < old.NextAt && s.hasFormat3() {
		command.StaleNextAt = old.NextAt
	}
	return nil
}

type scheduleQuery struct {
	Caller
	Name string `forwardedAs:"ID"`
}

// Schedule returns one schedule. Its times are by the wall clocks.
func (s *Service) Schedule(ctx context.Context, caller Caller, name string) (state.Schedule, error) {
	return checked(ctx, caller.may(role.Manage).name(name), s.routes.schedule, scheduleQuery{Caller: caller, Name: name}, 0)
}

// A SchedulesQuery asks for a page of the schedules that the caller could have made.
type SchedulesQuery struct {
	Caller
	Search state.ScheduleSearch
	// After is the Next of the page before, or empty.
	After string
	Max   int
}

// Schedules returns a page of schedules.
func (s *Service) Schedules(ctx context.Context, q SchedulesQuery) (state.Schedules, error) {
	k := q.may(role.Manage).batch("max", q.Max).count("the length of search", len(q.Search.Text), 0, subject.MaxLength)
	if q.Search.Subject != "" {
		k.name(q.Search.Subject)
	}
	return checked(ctx, k, s.routes.schedules, q, 0)
}

func readSchedule(v *state.View, q scheduleQuery) (state.Schedule, *problem.Refusal) {
	return v.Schedule(q.Name, q.Send)
}

func readSchedules(v *state.View, q SchedulesQuery) (state.Schedules, *problem.Refusal) {
	if q.Search != (state.ScheduleSearch{}) {
		return v.SearchSchedules(q.Search, q.After, q.Max, q.Send), nil
	}
	return v.Schedules(q.After, q.Max, q.Send), nil
}
