package queue

import (
	"context"
	"sync"

	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/raft"
)

// answerRoomBytes bounds the large answers on their way through one node.
const answerRoomBytes = 48 << 20

// answerRooms are kept by the leader, one for each node. An answer has its room before it is read from the state,
// and keeps it until that node has written it to the caller.
type answerRooms struct {
	freed  func()
	byNode sync.Map
}

// of returns the room of the node that took a call.
func (a *answerRooms) of(ctx context.Context) *room.Room {
	origin := raft.Origin(ctx)
	found, exists := a.byNode.Load(origin)
	if !exists {
		found, _ = a.byNode.LoadOrStore(origin, room.New(answerRoomBytes, a.freed))
	}
	return found.(*room.Room)
}

func (a *answerRooms) used() (bytes int) {
	for _, r := range a.byNode.Range {
		bytes += r.(*room.Room).Used()
	}
	return bytes
}

// Answering marks the context of a call that ends once its answer has been written. Until then the answer counts
// against the node's room, so that callers who read slowly cannot pile answers up.
func Answering(ctx context.Context) context.Context { return raft.Delivering(ctx) }

func releaseOnDelivery(ctx context.Context, grant room.Grant) {
	if grant.Counted() {
		raft.AfterDelivery(ctx, grant.Release)
	}
}
