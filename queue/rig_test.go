package queue

import (
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/busq/busq/bus"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A rig is a Service on a cluster of one node, whose disk is in memory. Its helpers call as the admin of one project.
type rig struct {
	*Service
	t     *testing.T
	admin Caller
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := newUnstartedRig(t)
	r.start()
	return r
}

func newUnstartedRig(t *testing.T, changes ...func(*raft.Config)) *rig {
	t.Helper()
	config := raft.Config{Name: "n1", Dir: "data", FS: vfs.NewMem(), ElectionTimeout: 10 * time.Second}
	for _, change := range changes {
		change(&config)
	}
	node := must(raft.New(config))(t)
	b := bus.New(bus.Config{Node: config.Name, Link: node.BusMesh()})
	r := &rig{Service: New(node, b), t: t, admin: Caller{Project: "plant", TokenID: "id", Name: "tester", Role: role.Admin}}
	t.Cleanup(func() {
		b.Close()
		if err := node.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

// start returns once the node leads, in the newest format that it knows.
func (r *rig) start() {
	r.t.Helper()
	if err := r.node.Start(); err != nil {
		r.t.Fatal(err)
	}
	must(r.node.Upgrade(r.t.Context()))(r.t)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// drafts returns messages of ten bytes. Their expiries alternate, which gives each a block of its own, as if it had been
// pushed alone.
func drafts(subject string, count int) []state.Draft {
	all := make([]state.Draft, count)
	for i := range all {
		all[i] = state.Draft{Subject: subject, Expiry: time.Hour + time.Duration(i%2)}
		all[i].Payload = []byte("1234567890")
	}
	return all
}

func (r *rig) tryPush(messages []state.Draft) (Pushed, error) {
	return r.Push(r.t.Context(), PushCall{Caller: r.admin, Route: PushBatch, Messages: messages})
}

func (r *rig) push(messages []state.Draft) []string {
	r.t.Helper()
	return must(r.tryPush(messages))(r.t).IDs
}

func (r *rig) lock(pattern string, count int) []state.Message {
	r.t.Helper()
	return must(r.HandOut(r.t.Context(), HandOutCall{Caller: r.admin, Pattern: pattern, Max: count, Lease: time.Minute}, 0))(r.t)
}

func receiptsOf(messages []state.Message) (receipts []string) {
	for _, message := range messages {
		receipts = append(receipts, message.Receipt)
	}
	return receipts
}

func (r *rig) count(subject string) state.Counts {
	r.t.Helper()
	return must(r.Summary(r.t.Context(), r.admin, subject))(r.t).Counts
}
