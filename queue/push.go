package queue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
)

var errDiskFull = &problem.Refusal{
	Code:   problem.CodeDiskFull,
	Detail: "the cluster's disk is nearly full, so pushes are refused; consume or purge messages, or free some space",
}

func (r PushRoute) batch() bool { return r == PushBatch || r == PushImport }

// Repeatable reports whether the push may be proposed again when its outcome is unknown.
func (call PushCall) Repeatable() bool { return call.Key != "" }

// checkInFirstFormat does what format 1's state machine does not: it holds payloads to its limit, and keeps a leader
// of the first release from taking an import for a push.
func (s *Service) checkInFirstFormat(ctx context.Context, call *PushCall) error {
	if call.Declared != 0 {
		return s.need(ctx, 2)
	}
	tooLarge := call.check(wire.MaxPayloadBytes).err
	if tooLarge == nil && call.Route != PushImport {
		return nil
	}
	err := s.need(ctx, 2)
	if hasCode(err, problem.CodeUpgradeNeeded) {
		return cmp.Or(tooLarge, err)
	}
	return err
}

func (s *Service) servePush(ctx context.Context, call PushCall, _ time.Duration) (Pushed, error) {
	push := &state.Push{Messages: call.Messages, Request: call.Route == pushRequest, Import: call.Route == PushImport, Declared: call.Declared}
	if len(call.Delete) > 0 {
		push.Delete, push.Receive = state.NewSeal(call.Project, s.epoch()).Receipts(call.Delete), call.Receive
	}
	if call.Key != "" {
		target := ""
		if !call.Route.batch() {
			target = call.Messages[0].Subject
		}
		push.Key, push.Fingerprint = hashKey(call.Caller, fmt.Sprint("push", call.Route), target, call.Key), call.fingerprint()
	}
	if s.node.DiskFull() && !s.keyUsed(call.Project, push.Key) {
		return Pushed{}, errDiskFull
	}
	result, err := s.propose(ctx, call.Caller, push)
	if err != nil {
		return Pushed{}, err
	}
	return Pushed{IDs: result.IDs, ExpiresAt: result.Until, Kept: result.Kept, Replaced: result.Replaced, Copies: result.Copies, Replayed: result.Repeated}, nil
}

func (s *Service) keyUsed(project string, hashed []byte) (used bool) {
	s.view(project, s.node.Now(), func(v *state.View) { used = v.KeyUsed(hashed) })
	return used
}

const hashedKeyBytes = 16

// hashKey scopes an idempotency key to its token, route and subject or pattern.
func hashKey(caller Caller, route, target, key string) []byte {
	sum := sha256.Sum256([]byte(strings.Join([]string{caller.TokenID, route, target, key}, "\x00")))
	return sum[:hashedKeyBytes]
}

// fingerprint sums up what a repeat of the call must leave unchanged. Tracing
// headers are left out, because each attempt gets a traceparent of its own.
func (call PushCall) fingerprint() uint64 {
	var sum xxhash.Digest
	sum.Reset()
	var head []byte
	for i := range call.Messages {
		draft := &call.Messages[i]
		meta := draft.Meta
		if !call.Route.batch() {
			meta = withoutTracing(meta)
		}
		head = head[:0]
		for _, n := range [...]int64{int64(len(draft.Subject)), int64(len(draft.Payload)), int64(len(meta)), int64(draft.Hops), int64(draft.Expiry), int64(draft.Delay)} {
			head = binary.AppendVarint(head, n)
		}
		head = append(append(head, draft.Subject...), meta...)
		// The rest counts only where it is used, so that a key from before the upgrade holds after it.
		if draft.At != 0 || draft.Entity != "" || draft.Priority != 0 || draft.Binary || draft.Origin != "" {
			for _, n := range [...]int64{draft.At, int64(draft.Priority), int64(draft.IfWaiting), int64(len(draft.Entity)), int64(len(draft.Origin))} {
				head = binary.AppendVarint(head, n)
			}
			head = strconv.AppendBool(append(append(head, draft.Entity...), draft.Origin...), draft.Binary)
		}
		head = append(head, draft.Dedup...)
		if draft.Past != nil {
			head = fmt.Append(head, *draft.Past)
		}
		_, _ = sum.Write(head)
		_, _ = sum.Write(draft.Payload)
	}
	_, _ = sum.WriteString(strings.Join(call.Delete, "\x00"))
	return sum.Sum64()
}

// withoutTracing returns meta's other entries, in a fixed order.
func withoutTracing(meta []byte) []byte {
	if len(meta) == 0 {
		return nil
	}
	var entries map[string]string
	if json.Unmarshal(meta, &entries) != nil {
		return meta
	}
	delete(entries, "traceparent")
	delete(entries, "tracestate")
	if len(entries) == 0 {
		return nil
	}
	return fmt.Appendf(nil, "%q", entries) // fmt sorts a map's keys
}
