package server_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
)

func TestAStaleReceiptChangesNothing(t *testing.T) {
	c := newProject(t)
	c.push("q", "1")
	stale := c.lock("q?lease=1s").only()
	fresh := c.lock("q?wait=30s").only()
	equal(t, fresh.Attempts, 2)
	for node, verb := range []string{"delete", "extend", "release"} {
		c.on(node).settle(verb, stale).refused(wire.CodeLockLost)
	}
	mixed := c.post("/v1/locks/delete", fmt.Sprintf(`{"receipts":[%q,%q,"\"junk"]}`, stale.Receipt, fresh.Receipt)).expect(200)
	equal(t, decode[wire.Settled](mixed).Failed, []string{stale.Receipt, `"junk`})
	equal(t, c.counts("q"), wire.Counts{})
	c.settle("delete", fresh).expect(200)
}

func TestTheRightfulHolderCanFinishLate(t *testing.T) {
	c := newProject(t)
	c.push("q", "1")
	c.push("q", "2")
	held := c.lock("q?max=2&lease=1s").messages()
	c.settle("extend", held[0]).expect(200)
	c.awaitTime(held[0].LockedUntil)
	equal(t, c.counts("q"), wire.Counts{Ready: 1, Locked: 1})
	for _, m := range held {
		c.settle("delete", m).expect(200)
	}
	equal(t, c.counts("q"), wire.Counts{})
}

func TestALockedMessageOutlivesItsExpiryUntilTheLockEnds(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for messages to expire")
	}
	c := newProject(t)
	c.post("/v1/queues", batchOf(2, `{"subject":"q","payload":1,"expiry":"3s"}`)).expect(201)
	held := c.lock("q?max=2").messages()
	equal(t, len(held), 2)
	c.awaitTime(held[0].ExpiresAt)
	equal(t, c.counts("q"), wire.Counts{Locked: 2})
	c.settle("delete", held[0]).expect(200)
	c.settle("extend?lease=1s", held[1]).expect(200)
	eventually(t, "the queue empties", func() bool {
		equal(t, len(c.lock("q").messages()), 0)
		return c.counts("q") == wire.Counts{}
	})
}

func TestMessagesExpireBehindTheHeadWithNoConsumer(t *testing.T) {
	c := newProject(t)
	head := c.push("q?expiry=1h", "1")
	c.post("/v1/queues", batchOf(1000, `{"subject":"q","payload":2,"expiry":"1s"}`)).expect(201)
	// The list does not sweep a queue, as a read of that one queue would.
	eventually(t, "the count falls to 1", func() bool { return decode[wire.QueuePage](c.get("/v1/queues")).Totals.Ready == 1 })
	equal(t, c.take("q?max=1000").only().ID, head)
}

func TestALockRepeatedWithItsKeyReturnsWhatItHolds(t *testing.T) {
	c := newProject(t)
	c.post("/v1/queues", batchOf(4, `{"subject":"q","payload":1}`)).expect(201)
	keyed := c.with(wire.HeaderIdempotencyKey, "k")
	first := keyed.lock("q?max=2").messages()
	for node := range 3 {
		equal(t, keyed.on(node).lock("q?max=2&wait=30s").messages(), first)
	}
	c.settle("delete", first[0]).expect(200)
	equal(t, keyed.lock("q?max=2").messages(), first[1:])
}

func TestAPushRepeatedWithItsKeyStoresOnce(t *testing.T) {
	admin := newProject(t)
	c := admin.with(wire.HeaderIdempotencyKey, "k")
	equal(t, c.push("q", "1"), c.leader().push("q", "1"))
	c.post("/v1/queues/q/messages", "2").refused(wire.CodeKeyReused)
	admin.as(wire.RoleDevice).with(wire.HeaderIdempotencyKey, "k").push("q", "1")
	equal(t, c.counts("q"), wire.Counts{Ready: 2})
}

// This test counts the calls that wait on the leader, so it has its own cluster.
func TestWaitingCalls(t *testing.T) {
	t.Parallel()
	cluster := servertest.Start(t, 3)
	waiting := func(c caller, n int) { c.leader().awaitMetric(fmt.Sprint("busq_waiting_locks ", n)) }

	t.Run("one that hung up is handed nothing", func(t *testing.T) {
		c := adminOf(t, cluster).follower()
		for _, verb := range []string{"lock", "take"} {
			ctx, hangUp := context.WithCancel(t.Context())
			leaver := c
			leaver.ctx = ctx
			leaver.begin("POST", withOptions("gone?wait=60s", verb), "{}")
			waiting(c, 1)
			next := c.begin("POST", withOptions("gone?wait=60s", "take"), "")
			waiting(c, 2)
			hangUp()
			waiting(c, 1)
			c.push("gone", "1")
			equal(t, next().only().Attempts, 1)
		}
	})

	t.Run("each node's is woken by whatever readies a message", func(t *testing.T) {
		c := adminOf(t, cluster)
		for cause, ready := range map[string]func(m wire.Message){
			"push":    func(m wire.Message) { c.push(m.Subject, "1") },
			"delay":   func(m wire.Message) { c.push(m.Subject+"?delay=100ms", "1") },
			"release": func(m wire.Message) { c.settle("release", m).expect(200) },
			"retry":   func(m wire.Message) { c.settle("release?delay=100ms", m).expect(200) },
			"lapse":   func(m wire.Message) { c.settle("extend?lease=1s", m).expect(200) },
			"redrive": func(m wire.Message) {
				c.post("/v1/locks/release", `{"dead":true,"receipts":["`+m.Receipt+`"]}`).expect(200)
				c.post(withOptions(m.Subject, "redrive"), "").expect(200)
			},
		} {
			var held []wire.Message
			var calls []func() answer
			for node := range 3 {
				queue := fmt.Sprint(cause, ".", node)
				c.push(queue, "1")
				held = append(held, c.lock(queue).only())
				calls = append(calls, c.on(node).begin("POST", withOptions(queue+"?wait=60s", "lock"), ""))
			}
			waiting(c, 3)
			for _, m := range held {
				ready(m)
			}
			// A call that is never woken would still find its message as its wait ends.
			waiting(c, 0)
			for node, call := range calls {
				equal(t, call().only().Subject, held[node].Subject)
			}
		}
	})

	t.Run("a lock on a follower outlasts the leader", func(t *testing.T) {
		c := adminOf(t, cluster).follower()
		call := c.begin("POST", withOptions("later?wait=60s", "lock"), "")
		waiting(c, 1)
		cluster.Nodes[cluster.Leader(t)].Kill()
		waiting(c, 1)
		equal(t, c.push("later", "1"), call().only().ID)
	})
}

func TestPoisonDiesAndIsRedriven(t *testing.T) {
	c := newProject(t)
	c.do("PUT", "/v1/policies/jobs.*", `{"max_attempts":2,"default_expiry":"7d"}`).expect(200)
	id := c.push("jobs.a", "1")
	for range 2 {
		c.post("/v1/locks/release", `{"reason":"<bad>","receipts":["`+c.lock("jobs.*").only().Receipt+`"]}`).expect(200)
	}
	dead := decode[wire.Message](c.get("/v1/queues/jobs.a/messages/" + id).expect(200))
	equal(t, fmt.Sprint(dead.State, dead.Attempts, dead.Reason, dead.ExpiresAt.Sub(dead.PushedAt.Time)), "dead2<bad>168h0m0s")
	equal(t, decode[wire.Redriven](c.post("/v1/queues/jobs.a/redrive", `{"ids":["`+id+`"]}`)).Redriven, 1)
	c.lock("jobs.a").only()
	c.do("DELETE", "/v1/queues/jobs.a/messages/"+id, "").refused(wire.CodeLocked)
	c.do("DELETE", "/v1/queues/jobs.a/messages/"+id+"?force=true", "").expect(204)

	var types []string
	for _, event := range decode[wire.Events](c.get("/v1/messages/" + id + "/history").expect(200)).Events {
		types = append(types, event.Type)
	}
	equal(t, types, []string{"pushed", "locked", "released", "locked", "released", "dead", "redriven", "locked", "deleted"})
}

func TestPoliciesAreListedCombinedAndRemoved(t *testing.T) {
	c := newProject(t)
	c.do("PUT", "/v1/policies/>", `{"max_attempts":3,"default_expiry":"1h","ordered":true}`).expect(200)
	c.do("PUT", "/v1/policies/a.*",
		`{"pattern":"a.*","max_attempts":0,"default_expiry":"never","ordered":false,"retry_delay":0}`).expect(200)
	policy := decode[wire.Queue](c.get("/v1/queues/a.b")).Policy
	equal(t, fmt.Sprint(*policy.MaxAttempts, *policy.DefaultExpiry, *policy.Ordered), "0 never false")
	c.do("DELETE", "/v1/policies/a.*", "").expect(204)
	equal(t, c.get("/v1/policies").body,
		`{"policies":[{"pattern":">","default_expiry":"1h","max_attempts":3,"ordered":true}]}`+"\n")
}

func TestListsAndPeeksComeInPagesAndAPurgeEmptiesThem(t *testing.T) {
	c := newProject(t)
	ids := []string{c.push("a", "1"), c.push("a?delay=1h", "2"), c.push("b", "3")}
	queues := decode[wire.QueuePage](c.get("/v1/queues?max=1").expect(200))
	equal(t, fmt.Sprint(len(queues.Queues), queues.Totals.Ready, queues.Totals.Delayed), "1 2 1")
	equal(t, decode[wire.QueuePage](c.get("/v1/queues?after=" + *queues.Next)).Queues[0].Subject, "b")
	page := decode[wire.MessagePage](c.get("/v1/queues/a/messages?max=1").expect(200))
	equal(t, c.get("/v1/queues/a/messages?after="+*page.Next).only().ID, ids[1])
	equal(t, decode[wire.Purged](c.do("DELETE", "/v1/queues/a?state=delayed", "").expect(200)).Deleted, 1)
	equal(t, c.get("/v1/queues/a/messages").only().ID, ids[0])
}

func TestTheFeedCanBeFollowed(t *testing.T) {
	c := newProject(t)
	c.push("a", "1")
	first := decode[wire.Events](c.get("/v1/events?since=2000-01-01T00:00:00+01:00").expect(200))
	next := c.begin("GET", "/v1/events?wait=30s&pattern=b&after="+first.Next, "")
	c.push("a", "2")
	id := c.push("b", "3")
	equal(t, decode[wire.Events](next().expect(200)).Events[0].IDs, []string{id})
	c.get("/v1/events?after=99").refused(wire.CodeInvalidRequest, "cursor")
}

func TestAQueuedRequestThatFailsNamesItself(t *testing.T) {
	c := newProject(t)
	asked := c.begin("POST", "/v1/queues/q/request?wait=30s", "1")
	m := c.lock("q?wait=30s").only()
	c.post("/v1/replies/"+m.ReplyTo, `{"error":{"message":"jammed","details":{"bay":2}}}`).expect(204)
	p := asked().refused(wire.CodeRejected, "jammed")
	equal(t, p.ID+string(p.Details), m.ID+`{"bay":2}`)
	c.post("/v1/queues/q/request?wait=30s&expiry=50ms", "1").refused(wire.CodeNoReply, "expire")
}

func TestALockDeletesFirst(t *testing.T) {
	c := newProject(t)
	c.post("/v1/queues", batchOf(2, `{"subject":"q","payload":1}`)).expect(201)
	first := c.lock("q").only()
	answer := decode[wire.Messages](c.post("/v1/queues/q/lock", `{"delete":["`+first.Receipt+`","nonsense"]}`).expect(200))
	equal(t, answer.Failed, []string{"nonsense"})
	equal(t, c.counts("q"), wire.Counts{Locked: 1})
	equal(t, c.post("/v1/queues/q/lock", `{"delete":["nonsense"]}`).body, `{"messages":[],"failed":["nonsense"]}`+"\n")

	waiting := c.begin("POST", "/v1/queues/q/lock?wait=30s", `{"delete":["`+answer.Messages[0].Receipt+`"]}`)
	eventually(t, "the delete, while the call waits", func() bool { return c.counts("q") == wire.Counts{} })
	id := c.push("q", "3")
	equal(t, waiting().only().ID, id)
}

func TestAMessageIsFoundByItsIDAndARedriveCountsWhatItLeaves(t *testing.T) {
	c := newProject(t)
	id := c.push("q?expiry=2s", "1")
	m := c.lock("q").only()
	c.post("/v1/locks/release", `{"receipts":["`+m.Receipt+`"],"dead":true}`).expect(200)
	equal(t, decode[wire.Message](c.get("/v1/messages/"+id).expect(200)).State, wire.StateDead)
	c.as(wire.RoleService, `"receive":["other"]`).get("/v1/messages/" + id).refused(wire.CodeForbidden)
	c.awaitTime(m.ExpiresAt)
	equal(t, c.post("/v1/queues/q/redrive", "").body, `{"redriven":0,"expired":1}`+"\n")
	c.do("DELETE", "/v1/queues/q?state=all", "").expect(200)
	c.get("/v1/messages/" + id).refused(wire.CodeNotFound)
}
