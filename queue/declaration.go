package queue

import (
	"context"
	"math"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// maxDeclaredBytes bounds a declaration's attributes, and its tags.
const maxDeclaredBytes = 64 << 10

// IsChanged reports whether a call was refused for naming an old version of a declaration.
func IsChanged(err error) bool { return hasCode(err, state.CodeChanged) }

// usable checks a queue that the caller may send to or receive from.
func (k *check) usable(name string) *check {
	if k.err == nil && (subject.Check(name) != nil || !k.caller.Send.Allows(name)) {
		return k.queue(name)
	}
	return k
}

// Declared returns a queue's declaration, or not_found. Unless it must be fresh, it may be this node's copy, which
// can be stale and has no Tasks.
func (s *Service) Declared(ctx context.Context, caller Caller, name string, fresh bool) (declaration state.Declaration, err error) {
	k := caller.may(role.LookUp).usable(name)
	if k.err == nil && !fresh {
		if s.view(caller.Project, 0, func(v *state.View) { declaration = v.Declaration(name) }); declaration.Version != 0 {
			return declaration, nil
		}
	}
	return checked(ctx, k, s.routes.declared, queueQuery{Caller: caller, Subject: name}, 0)
}

func readDeclared(v *state.View, q queueQuery) (state.Declaration, *problem.Refusal) {
	declaration := v.Declaration(q.Subject)
	if declaration.Version == 0 {
		return declaration, declaration.Check(1)
	}
	declaration.Tasks = v.Tasks(q.Subject)
	return declaration, nil
}

// checkDeclared comes before a lock waits. Its refusal rests on a barrier, since this node may no longer lead.
func (s *Service) checkDeclared(ctx context.Context, call *HandOutCall) error {
	check := func() (refusal *problem.Refusal) {
		s.view(call.Project, 0, func(v *state.View) { refusal = new(v.Declaration(call.Pattern)).Check(call.Declared) })
		return refusal
	}
	if check() == nil {
		return nil
	}
	if _, err := s.node.Barrier(ctx); err != nil {
		return err
	}
	return refused(check())
}

// Declare makes or replaces a declaration. Its Version must be the present one, or zero for a queue that has none.
func (s *Service) Declare(ctx context.Context, caller Caller, declaration state.Declaration) (state.Declaration, error) {
	k := caller.may(role.Manage).usable(declaration.Subject).
		count("the size of the attributes", len(declaration.Attributes), 0, maxDeclaredBytes).
		count("the size of the tags", len(declaration.Tags), 0, maxDeclaredBytes)
	if declaration.Tasks = nil; declaration.DeadLetterQueue != "" {
		k.name(declaration.DeadLetterQueue).count("the most receives", declaration.MaxReceives, 1, math.MaxInt32)
	}
	command := state.Declare{Declaration: declaration, Send: caller.Send, Receive: caller.Receive}
	return checked(ctx, k, s.routes.declare, newChange(caller, command), 0)
}

// Undeclare ends a queue's declaration, and purges it.
func (s *Service) Undeclare(ctx context.Context, caller Caller, name string) error {
	command := state.Declare{Declaration: state.Declaration{Subject: name}, Remove: true}
	_, err := checked(ctx, caller.may(role.Manage).queue(name), s.routes.declare, newChange(caller, command), 0)
	return err
}

func (s *Service) serveDeclare(ctx context.Context, call change[state.Declare], _ time.Duration) (state.Declaration, error) {
	result, err := s.propose(ctx, call.Caller, &call.Command)
	if err != nil || call.Command.Remove {
		return state.Declaration{}, err
	}
	return *result.Declaration, nil
}

// A declarationsQuery is a state.DeclarationQuery with its caller.
type declarationsQuery struct {
	Caller
	Prefix          string `forwardedAs:"Subject"`
	DeadLetterQueue string `forwardedAs:"ID"`
	After           string
	Max             int
}

// Declarations returns a page of the declared queues that the caller may send to or receive from.
func (s *Service) Declarations(ctx context.Context, caller Caller, wanted state.DeclarationQuery) (state.Declarations, error) {
	q := declarationsQuery{
		Caller: caller, Prefix: wanted.Prefix, DeadLetterQueue: wanted.DeadLetterQueue, After: wanted.After, Max: wanted.Max,
	}
	return checked(ctx, caller.may(role.LookUp).batch("max", wanted.Max), s.routes.declarations, q, 0)
}

func readDeclarations(v *state.View, q declarationsQuery) (state.Declarations, *problem.Refusal) {
	wanted := state.DeclarationQuery{Prefix: q.Prefix, DeadLetterQueue: q.DeadLetterQueue, After: q.After, Max: q.Max}
	return v.Declarations(wanted, q.Send, q.Receive), nil
}

// Count counts the messages of a queue that the caller may send to or receive from.
func (s *Service) Count(ctx context.Context, caller Caller, name string) (state.Counts, error) {
	summary, err := checked(ctx, caller.may(role.LookUp).usable(name), s.routes.summary, queueQuery{Caller: caller, Subject: name}, 0)
	return summary.Counts, err
}

// IsReceipt reports whether some text is a receipt of this project, whether or not it still holds.
func (s *Service) IsReceipt(project, text string) bool {
	return state.NewSeal(project, s.epoch()).Receipts([]string{text})[0] != state.Receipt{}
}
