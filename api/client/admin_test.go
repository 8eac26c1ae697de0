package client_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func TestQueuesAreInspectedAndMended(t *testing.T) {
	ctx, c := begin(t)
	first := push(ctx, t, c, "mail.out", 1)
	second := push(ctx, t, c, "mail.out", 2)
	page := must(c.Peek(ctx, "mail.out", wire.StateReady, client.Page{Max: 1}))(t)
	equal(t, page.Messages[0].ID, first)
	equal(t, must(c.Peek(ctx, "mail.out", "", client.Page{After: *page.Next}))(t).Messages[0].ID, second)
	await(ctx, t, func() error {
		if list := must(c.Queues(ctx, "mail.*", client.Page{}))(t); len(list.Queues) != 1 || list.Totals.Ready != 2 {
			return fmt.Errorf("got %+v", list)
		}
		return nil
	})

	receipt := lockOne(ctx, t, c, "mail.>").Receipt
	wantError(t, c.DeleteByID(ctx, "mail.out", first, false), client.ErrLocked)
	check(t, c.Release(ctx, client.ReleaseOptions{Dead: true, Reason: "bounced"}, receipt))
	equal(t, must(c.Message(ctx, "mail.out", first))(t).Reason, "bounced")
	equal(t, must(c.FindMessage(ctx, first))(t).Subject, "mail.out")
	equal(t, must(c.Redrive(ctx, "mail.out", client.RedriveOptions{IDs: []string{first}}))(t), 1)
	check(t, c.DeleteByID(ctx, "mail.out", first, true))
	wantError(t, errorOf(c.Message(ctx, "mail.out", first)), client.ErrNotFound)
	equal(t, must(c.Purge(ctx, "mail.out", wire.StateAll))(t), 1)

	var types []string
	for _, event := range must(c.History(ctx, first))(t).Events {
		types = append(types, event.Type)
	}
	equal(t, types, []string{"pushed", "locked", "released", "dead", "redriven", "deleted"})
}

func TestTheFeedIsFollowedByItsCursor(t *testing.T) {
	ctx, c := begin(t)
	push(ctx, t, c, "feed.a", 1)
	options := client.EventsOptions{Pattern: "feed.*", Since: time.Now().Add(-time.Hour), Wait: client.LongPoll}
	options.After = must(c.Events(ctx, options))(t).Next
	push(ctx, t, c, "other", 2)
	id := push(ctx, t, c, "feed.b", 3)
	equal(t, must(c.Events(ctx, options))(t).Events[0].IDs, []string{id})
}

func TestPoliciesAndSettingsAreChanged(t *testing.T) {
	ctx, c := begin(t)
	policy := wire.Policy{Pattern: "small.>", MaxMessages: new(int64(1))}
	must(c.SetPolicy(ctx, policy))(t)
	equal(t, must(c.Policies(ctx))(t), []wire.Policy{policy})
	push(ctx, t, c, "small.box", 1)
	wantError(t, errorOf(c.Push(ctx, "small.box", 2, client.PushOptions{})), client.ErrQueueFull)
	check(t, c.DeletePolicy(ctx, policy.Pattern))
	push(ctx, t, c, "small.box", 2)

	retention := new(wire.Duration(48 * time.Hour))
	must(c.ChangeSettings(ctx, wire.Settings{HistoryRetention: retention}))(t)
	equal(t, must(c.Settings(ctx))(t), wire.Settings{HistoryRetention: retention, DefaultExpiry: new(wire.Never)})
}

func TestARevokedTokenEndsItsSubscriptionAndItsWorker(t *testing.T) {
	ctx, c := begin(t)
	issued := must(c.IssueToken(ctx, wire.Issue{Name: "pump", Role: wire.RoleDevice, Send: []string{}}))(t)
	equal(t, must(c.Tokens(ctx, "pump", client.Page{}))(t).Tokens[0].ID, issued.ID)
	device := connect(t, client.Config{Token: issued.Token})
	equal(t, must(device.WhoAmI(ctx))(t).Role, wire.RoleDevice)
	wantError(t, errorOf(device.Push(ctx, "a", 1, client.PushOptions{})), client.ErrForbidden)

	subscription, _ := listen(ctx, t, device, client.SubscribeOptions{Patterns: []string{"a"}})
	check(t, c.RevokeToken(ctx, issued.ID))
	wantError(t, subscription.Wait(), client.ErrUnauthorized)
	wantError(t, device.Work(ctx, "a", client.WorkOptions{}, nil), client.ErrUnauthorized)
}

func TestTheClusterIsShownVerifiedAndBackedUp(t *testing.T) {
	ctx, c := begin(t)
	equal(t, len(must(c.Cluster(ctx))(t).Nodes), 3)
	equal(t, must(c.Verify(ctx))(t).Equal, true)
	equal(t, must(c.Upgrade(ctx))(t), must(c.Cluster(ctx))(t).Format)
	wantError(t, c.RemoveNode(ctx, "n9"), client.ErrNotFound)
	equal(t, client.Code(c.AddNode(ctx, "n9", "")), "invalid_request")

	var archive bytes.Buffer
	check(t, c.Backup(ctx, &archive))
	equal(t, archive.Len() > 0, true)
	full := errors.New("no space left")
	reader, writer := io.Pipe()
	reader.CloseWithError(full)
	equal(t, c.Backup(ctx, writer), full)
}
