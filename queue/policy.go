package queue

import (
	"context"
	"time"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// SetPolicy replaces the project's policy for a pattern.
func (s *Service) SetPolicy(ctx context.Context, caller Caller, policy state.Policy) error {
	return s.changePolicy(ctx, caller, state.SetPolicy{Policy: policy})
}

// DeletePolicy removes the project's policy for a pattern, if it has one.
func (s *Service) DeletePolicy(ctx context.Context, caller Caller, pattern string) error {
	return s.changePolicy(ctx, caller, state.SetPolicy{Policy: state.Policy{Pattern: pattern}, Remove: true})
}

func (s *Service) changePolicy(ctx context.Context, caller Caller, command state.SetPolicy) error {
	k := caller.may(role.Administer).pattern(command.Policy.Pattern)
	_, err := checked(ctx, k, s.routes.setPolicy, newChange(caller, command), 0)
	return err
}

// Policies returns the project's policies, sorted by pattern.
func (s *Service) Policies(ctx context.Context, caller Caller) ([]state.Policy, error) {
	return checked(ctx, caller.may(role.Manage), s.routes.policies, caller, 0)
}

func readPolicies(v *state.View, _ Caller) ([]state.Policy, *problem.Refusal) {
	return v.Policies(), nil
}

// Configure changes some of the cluster's settings, and returns them all. The API that calls it checks the token.
func (s *Service) Configure(ctx context.Context, settings state.Configure) (state.Settings, error) {
	return s.routes.configure(ctx, newChange(Caller{}, settings), 0)
}

func (s *Service) serveConfigure(ctx context.Context, call change[state.Configure], _ time.Duration) (state.Settings, error) {
	result, err := s.propose(ctx, call.Caller, &call.Command)
	if err != nil {
		return state.Settings{}, err
	}
	return result.Settings, nil
}

// Settings returns the cluster's settings. The API that calls it checks the token.
func (s *Service) Settings(ctx context.Context) (state.Settings, error) {
	return s.routes.settings(ctx, Caller{}, 0)
}

func (s *Service) readSettings(*state.View, Caller) (state.Settings, *problem.Refusal) {
	return s.machine.Settings(), nil
}
