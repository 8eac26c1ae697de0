package raft

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/raft/peer"
)

// recallGrace is how long a follower that withdraws a call waits to hear whether
// the leader had already acted on it.
const recallGrace = time.Second

// A router passes calls from followers to the leader, all over one link.
type router struct {
	mesh     *peer.Mesh
	handlers map[string]Handler[[]byte, []byte]

	changeMembers Handler[memberChange, struct{}]
	markPosition  Handler[positionCall, uint64]
}

func (r *router) attach(n *Node) {
	r.mesh, r.handlers = n.endpoint.Mesh(peer.Calls), map[string]Handler[[]byte, []byte]{}
	r.mesh.Attach(nil, nil, nil, r.serve)
	r.changeMembers = Route(n, "cluster.members", n.serveMemberChange)
	r.markPosition = Route(n, "cluster.position", n.servePosition)
}

type forwardedCall struct {
	route string
	wait  time.Duration
	body  []byte
}

func (f *forwardedCall) Fields(c *pack.Codec) {
	pack.String(c, &f.route)
	pack.Int(c, &f.wait)
	pack.Bytes(c, &f.body)
}

// faults are the errors that cross nodes as their position here, plus one.
var faults = [...]error{ErrNotLeader, ErrUnavailable, ErrOutcomeUnknown, ErrOverloaded, context.Canceled}

type forwardedAnswer struct {
	fault   uint8
	refusal Refusal
	body    []byte
}

func (f *forwardedAnswer) Fields(c *pack.Codec) {
	pack.Uint(c, &f.fault)
	pack.String(c, &f.refusal.Code)
	pack.String(c, &f.refusal.Detail)
	pack.Bytes(c, &f.refusal.Details)
	pack.Bytes(c, &f.body)
}

func (f *forwardedAnswer) fail(err error) {
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		f.refusal = *refusal
		return
	}
	for i, fault := range faults {
		if errors.Is(err, fault) {
			f.fault = uint8(i + 1)
			return
		}
	}
	f.refusal = Refusal{Code: "internal", Detail: "the leader failed to serve the call: " + err.Error()}
}

func (r *router) serve(ctx context.Context, _ string, frame []byte) []byte {
	var call forwardedCall
	var answer forwardedAnswer
	err := pack.Decode(frame, &call)
	if handler := r.handlers[call.route]; err == nil && handler == nil {
		err = fmt.Errorf("the call %q: %w", call.route, pack.ErrTooNew)
	} else if err == nil {
		answer.body, err = handler(ctx, call.body, call.wait)
	}
	if err != nil {
		answer.fail(err)
	}
	return pack.Encode(&answer)
}

func receiveForwarded[Call, Answer any](serve Handler[Call, Answer]) Handler[[]byte, []byte] {
	return func(ctx context.Context, body []byte, wait time.Duration) ([]byte, error) {
		var call Call
		if err := msgpack.Unmarshal(body, &call); err != nil {
			return nil, err
		}
		answer, err := serve(ctx, call, wait)
		if err != nil {
			return nil, err
		}
		return marshal(&answer)
	}
}

func forward[Answer any](ctx context.Context, r *router, leader, route string, call any, wait time.Duration) (result Answer, err error) {
	body, err := marshal(call)
	if err != nil {
		return result, err
	}
	frame, err := r.mesh.CallWithGrace(ctx, leader, pack.Encode(&forwardedCall{route, wait, body}), recallGrace)
	var answer forwardedAnswer
	switch {
	case errors.Is(err, peer.ErrBusy):
		return result, ErrOverloaded
	case errors.Is(err, peer.ErrTooLarge):
		return result, refuse("too_large", "the call is too large to pass between nodes; send smaller batches")
	case errors.Is(err, peer.ErrNotSent):
		return result, ErrNotLeader
	case err != nil || pack.Decode(frame, &answer) != nil || int(answer.fault) > len(faults):
		return result, ErrOutcomeUnknown
	case answer.refusal.Code != "":
		return result, &answer.refusal
	case answer.fault == 0:
		err = msgpack.Unmarshal(answer.body, &result)
		return result, err
	case errors.Is(faults[answer.fault-1], context.Canceled):
		return result, cmp.Or(context.Cause(ctx), ErrNotLeader)
	default:
		return result, faults[answer.fault-1]
	}
}

// marshal writes structs as arrays, so that a node of another release fails to read
// a changed one rather than skip a field. Only members' bytes are ever read this way.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(&out)
	encoder.UseArrayEncodedStructs(true)
	encoder.UseCompactInts(true)
	err := encoder.Encode(value)
	return out.Bytes(), err
}
