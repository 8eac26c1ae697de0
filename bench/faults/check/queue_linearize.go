package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/anishathalye/porcupine"
)

// maxStates bounds the states that one step of the search may lead to. Porcupine merges states in quadratic time, and
// cannot be stopped meanwhile.
const maxStates = 4000

// ErrNotLinearizable means that no order of the calls explains their answers.
var ErrNotLinearizable = errors.New("the history is not linearizable")

// A search orders one lane's calls.
type search struct {
	// states counts the states that the present step has led to.
	states    int
	truncated bool
}

func (s *search) step(state, input, _ any) (next []any) {
	for _, after := range state.(*pairModel).step(input.(*QueueCall)) {
		s.states++
		if s.states > maxStates {
			s.truncated = true
			break
		}
		next = append(next, after)
	}
	return next
}

func (s *search) model() porcupine.Model {
	model := (&porcupine.NondeterministicModel{
		Init:              func() []any { return []any{new(pairModel)} },
		Step:              s.step,
		Equal:             func(a, b any) bool { return a.(*pairModel).equal(b.(*pairModel)) },
		DescribeOperation: func(input, _ any) string { return fmt.Sprintf("%+v", *input.(*QueueCall)) },
		DescribeState:     describe,
	}).ToModel()
	stepAll := model.StepContext
	model.StepContext = func(ctx context.Context, states, input, output any) (bool, any) {
		s.states = 0
		return stepAll(ctx, states, input, output)
	}
	// Porcupine calls Step, and not StepContext, when it draws a history.
	model.Step = func(states, input, output any) (bool, any) {
		return model.StepContext(context.Background(), states, input, output)
	}
	return model
}

func describe(state any) string {
	var text strings.Builder
	for _, m := range state.(*pairModel).messages {
		if m.state != gone {
			fmt.Fprintf(&text, "%s.%s %s %s; ", m.queue, m.name, m.state, m.holder)
		}
	}
	return text.String()
}

func operations(calls []QueueCall) []porcupine.Operation {
	var all []porcupine.Operation
	for _, c := range calls {
		if c.Result.Unknown && (c.Verb == VerbTake || c.Verb == VerbLock) {
			c.spared = spared(calls, &c)
		}
		all = append(all, porcupine.Operation{ClientId: c.Client, Input: &c, Call: int64(c.Start), Return: int64(c.latest())})
		if c.Repeatable && !c.Result.Unknown {
			// The answer may be that of the node's second attempt, after a first
			// that took effect unseen, within the same call.
			first := c
			first.Result = Result{Unknown: true}
			first.unseen = true
			all = append(all, porcupine.Operation{ClientId: c.Client, Input: &first, Call: int64(c.Start), Return: int64(c.End)})
		}
	}
	return all
}

// linearize checks one lane's calls against a sequential model of its queues.
func linearize(calls []QueueCall) error {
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

// draw writes a web page that shows how far the calls could be put in order.
func draw(calls []QueueCall, page io.Writer) error {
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
