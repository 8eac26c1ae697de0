package server_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/wire"
)

func checkpointedBatch(version int, value string) string {
	return fmt.Sprintf(`{"messages":[{"subject":"rows","payload":1}],"checkpoint":{"name":"feed","version":%d,"value":%s}}`,
		version, value)
}

func TestABatchIsStoredOnlyWithTheCheckpointThatWasRead(t *testing.T) {
	c := newProject(t)
	device := c.as(wire.RoleDevice).follower()
	absent := decode[wire.Checkpoint](device.get("/v1/checkpoints/feed").expect(200))
	equal(t, absent, wire.Checkpoint{Name: "feed", Now: absent.Now})
	equal(t, time.Since(absent.Now.Time).Abs() < time.Minute, true)
	keyed := device.with(wire.HeaderIdempotencyKey, "first")
	ids := decode[wire.PushedBatch](keyed.post("/v1/queues", checkpointedBatch(0, `{"row": 17}`)).expect(201)).IDs
	keyed.post("/v1/queues", checkpointedBatch(0, `{"row": 17}`)).expect(201)
	keyed.post("/v1/queues", checkpointedBatch(1, `{"row": 17}`)).refused(wire.CodeKeyReused)
	device.post("/v1/queues", checkpointedBatch(0, "18")).refused(wire.CodeChanged, "version 1, not 0")
	equal(t, c.counts("rows").Ready, 1)
	stored := decode[wire.Checkpoint](device.get("/v1/checkpoints/feed"))
	equal(t, []any{stored.Version, string(stored.Value), stored.IDs}, []any{int64(1), `{"row": 17}`, ids})

	device.do("PUT", "/v1/checkpoints/feed", `{"version":1,"value":19}`).expect(204)
	device.do("PUT", "/v1/checkpoints/feed", `{"version":1,"value":20}`).refused(wire.CodeChanged)
	device.do("DELETE", "/v1/checkpoints/feed", "").expect(204)
	equal(t, decode[wire.Checkpoint](device.get("/v1/checkpoints/feed")).Version, 0)
}

func TestACheckpointBelongsToItsToken(t *testing.T) {
	c := newProject(t)
	one := c.as(wire.RoleDevice)
	other := c.as(wire.RoleDevice)
	one.post("/v1/queues", checkpointedBatch(0, `"one"`)).expect(201)
	other.post("/v1/queues", checkpointedBatch(0, `"other"`)).expect(201)
	other.do("DELETE", "/v1/checkpoints/feed", "").expect(204)
	other.do("PUT", "/v1/checkpoints/second", `{"version":0,"value":1}`).expect(204)
	path := "/v1/checkpoints/feed?token=" + decode[wire.Token](one.get("/v1/whoami")).ID
	other.get(path).refused(wire.CodeForbidden)
	other.do("DELETE", path, "").refused(wire.CodeForbidden)
	equal(t, string(decode[wire.Checkpoint](c.get(path)).Value), `"one"`)

	first := decode[wire.CheckpointPage](c.follower().get("/v1/checkpoints?max=1").expect(200))
	second := decode[wire.CheckpointPage](c.get("/v1/checkpoints?max=1&after=" + url.QueryEscape(*first.Next)))
	equal(t, []any{first.Checkpoints[0].Name != second.Checkpoints[0].Name, second.Next == nil}, []any{true, true})
	c.do("DELETE", path, "").expect(204)
	equal(t, decode[wire.Checkpoint](one.get("/v1/checkpoints/feed")).Version, 0)
}

func TestOnlyTheLockThatMadeACarriersMarkTakesItBack(t *testing.T) {
	c := newProject(t).follower()
	c.post("/v1/queues", batchOf(1, `{"subject":"rows","payload":1}`)).expect(201)
	lock := func(carrier string) wire.Message {
		return decode[wire.Messages](c.lock("rows?run=true&lease=1s&wait=10s&carrier=" + carrier).expect(200)).Messages[0]
	}
	lockAndRelease := func(carrier string) (inDoubt bool) {
		message := lock(carrier)
		c.post("/v1/locks/release?count=false", fmt.Sprintf(`{"receipts":[%q]}`, message.Receipt))
		return message.InDoubt
	}
	equal(t, []bool{lockAndRelease("one"), lockAndRelease("other")}, []bool{false, false})
	lock("one") // This lock lapses.
	equal(t, []bool{lockAndRelease("other"), lockAndRelease("one"), lockAndRelease("other")}, []bool{true, false, true})
}

func TestABadCheckpointOrRunOptionIsRefused(t *testing.T) {
	c := newProject(t)
	c.post("/v1/queues", checkpointedBatch(-1, "1")).refused(wire.CodeInvalidRequest, "version")
	c.post("/v1/queues", checkpointedBatch(0, `"`+strings.Repeat("x", wire.MaxPayloadBytes)+`"`)).refused(wire.CodeTooLarge)
	c.post("/v1/queues", strings.Replace(checkpointedBatch(0, "1"), "feed", "a b", 1)).refused(wire.CodeInvalidSubject, "checkpoint")
	c.do("PUT", "/v1/checkpoints/feed", `{"version":0}`).refused(wire.CodeInvalidRequest, "value")
	c.post("/v1/queues?requests=true&import=true", batchOf(1, `{"subject":"rows","payload":1}`)).refused(wire.CodeInvalidRequest)
	c.post("/v1/queues?requests=true", batchOf(1, `{"subject":"rows","payload":1,"entity":"e","if_waiting":"keep"}`)).
		refused(wire.CodeInvalidRequest, "kept")
	c.lock("rows?consumer=a+b").refused(wire.CodeInvalidSubject)
	c.lock("rows?run=true&carrier=a+b").refused(wire.CodeInvalidSubject)
	c.lock("rows?carrier=a").refused(wire.CodeInvalidRequest, "run=true")
	c.post("/v1/queues?sent_at=soon", batchOf(1, `{"subject":"rows","payload":1}`)).refused(wire.CodeInvalidRequest, "sent_at")
	c.take("rows?run=true").refused(wire.CodeInvalidRequest, "run")
	c.post("/v1/locks/release?delay=1s&at=2030-01-01T00:00:00Z", `{"receipts":["r"]}`).refused(wire.CodeInvalidRequest, "give one")
	equal(t, c.counts("rows"), wire.Counts{})
}

func TestARunHoldsItsQueueUntilItIsSettledOrDetached(t *testing.T) {
	c := newProject(t).follower()
	ids := decode[wire.PushedBatch](c.post("/v1/queues", batchOf(3, `{"subject":"rows","payload":1,"entity":"e","hops":2}`))).IDs
	last := c.push("rows", "2")
	run := c.lock("rows?run=true&max=2&consumer=copier").messages()
	equal(t, []any{run[0].ID, run[1].ID, run[1].Attempts, run[1].Hops}, []any{ids[0], ids[1], 0, 2})
	equal(t, len(c.lock("rows").messages()), 0)
	equal(t, *decode[wire.Queue](c.get("/v1/queues/rows")).Available, 0)

	waiting := c.begin("POST", "/v1/queues/rows/lock?wait=20s", "")
	at := wire.Time{Time: time.Now().Add(time.Hour).Truncate(time.Second)}
	c.post("/v1/locks/release?count=false&at="+at.String(), fmt.Sprintf(`{"receipts":[%q]}`, run[1].Receipt)).expect(200)
	c.post("/v1/locks/extend?detach=true", fmt.Sprintf(`{"receipts":[%q]}`, run[0].Receipt)).expect(200)
	equal(t, waiting().only().ID, last)
	equal(t, decode[wire.Message](c.get("/v1/messages/"+ids[1])).ReadyAt.String(), at.String())

	unnamed := decode[wire.ConsumerPage](c.get("/v1/consumers?max=1"))
	named := decode[wire.ConsumerPage](c.get("/v1/consumers?max=1&after=" + url.QueryEscape(*unnamed.Next)))
	equal(t, []string{unnamed.Consumers[0].Name, named.Consumers[0].Name}, []string{"", "copier"})
}
