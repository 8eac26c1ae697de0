package workload

import (
	"context"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

// A trees lane pushes parents and children, ends the children in several ways, cancels some of each, and runs the parents.
type trees struct {
	check.Trees
	lane *Lane
	// parents and children are the messages whose ids are known.
	parents, children []kin
}

// A kin is a parent or a child. wanted is the least number of children that a parent waits for.
type kin struct {
	name, id string
	wanted   int
}

func newTrees(l *Lane) (script, check.History) {
	t := &trees{lane: l}
	return t, &t.Trees
}

func (t *trees) race(ctx context.Context) error {
	change := func(ctx context.Context, c *client) error {
		return pick(c.random, t.plant, t.plant, t.grow, t.grow, t.grow, t.cancel)(ctx, c)
	}
	run := func(ctx context.Context, c *client) error {
		_, err := t.runParent(ctx, c, pick(c.random, "0s", "200ms"))
		return err
	}
	return t.lane.race(ctx, 200*time.Millisecond, change, t.work, t.work, run)
}

// finish gives every parent enough children, deletes all the children that have not ended, and runs the parents.
func (t *trees) finish(ctx context.Context) error {
	c := t.lane.retryingClient()
	for _, parent := range t.parents {
		if err := t.addChildren(ctx, c, parent, parent.wanted, nil); err != nil {
			return err
		}
	}
	for {
		if err := t.deleteChildren(ctx, c); err != nil {
			return err
		}
		ran, err := t.runParent(ctx, c, "0s")
		if err != nil || !ran {
			return err
		}
	}
}

// deleteChildren deletes children until only dead ones are left.
func (t *trees) deleteChildren(ctx context.Context, c *client) error {
	for {
		var queue wire.Queue
		if err := t.lane.retry(ctx, rest.Get(t.lane.path("children")), &queue); err != nil || queue.Ready+queue.Locked == 0 {
			return err
		}
		held, _, err := t.lock(ctx, c, "children", "max=100&lease=1h")
		if err == nil && len(held) == 0 {
			err = harness.Sleep(ctx, 100*time.Millisecond) // A lease of the race has yet to lapse.
		}
		if err != nil {
			return err
		}
		if err := t.settle(ctx, c, "delete", &t.Deletes, held...); err != nil {
			return err
		}
	}
}

// plant pushes a parent, and in the same batch some of its children or all.
func (t *trees) plant(ctx context.Context, c *client) error {
	parent := kin{name: t.lane.unique(check.Text), wanted: 1 + c.random.IntN(3)}
	draft := t.lane.draft("parents", parent.name)
	draft.Children = parent.wanted
	names, children := t.draftChildren(c.random.IntN(parent.wanted+2), wire.Parent{Position: 0})
	var pushed wire.PushedBatch
	call, err := c.pushNewOptions(ctx, wire.Batch{Messages: append([]wire.Draft{draft}, children...)}, &pushed)
	record(t.lane, &t.Pushes, check.KinPush{NamedCall: check.NamedCall{Call: call, Name: parent.name}, Wanted: parent.wanted})
	var ids []string
	if call.Outcome == check.Answered {
		parent.id = pushed.IDs[0]
		ids = pushed.IDs[1:]
		record(t.lane, &t.parents, parent)
	}
	t.noteChildren(call, parent, names, ids)
	return err
}

func (t *trees) draftChildren(count int, parent wire.Parent) (names []string, drafts []wire.Draft) {
	for range count {
		name := t.lane.unique(check.Text)
		draft := t.lane.draft("children", name)
		draft.Parent = &parent
		names = append(names, name)
		drafts = append(drafts, draft)
	}
	return names, drafts
}

// noteChildren records the push of some children. It has their ids only if it was answered.
func (t *trees) noteChildren(call check.Call, parent kin, names, ids []string) {
	for _, name := range names {
		record(t.lane, &t.Pushes, check.KinPush{NamedCall: check.NamedCall{Call: call, Name: name}, Parent: parent.name})
	}
	for i, id := range ids {
		record(t.lane, &t.children, kin{name: names[i], id: id})
	}
}

func (t *trees) grow(ctx context.Context, c *client) error {
	parent, found := pickShared(c, &t.parents)
	if !found {
		return nil
	}
	return t.addChildren(ctx, c, parent, 1+c.random.IntN(2), nil)
}

// addChildren pushes children of a parent that may no longer wait. Unless finished is nil, it deletes that child in the same step.
func (t *trees) addChildren(ctx context.Context, c *client, parent kin, count int, finished *heldKin) error {
	names, drafts := t.draftChildren(count, wire.Parent{ID: parent.id})
	batch := wire.Batch{Messages: drafts}
	if finished != nil {
		batch.Delete = []string{finished.Receipt}
	}
	var pushed wire.PushedBatch
	call, err := c.call(ctx, t.lane.keyed(rest.Post("/v1/queues", batch)), &pushed)
	t.noteChildren(call, parent, names, pushed.IDs)
	if finished != nil {
		record(t.lane, &t.Deletes, check.NamedCall{Call: call, Name: finished.name})
	}
	return except(err, wire.CodeParentNotWaiting, wire.CodeLockLost)
}

func (t *trees) cancel(ctx context.Context, c *client) error {
	target, found := pickShared(c, pick(c.random, &t.parents, &t.children))
	if !found {
		return nil
	}
	call, err := c.call(ctx, rest.Post("/v1/messages/"+target.id+"/cancel", nil), nil)
	record(t.lane, &t.Cancels, check.NamedCall{Call: call, Name: target.name})
	return err
}

// A heldKin is a message that a lock was handed.
type heldKin struct {
	wire.Message
	name string
}

// lock records the messages that it is handed. It has a key, so its outcome is unknown only if the race ends during it.
func (t *trees) lock(ctx context.Context, c *client, queue, options string) ([]heldKin, check.Outcome, error) {
	var locked wire.Messages
	call, err := c.call(ctx, t.lane.keyed(rest.Post(t.lane.path(queue)+"/lock?"+options, nil)), &locked)
	if err != nil {
		return nil, call.Outcome, err
	}
	messages, err := identify(locked.Messages)
	var held []heldKin
	for i, m := range messages {
		given := locked.Messages[i]
		record(t.lane, &t.Runs, check.Run{Span: call.Span, Name: m.Name, Attempts: given.Attempts, Children: given.Children})
		held = append(held, heldKin{Message: given, name: m.Name})
	}
	return held, call.Outcome, err
}

// work locks a child, and deletes it, replaces it by a sibling, makes it dead, releases it or lets its lease lapse.
func (t *trees) work(ctx context.Context, c *client) error {
	held, _, err := t.lock(ctx, c, "children", "lease=1s")
	if err != nil || len(held) == 0 {
		return err
	}
	child := held[0]
	switch pick(c.random, "delete", "delete", "delete", "sibling", "bury", "release", "lapse") {
	case "delete":
		return t.settle(ctx, c, "delete", &t.Deletes, child)
	case "sibling":
		if parent, known := t.parentWithID(child.Parent); known {
			return t.addChildren(ctx, c, parent, 1, &child)
		}
	case "bury":
		return t.settle(ctx, c, "release", &t.Burials, child)
	case "release":
		_, err = c.call(ctx, rest.Post("/v1/locks/release", wire.Release{Receipts: []string{child.Receipt}}), nil)
	}
	return except(err, wire.CodeLockLost)
}

func (t *trees) parentWithID(id string) (_ kin, known bool) {
	t.lane.mu.Lock()
	defer t.lane.mu.Unlock()
	for _, parent := range t.parents {
		if parent.id == id {
			return parent, true
		}
	}
	return kin{}, false
}

// settle deletes children or releases them as dead, and records that in a list. There are several only if all their receipts hold.
func (t *trees) settle(ctx context.Context, c *client, verb string, calls *[]check.NamedCall, children ...heldKin) error {
	if len(children) == 0 {
		return nil
	}
	body := wire.Release{Dead: verb == "release"}
	for _, child := range children {
		body.Receipts = append(body.Receipts, child.Receipt)
	}
	call, err := c.call(ctx, rest.Post("/v1/locks/"+verb, body), nil)
	for _, child := range children {
		record(t.lane, calls, check.NamedCall{Call: call, Name: child.name})
	}
	return except(err, wire.CodeLockLost)
}

// runParent locks one parent, and leaves it locked.
func (t *trees) runParent(ctx context.Context, c *client, wait string) (ran bool, _ error) {
	held, outcome, err := t.lock(ctx, c, "parents", "lease=1h&wait="+wait)
	if outcome == check.Unknown {
		t.UnansweredLocks++ // Only one client runs parents.
	}
	return len(held) > 0, err
}
