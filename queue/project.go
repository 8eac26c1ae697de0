package queue

import (
	"context"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// LimitProject sets how many bytes a project may hold. Zero means no limit.
func (s *Service) LimitProject(ctx context.Context, caller Caller, name string, maxBytes int64) (state.Project, error) {
	k := caller.may(role.Administer).pattern(">").require(maxBytes >= 0, "max_bytes is negative; give 0 for no limit")
	if err := subject.CheckProject(name); err != nil && k.err == nil {
		k.err = problem.Refuse(problem.CodeInvalidRequest, "%v", err)
	}
	caller.Project = name
	return checked(ctx, k, s.routes.limitProject, newChange(caller, state.LimitProject{MaxBytes: maxBytes}), 0)
}

func (s *Service) serveLimitProject(
	ctx context.Context, call change[state.LimitProject], _ time.Duration,
) (state.Project, error) {
	result, err := s.propose(ctx, call.Caller, &call.Command)
	if err != nil {
		return state.Project{}, err
	}
	return *result.Project, nil
}

// Project describes one project. A token that acts in only one may ask about no other.
func (s *Service) Project(ctx context.Context, caller Caller, name string) (state.Project, error) {
	k := caller.may(role.Count).pattern(">")
	if err := subject.CheckProject(name); err != nil && k.err == nil {
		k.err = problem.Refuse(problem.CodeInvalidRequest, "%v", err)
	}
	if k.err == nil && name != caller.Project && !caller.Role.Has(role.Watch) {
		k.err = problem.Refuse(problem.CodeForbidden, "this token may see only its own project, %q", caller.Project)
	}
	caller.Project = name
	return checked(ctx, k, s.routes.project, caller, 0)
}

func readProject(v *state.View, _ Caller) (state.Project, *problem.Refusal) { return v.Project(), nil }

// Projects returns a page of the cluster's projects.
func (s *Service) Projects(ctx context.Context, caller Caller, after string, limit int) (state.Projects, error) {
	query := pageQuery{Caller: caller, After: after, Max: limit}
	return checked(ctx, caller.may(role.Watch).pattern(">").batch("max", limit), s.routes.projects, query, 0)
}

func readProjects(v *state.View, q pageQuery) (state.Projects, *problem.Refusal) {
	return v.Projects(q.After, q.Max), nil
}
