package queue

import (
	"context"
	"sync"

	"github.com/busq/busq/queue/dispatch"
	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// answerMemoryBytes bounds the large answers that are on their way through one node.
const answerMemoryBytes = 48 << 20

// answerMemory is the leader's memory budget for each node's answers. The leader reserves memory for an answer before
// it reads the messages, and gets it back once that node has written the answer to the caller.
type answerMemory struct {
	freed  func()
	byNode sync.Map
}

// of returns the budget of the node that took a call.
func (a *answerMemory) of(ctx context.Context) *room.MemoryBudget {
	origin := raft.Origin(ctx)
	found, exists := a.byNode.Load(origin)
	if !exists {
		found, _ = a.byNode.LoadOrStore(origin, room.New(answerMemoryBytes, a.freed))
	}
	return found.(*room.MemoryBudget)
}

func (a *answerMemory) used() (bytes int) {
	for _, budget := range a.byNode.Range {
		bytes += budget.(*room.MemoryBudget).Used()
	}
	return bytes
}

// Answering marks the context of a call that ends once its answer has been written. Until then the answer counts
// against the node's memory budget, so that callers who read slowly cannot pile answers up.
func Answering(ctx context.Context) context.Context { return raft.Delivering(ctx) }

func releaseOnDelivery(ctx context.Context, grant room.Grant) {
	if grant.Counted() {
		raft.AfterDelivery(ctx, grant.Release)
	}
}

// A reservation is the memory for one query's answer.
type reservation struct {
	budget *room.MemoryBudget
	holder room.Holder
	grant  room.Grant
	// least and most are the bytes that the last reading asked for and was denied, or zero.
	least, most int
}

// Reserve implements state.Memory.
func (r *reservation) Reserve(least, most int) int {
	if r.grant.Bytes >= least {
		return r.grant.Bytes
	}
	r.grant.Release()
	r.grant = r.budget.TryReserve(r.holder, least, most)
	if r.grant.Bytes == 0 {
		r.least = least
		r.most = most
	}
	return r.grant.Bytes
}

// reserveFor reserves memory for an answer that was read without knowing its size, and returns that size. If the
// memory is denied, the answer is dropped and read again later.
func (r *reservation) reserveFor(encoded []byte) int {
	bytes := 2 * len(encoded) // As JSON, with the names of its fields, it is about twice as large.
	r.Reserve(min(bytes, state.MaxAnswerBytes), bytes)
	return bytes
}

func (r *reservation) denied() bool { return r.least > 0 }

// await waits for the memory that was denied.
func (r *reservation) await(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, dispatch.Patience, raft.ErrOverloaded)
	defer cancel()
	r.grant, err = r.budget.Reserve(ctx, r.holder, r.least, r.most)
	r.least = 0
	r.most = 0
	return err
}

// keepUntilDelivered sets the reservation to the answer's real size, and releases it once the caller has the answer.
func (r *reservation) keepUntilDelivered(ctx context.Context, bytes int) {
	if r.grant.Bytes > 0 {
		r.grant.Resize(bytes)
		releaseOnDelivery(ctx, r.grant)
		r.grant = room.Grant{}
	}
}
