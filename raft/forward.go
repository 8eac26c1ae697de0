package raft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft/peer"
)

// cancelGrace is how long a follower that withdraws a call waits to hear whether
// the leader had already acted on it.
const cancelGrace = time.Second

// frameFieldBytes is room for the fields around a body, so that it is copied once.
const frameFieldBytes = 64

// A forwarder passes calls from followers to the leader, all over one link.
type forwarder struct {
	mesh     *peer.Mesh
	handlers map[string]forwardedHandler

	changeMembers Handler[memberChange, struct{}]
	position      Handler[positionCall, uint64]
	upgrade       Handler[upgradeCall, upgraded]
}

// A forwardedHandler serves a call, and returns the body of its answer.
type forwardedHandler func(context.Context, *forwardedCall) ([]byte, error)

func (f *forwarder) attach(n *Node) {
	f.mesh = n.endpoint.Mesh(peer.Calls)
	f.handlers = map[string]forwardedHandler{}
	f.mesh.Attach(nil, nil, nil, f.serve)
	f.changeMembers = Route(n, "cluster.members", n.serveMemberChange)
	f.position = Route(n, "cluster.position", n.servePosition)
	f.upgrade = Route(n, "cluster.upgrade", n.serveUpgrade)
}

// A forwardedCall is written at the newest version that both ends know. That is also the version of its body and of
// its answer's, which are the fields of a value.
type forwardedCall struct {
	version int
	route   string
	wait    time.Duration
	body    []byte
}

func (f *forwardedCall) Fields(c *pack.Codec) {
	f.version = c.Version()
	pack.String(c, &f.route)
	pack.Int(c, &f.wait)
	pack.Bytes(c, &f.body)
}

// forwardedErrors are the errors that cross nodes as their position here, plus one.
var forwardedErrors = [...]error{ErrNotLeader, ErrUnavailable, ErrOutcomeUnknown, ErrOverloaded, context.Canceled}

type forwardedAnswer struct {
	errorNumber uint8
	refusal     problem.Refusal
	body        []byte
}

func (f *forwardedAnswer) Fields(c *pack.Codec) {
	pack.Uint(c, &f.errorNumber)
	pack.String(c, &f.refusal.Code)
	pack.String(c, &f.refusal.Detail)
	pack.Bytes(c, &f.refusal.Details)
	pack.Bytes(c, &f.body)
}

func (f *forwardedAnswer) fail(err error) {
	if refusal, refused := errors.AsType[*problem.Refusal](err); refused {
		f.refusal = *refusal
		return
	}
	if errors.Is(err, ErrOutcomeUnknown) { // This takes precedence over any other error that it wraps.
		err = ErrOutcomeUnknown
	}
	for i, known := range forwardedErrors {
		if errors.Is(err, known) {
			f.errorNumber = uint8(i + 1)
			return
		}
	}
	f.refusal = problem.Refusal{Code: problem.CodeInternal, Detail: "the leader failed to serve the call: " + err.Error()}
}

func (f *forwarder) serve(ctx context.Context, from string, frame []byte) []byte {
	var call forwardedCall
	var answer forwardedAnswer
	err := pack.Decode(frame, &call)
	if handler := f.handlers[call.route]; err == nil && handler == nil {
		err = fmt.Errorf("the call %q: %w", call.route, pack.ErrTooNew)
	} else if err == nil {
		answer.body, err = handler(context.WithValue(ctx, deliveryKey{}, &delivery{ctx: ctx, origin: from}), &call)
	}
	if err != nil {
		answer.fail(err)
	}
	return pack.Append(make([]byte, 0, len(answer.body)+frameFieldBytes), &answer)
}

// A value makes a record of any call or answer.
type value struct{ pointer any }

func (v value) Fields(c *pack.Codec) { pack.Value(c, v.pointer) }

func receiveForwarded[Call, Answer any](serve Handler[Call, Answer]) forwardedHandler {
	return func(ctx context.Context, forwarded *forwardedCall) ([]byte, error) {
		var call Call
		if err := pack.DecodeAs(forwarded.body, forwarded.version, value{&call}); err != nil {
			return nil, err
		}
		answer, err := serve(ctx, call, forwarded.wait)
		if err != nil {
			return nil, err
		}
		return pack.AppendAs(nil, forwarded.version, value{&answer})[1:], nil
	}
}

// forward sends a call to the leader, unless its route or one of its fields is newer than the leader knows.
func forward[Answer any](
	ctx context.Context, n *Node, leader, route string, since int, call any, wait time.Duration,
) (result Answer, err error) {
	version := n.formatOf(leader)
	if version < pack.MaxVersion {
		needed := max(since, pack.VersionOf(pack.Encode(value{call})))
		_, heard := n.reports.latest(leader)
		switch {
		case needed <= version:
		case heard:
			return result, upgradeNeeded(needed)
		default:
			return result, ErrNotLeader // The leader has yet to say which formats it knows.
		}
	}
	forwarded := forwardedCall{route: route, wait: wait, body: pack.AppendAs(nil, version, value{call})[1:]}
	ctx, returned := untilDelivered(ctx)
	defer returned()
	request := pack.AppendAs(make([]byte, 0, len(forwarded.body)+frameFieldBytes), version, &forwarded)
	frame, err := n.forwarder.mesh.CallWithGrace(ctx, leader, request, cancelGrace)
	var answer forwardedAnswer
	switch {
	case errors.Is(err, peer.ErrBusy):
		return result, ErrOverloaded
	case errors.Is(err, peer.ErrTooLarge):
		return result, problem.Refuse(problem.CodeTooLarge, "the call is too large to pass between nodes; send smaller batches")
	case errors.Is(err, peer.ErrNotSent):
		return result, ErrNotLeader
	case err != nil || pack.Decode(frame, &answer) != nil || int(answer.errorNumber) > len(forwardedErrors):
		return result, ErrOutcomeUnknown
	case answer.refusal.Code != "":
		return result, &answer.refusal
	case answer.errorNumber == 0:
		if err := pack.DecodeAs(answer.body, version, value{&result}); err != nil {
			n.config.Logger.Error("the leader's answer is unreadable", "route", route, "error", err)
			return result, ErrOutcomeUnknown
		}
		return result, nil
	case errors.Is(forwardedErrors[answer.errorNumber-1], context.Canceled):
		return result, cmp.Or(context.Cause(ctx), ErrNotLeader)
	default:
		return result, forwardedErrors[answer.errorNumber-1]
	}
}
