package queue

import (
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/limits"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
)

// A Caller is the token behind a call. The node that takes the call checks its role, the subjects that it names and
// the API's limits, so that an API only translates. Where an id or a receipt names the queue, the state machine checks.
type Caller struct {
	Project string
	// TokenID scopes idempotency keys, and Name appears in history.
	TokenID, Name string
	Send, Receive subject.Limit
	// Role is not forwarded to the leader, because it has been checked by then.
	Role role.Role `format:"-"`
}

// MaySend returns an error unless name is a subject that the caller may send to.
func (c *Caller) MaySend(name string) error {
	return confine(name, subject.Check(name), c.Send, "send to")
}

// MayReceive returns an error unless the caller may receive from a pattern.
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
		allowed := strings.Join(limit, ", ")
		return problem.Refuse(problem.CodeForbidden, "this token may not %s %q; it is confined to %s", verb, name, allowed)
	}
}

// A check goes through the parts of a call, and keeps the first fault that it finds.
type check struct {
	caller *Caller
	err    error
}

// may begins the check of a call that needs a right.
func (c *Caller) may(right role.Right) *check {
	k := &check{caller: c}
	if !c.Role.Has(right) {
		k.err = problem.Refuse(problem.CodeForbidden, "this token's role is %s, and the call needs one of %v", c.Role, right)
	}
	return k
}

// pattern checks a pattern that the call receives from.
func (k *check) pattern(pattern string) *check {
	if k.err == nil {
		k.err = k.caller.MayReceive(pattern)
	}
	return k
}

// queue checks the subject of a queue that the call reads or changes.
func (k *check) queue(name string) *check {
	if k.err == nil {
		k.err = confine(name, subject.Check(name), k.caller.Receive, "receive from")
	}
	return k
}

// sendTo checks a subject that the call sends to.
func (k *check) sendTo(name string) *check {
	if k.err == nil {
		k.err = k.caller.MaySend(name)
	}
	return k
}

// name checks only the spelling of a name that follows the rules for subjects, such as a schedule's.
func (k *check) name(name string) *check {
	if k.err == nil {
		k.err = confine(name, subject.Check(name), nil, "")
	}
	return k
}

func (k *check) require(holds bool, otherwise string) *check {
	if k.err == nil && !holds {
		k.err = problem.Refuse(problem.CodeInvalidRequest, "%s", otherwise)
	}
	return k
}

func (k *check) count(what string, count, least, most int) *check {
	if k.err == nil && (count < least || count > most) {
		k.err = problem.Refuse(problem.CodeInvalidRequest, "%s is %d; it must be %d to %d", what, count, least, most)
	}
	return k
}

func (k *check) batch(what string, count int) *check { return k.count(what, count, 1, limits.MaxBatch) }

func (k *check) duration(what string, d, least, most time.Duration) *check {
	if k.err == nil && (d < least || d > most) {
		k.err = problem.Refuse(problem.CodeInvalidRequest, "%s is %s; it must be %s to %s",
			what, d, limits.Duration(least), limits.Duration(most))
	}
	return k
}

func (k *check) wait(wait time.Duration) *check { return k.duration("wait", wait, 0, limits.MaxWait) }

func (k *check) lease(lease time.Duration) *check {
	return k.duration("lease", lease, limits.MinLease, limits.MaxLease)
}

func (k *check) key(key string) *check {
	return k.count("the length of the idempotency key", len(key), 0, limits.MaxIdempotencyKeyBytes)
}

func (k *check) payload(payload []byte, limit int) *check {
	if k.err == nil && len(payload) > limit {
		k.err = problem.Refuse(problem.CodeTooLarge,
			"a payload is at most %d bytes; store large data elsewhere and send a reference", limit)
	}
	return k
}

func (k *check) entity(entity string) *check {
	return k.count("the length of entity", len(entity), 0, limits.MaxEntityBytes).
		require(utf8.ValidString(entity), "entity is not UTF-8; check its percent-encoding")
}

// within prefixes a fault with the place in the call where it is.
func within(place string, fault error) error {
	cause, _ := errors.AsType[*problem.Problem](fault)
	return problem.Refuse(cause.Code, "%s: %s", place, cause.Detail)
}
