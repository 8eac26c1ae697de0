package queue

import (
	"cmp"
	"context"
	"time"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/queue/timing"
)

// SetSchedule makes or replaces a schedule. No Timezone means UTC.
func (s *Service) SetSchedule(ctx context.Context, caller Caller, name string, when state.Timing, message state.Draft) (state.Schedule, error) {
	when.Timezone = cmp.Or(when.Timezone, "UTC")
	k := caller.may(role.Manage).name(name).sendTo(message.Subject).draft(&message).
		require(message.At == 0, "a schedule's message takes no at, since each run has a time of its own; give a delay").
		require(message.Past == nil && message.Origin == "", onlyImports)
	call := newChange(caller, state.SetSchedule{Name: name, Timing: when, Message: message, Send: caller.Send})
	return checked(ctx, k, s.routes.setSchedule, call, 0)
}

// DeleteSchedule removes a schedule, if there is one.
func (s *Service) DeleteSchedule(ctx context.Context, caller Caller, name string) error {
	call := newChange(caller, state.SetSchedule{Name: name, Remove: true, Send: caller.Send})
	_, err := checked(ctx, caller.may(role.Manage).name(name), s.routes.setSchedule, call, 0)
	return err
}

func (s *Service) serveSetSchedule(ctx context.Context, call change[state.SetSchedule], _ time.Duration) (state.Schedule, error) {
	command, project := &call.Command, call.Caller.Project
	if !command.Remove {
		t, err := timing.Parse(command.Timing.Cron, command.Timing.Timezone, command.Timing.Every)
		if err != nil {
			return state.Schedule{}, problem.Refuse(problem.CodeInvalidRequest, "%v", err)
		}
		after := s.wallTime()
		s.view(project, 0, func(v *state.View) { after = max(after, v.LastRun(command.Name)) })
		command.NextAt = t.Next(after)
	}
	result, err := s.propose(ctx, call.Caller, command)
	if err != nil || command.Remove {
		return state.Schedule{}, err
	}
	s.scheduler.Load().note(project, result.Schedule.NextAt)
	return *result.Schedule, nil
}

type scheduleQuery struct {
	Caller
	Name string `forwardedAs:"ID"`
}

// Schedule returns one schedule. Its times are by the wall clocks.
func (s *Service) Schedule(ctx context.Context, caller Caller, name string) (state.Schedule, error) {
	return checked(ctx, caller.may(role.Manage).name(name), s.routes.schedule, scheduleQuery{Caller: caller, Name: name}, 0)
}

// Schedules returns a page of those that the caller could have made.
func (s *Service) Schedules(ctx context.Context, caller Caller, after string, limit int) (state.Schedules, error) {
	return checked(ctx, caller.may(role.Manage).batch("max", limit), s.routes.schedules, pageQuery{Caller: caller, After: after, Max: limit}, 0)
}

func readSchedule(v *state.View, q scheduleQuery) (state.Schedule, *problem.Refusal) {
	return v.Schedule(q.Name, q.Send)
}

func readSchedules(v *state.View, q pageQuery) (state.Schedules, *problem.Refusal) {
	return v.Schedules(q.After, q.Max, q.Send), nil
}
