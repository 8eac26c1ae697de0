package queue

import (
	"context"
	"slices"

	"github.com/busq/busq/log/limits"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// SetBinding makes or replaces the binding that fills a queue, and returns it as it is stored.
func (s *Service) SetBinding(ctx context.Context, caller Caller, binding state.Binding) (state.Binding, error) {
	k := caller.may(role.Manage).sendTo(binding.Subject).
		count("the number of patterns in from", len(binding.From), 1, limits.MaxBindingPatterns)
	var distinct []string
	for i := 0; i < len(binding.From) && k.err == nil; i++ {
		if pattern := binding.From[i]; !slices.Contains(distinct, pattern) {
			distinct = append(distinct, pattern)
			k.pattern(pattern)
		}
	}
	binding.From = distinct
	binding.By = caller.Name
	return binding, s.changeBinding(ctx, k, state.SetBinding{Binding: binding})
}

// DeleteBinding removes a queue's binding, if it has one. The copies stay.
func (s *Service) DeleteBinding(ctx context.Context, caller Caller, subject string) error {
	removal := state.SetBinding{Binding: state.Binding{Subject: subject}, Remove: true}
	return s.changeBinding(ctx, caller.may(role.Manage).sendTo(subject), removal)
}

func (s *Service) changeBinding(ctx context.Context, k *check, command state.SetBinding) error {
	command.Send = k.caller.Send
	command.Receive = k.caller.Receive
	_, err := checked(ctx, k, s.routes.setBinding, newChange(*k.caller, command), 0)
	return err
}

// Bindings returns a page of the bindings that the caller could have made.
func (s *Service) Bindings(ctx context.Context, caller Caller, after string, limit int) (state.Bindings, error) {
	q := pageQuery{Caller: caller, After: after, Max: limit}
	return checked(ctx, caller.may(role.Manage).batch("max", limit), s.routes.bindings, q, 0)
}

func readBindings(v *state.View, q pageQuery) (state.Bindings, *problem.Refusal) {
	return v.Bindings(q.After, q.Max, q.Send, q.Receive), nil
}
