package queue

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
)

// A Caller is the token behind a call. The node that takes the call checks its role, the subjects that it names and
// the API's limits, so that an API only translates. The state machine checks where an id or a receipt names the target.
type Caller struct {
	Project string
	// TokenID scopes idempotency keys, and Name appears in history.
	TokenID, Name string
	Send, Receive subject.Limit
	// Role is empty for the program that embeds the service, whose calls are taken as they come.
	Role wire.Role `format:"-"`
}

// The roles that may do each kind of thing.
var (
	mayWork       = []wire.Role{wire.RoleDevice, wire.RoleService, wire.RoleAdmin}
	mayCount      = []wire.Role{wire.RoleService, wire.RoleMonitor, wire.RoleAdmin}
	mayInspect    = []wire.Role{wire.RoleService, wire.RoleAdmin}
	mayWatch      = []wire.Role{wire.RoleMonitor, wire.RoleAdmin}
	mayAdminister = []wire.Role{wire.RoleAdmin}
)

// MaySend says why a name is not a subject that the caller may send to, or is nil.
func (c *Caller) MaySend(name string) error {
	return confine(name, subject.Check(name), c.Send, "send to")
}

// MayReceive says why the caller may not receive from a pattern, or is nil.
func (c *Caller) MayReceive(pattern string) error {
	return confine(pattern, subject.CheckPattern(pattern), c.Receive, "receive from")
}

func confine(name string, malformed error, limit subject.Limit, verb string) error {
	switch {
	case malformed != nil:
		return problem.Refuse(problem.CodeInvalidSubject, "%v", malformed)
	case limit.Allows(name):
		return nil
	case len(limit) == 0:
		return problem.Refuse(problem.CodeForbidden, "this token may not %s %q, or any subject", verb, name)
	default:
		return problem.Refuse(problem.CodeForbidden, "this token may not %s %q; it is confined to %s", verb, name, strings.Join(limit, ", "))
	}
}

// A check keeps the first fault that it finds in a call.
type check struct {
	caller *Caller
	err    error
}

func (c *Caller) as(roles []wire.Role) *check {
	if c.Role != "" && !slices.Contains(roles, c.Role) {
		return &check{c, problem.Refuse(problem.CodeForbidden, "this token's role is %s, and the call needs one of %v", c.Role, roles)}
	}
	return &check{caller: c}
}

func (k *check) open() bool { return k.err == nil && k.caller.Role != "" }

func (k *check) pattern(pattern string) *check {
	if k.open() {
		k.err = k.caller.MayReceive(pattern)
	}
	return k
}

// queue checks a subject that is to be looked at or changed.
func (k *check) queue(name string) *check {
	if k.open() {
		k.err = confine(name, subject.Check(name), k.caller.Receive, "receive from")
	}
	return k
}

func (k *check) count(what string, count, least, most int) *check {
	if k.open() && (count < least || count > most) {
		k.err = problem.Refuse(problem.CodeInvalidRequest, "%s is %d; it must be %d to %d", what, count, least, most)
	}
	return k
}

func (k *check) batch(what string, count int) *check { return k.count(what, count, 1, wire.MaxBatch) }

func (k *check) duration(what string, d, least, most time.Duration) *check {
	if k.open() && (d < least || d > most) {
		k.err = problem.Refuse(problem.CodeInvalidRequest, "%s is %s; it must be %s to %s", what, d, wire.Duration(least), wire.Duration(most))
	}
	return k
}

func (k *check) wait(wait time.Duration) *check { return k.duration("wait", wait, 0, wire.MaxWait) }

func (k *check) lease(lease time.Duration) *check {
	return k.duration("lease", lease, wire.MinLease, wire.MaxLease)
}

func (k *check) key(key string) *check {
	return k.count("the length of the idempotency key", len(key), 0, wire.MaxIdempotencyKeyBytes)
}

func (k *check) require(holds bool, otherwise string) *check {
	if !holds && k.open() {
		k.err = problem.Refuse(problem.CodeInvalidRequest, "%s", otherwise)
	}
	return k
}

func (k *check) sendTo(name string) *check {
	if k.open() {
		k.err = k.caller.MaySend(name)
	}
	return k
}

// name checks what is spelled like a subject, and is not one.
func (k *check) name(name string) *check {
	if k.open() {
		k.err = confine(name, subject.Check(name), nil, "")
	}
	return k
}

func (k *check) payload(payload []byte, limit int) *check {
	if k.open() && len(payload) > limit {
		k.err = problem.Refuse(problem.CodeTooLarge, "a payload is at most %d bytes; store large data elsewhere and send a reference", limit)
	}
	return k
}

func (k *check) entity(entity string) *check {
	return k.count("the length of entity", len(entity), 0, wire.MaxEntityBytes).
		require(utf8.ValidString(entity), "entity is not UTF-8; check its percent-encoding")
}

func (k *check) draft(draft *state.Draft, payloadBytes int) *check {
	return k.payload(draft.Payload, payloadBytes).duration("delay", draft.Delay, 0, time.Duration(wire.MaxDuration)).
		entity(draft.Entity).count("priority", int(draft.Priority), 0, wire.MaxPriority).
		require(draft.IfWaiting == state.Add || draft.Entity != "", "if_waiting=keep and if_waiting=replace need an entity; give one, or use add").
		require(draft.At == 0 || draft.Delay == 0, "at and delay both say when the message is ready; give one")
}

const onlyImports = "dead, reason, origin and expires_at are only for an import; leave them out, or add import=true"

func (call *PushCall) check(payloadBytes int) *check {
	roles := mayWork
	if call.Route == PushImport {
		roles = mayInspect
	}
	k := call.as(roles).batch("the number of messages", len(call.Messages)).key(call.Key)
	k.count("the number of receipts", len(call.Delete), 0, wire.MaxBatch)
	for i := 0; i < len(call.Messages) && k.open(); i++ {
		draft := &call.Messages[i]
		if i == 0 || draft.Subject != call.Messages[i-1].Subject {
			k.sendTo(draft.Subject)
		}
		k.draft(draft, payloadBytes).require(call.Route == PushImport || draft.Past == nil && draft.Origin == "", onlyImports).
			require(call.Route != pushRequest || draft.IfWaiting != state.Keep, "a queued request cannot be kept, since it would get another's answer; give if_waiting=add or replace")
		k.require(call.Declared == 0 || draft.Subject == call.Messages[0].Subject && len(call.Delete) == 0, "a push under a declaration is to one queue, and deletes nothing")
		if draft.Origin != "" {
			k.name(draft.Origin)
		}
		if k.err != nil && len(call.Messages) > 1 {
			k.err = within(fmt.Sprintf("messages[%d]", i), k.err)
		}
	}
	return k
}

// within says where in a call a fault is.
func within(place string, fault error) error {
	cause, _ := errors.AsType[*problem.Problem](fault)
	return problem.Refuse(cause.Code, "%s: %s", place, cause.Detail)
}

func (call *HandOutCall) check(wait time.Duration) *check {
	k := call.as(mayWork).pattern(call.Pattern).batch("max", call.Max).wait(wait).key(call.Key)
	if call.Declared != 0 {
		k.queue(call.Pattern)
	}
	if call.Lease != 0 {
		k.lease(call.Lease)
	}
	return k
}
