package raft

import (
	"context"
	"sync"

	"github.com/busq/busq/log/pack"
)

// A controlCall asks a node for its digest at an index, or to dial the caller, or else for the result of its Config.Extra.
type controlCall struct {
	digestAt uint64
	callBack bool
}

func (c *controlCall) Fields(codec *pack.Codec) {
	pack.Uint(codec, &c.digestAt)
	if codec.Since(2, c.callBack) {
		pack.Bool(codec, &c.callBack)
	}
}

func (n *Node) serveControl(ctx context.Context, caller string, frame []byte) []byte {
	var call controlCall
	switch {
	case pack.Decode(frame, &call) != nil:
		return nil
	case call.callBack:
		return n.transport.callBack(ctx, caller)
	case call.digestAt != 0:
		return []byte(n.digest(ctx, call.digestAt))
	case n.config.Extra != nil:
		return n.config.Extra()
	default:
		return nil
	}
}

// askAll returns each node's answer, or nil for one that gave none.
func (n *Node) askAll(ctx context.Context, names []string, call *controlCall) [][]byte {
	answers, frame := make([][]byte, len(names)), pack.Encode(call)
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() {
			if name == n.config.Name {
				answers[i] = n.serveControl(ctx, name, frame)
			} else {
				answers[i], _ = n.reports.mesh.Call(ctx, name, frame)
			}
		})
	}
	asking.Wait()
	return answers
}
