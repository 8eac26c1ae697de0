package client_test

import (
	"encoding/json"
	"testing"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func TestAPushReportsItsCopiesWhateverItsMeta(t *testing.T) {
	ctx, c := begin(t)
	must(c.SetBinding(ctx, "billing", wire.BindingSpec{From: []string{"orders.>"}}))(t)
	for _, meta := range []map[string]string{nil, {"Order_ID": " 7,\n&"}} {
		pushed := must(c.PushReport(ctx, "orders.placed", 1, client.PushOptions{Meta: meta}))(t)
		m := lockOne(ctx, t, c, "billing")
		equal(t, []any{pushed.Copies, m.Origin, m.Meta}, []any{&wire.Copies{"billing": m.ID}, "orders.placed", meta})
	}
	equal(t, must(c.Consumers(ctx, "billing", client.Page{}))(t).Consumers[0].Pattern, "billing")
	check(t, c.DeleteBinding(ctx, "billing"))
	equal(t, len(must(c.Bindings(ctx, client.Page{}))(t).Bindings), 0)
}

func TestASubscriptionStartsWithRetainedValues(t *testing.T) {
	ctx, c := begin(t)
	must(c.SetPolicy(ctx, wire.Policy{Pattern: "tele.>", Retain: new(true)}))(t)
	push(ctx, t, c, "tele.a", client.Bytes{1})
	push(ctx, t, c, "tele.a", client.Bytes{2})
	_, heard := listen(ctx, t, c, client.SubscribeOptions{Patterns: []string{"tele.*"}, Retained: true})
	m := receive(ctx, t, heard)
	data, _ := m.Bytes()
	equal(t, []any{data, m.Retained}, []any{client.Bytes{2}, true})
}

func TestImportedMessagesAreMovedUpToALimit(t *testing.T) {
	ctx, c := begin(t)
	var drafts []wire.Draft
	for _, payload := range awkwardPayloads {
		drafts = append(drafts, wire.Draft{Subject: "from", Payload: json.RawMessage(payload), Dead: true})
	}
	ids := must(c.Import(ctx, drafts, ""))(t)
	equal(t, len(must(c.QueuesHolding(ctx, ">", wire.StateReady, client.Page{}))(t).Queues), 0)

	must(c.SetPolicy(ctx, wire.Policy{Pattern: "to", MaxMessages: new(int64(3))}))(t)
	options := client.MoveOptions{To: "to", State: wire.StateDead}
	moved, err := c.Move(ctx, "from", options)
	wantError(t, err, client.ErrQueueFull)
	equal(t, moved, counts(ctx, t, c, "to").Ready)
	check(t, c.DeletePolicy(ctx, "to"))
	equal(t, moved+must(c.Move(ctx, "from", options))(t), int64(len(ids)))
	for i, m := range must(c.Take(ctx, "to", client.TakeOptions{Max: len(ids)}))(t) {
		equal(t, []string{m.FirstID, string(m.Payload)}, []string{ids[i], awkwardPayloads[i]})
	}
}
