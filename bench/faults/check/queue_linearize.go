package history

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// These bound the search of one lane, which usually takes milliseconds. The library merges states in quadratic time,
// and cannot be stopped meanwhile.
const (
	searchLimit = 20 * time.Second
	maxStates   = 4000
)

var (
	// ErrNotLinearizable means that no order of the calls explains their answers.
	ErrNotLinearizable = errors.New("the history is not linearizable")
	// ErrUndecided means that the search gave up, which proves nothing either way.
	ErrUndecided = errors.New("the search for a linearization gave up")
)

// A search orders one lane's calls.
type search struct {
	// states counts those that the present step has led to.
	states    int
	truncated bool
}

func (s *search) step(state, input, _ any) (next []any) {
	for _, l := range state.(*lane).step(input.(*Call)) {
		if s.states++; s.states > maxStates {
			s.truncated = true
			break
		}
		next = append(next, l)
	}
	return next
}

func (s *search) model() porcupine.Model {
	model := (&porcupine.NondeterministicModel{
		Init:              func() []any { return []any{new(lane)} },
		Step:              s.step,
		Equal:             func(a, b any) bool { return a.(*lane).equal(b.(*lane)) },
		DescribeOperation: func(input, _ any) string { return fmt.Sprintf("%+v", *input.(*Call)) },
		DescribeState:     describe,
	}).ToModel()
	stepAll := model.StepContext
	model.StepContext = func(ctx context.Context, states, input, output any) (bool, any) {
		s.states = 0
		return stepAll(ctx, states, input, output)
	}
	// Drawing replays the steps through this one.
	model.Step = func(states, input, output any) (bool, any) {
		return model.StepContext(context.Background(), states, input, output)
	}
	return model
}

func describe(state any) string {
	var text strings.Builder
	for _, m := range state.(*lane).messages {
		if m.state != gone {
			fmt.Fprintf(&text, "%s.%s %s %s; ", m.queue, m.name, m.state, m.holder)
		}
	}
	return text.String()
}

func operations(calls []Call) []porcupine.Operation {
	var all []porcupine.Operation
	for _, c := range calls {
		if c.Result.Unknown && (c.Verb == Take || c.Verb == Lock) {
			c.spared = spared(calls, &c)
		}
		all = append(all, porcupine.Operation{ClientId: c.Client, Input: &c, Call: int64(c.Start), Return: int64(c.latest())})
		if c.Repeatable && !c.Result.Unknown {
			// The answer may be that of the node's second attempt, after a first
			// that took effect unseen, within the same call.
			first := c
			first.Result, first.unseen = Result{Unknown: true}, true
			all = append(all, porcupine.Operation{ClientId: c.Client, Input: &first, Call: int64(c.Start), Return: int64(c.End)})
		}
	}
	return all
}

// Linearize checks one lane's calls against a sequential model of its queues.
func Linearize(calls []Call) error {
	var s search
	switch result := porcupine.CheckOperationsTimeout(s.model(), operations(calls), searchLimit); {
	case result == porcupine.Ok:
		return nil
	case result == porcupine.Illegal && !s.truncated:
		return ErrNotLinearizable
	default:
		return ErrUndecided
	}
}

// Draw writes a web page that shows how far the calls could be put in order.
func Draw(calls []Call, page io.Writer) error {
	all := operations(calls)
	var end int64
	for _, c := range calls {
		end = max(end, int64(c.End))
	}
	for i := range all {
		all[i].Return = min(all[i].Return, end+1)
	}
	model := new(search).model()
	_, progress := porcupine.CheckOperationsVerbose(model, all, searchLimit)
	return porcupine.Visualize(model, progress, page)
}
