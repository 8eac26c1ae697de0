package server_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
)

func (c caller) status(id string) wire.Status {
	c.t.Helper()
	return decode[wire.Status](c.get("/v1/messages/" + id + "/status").expect(200))
}

func (c caller) cancel(id string) answer { return c.post("/v1/messages/"+id+"/cancel", "") }

// awaitStatus begins a call that waits until a message's status is no longer the present one.
func (c caller) awaitStatus(id string) func() wire.Status {
	c.t.Helper()
	call := c.begin("GET", "/v1/messages/"+id+"/status?wait=60s&after="+c.status(id).Cursor, "")
	return func() wire.Status { return decode[wire.Status](call().expect(200)) }
}

func (c caller) watch(wait string, messages ...wire.Message) func() wire.Watched {
	var body wire.Receipts
	for _, m := range messages {
		body.Receipts = append(body.Receipts, m.Receipt)
	}
	text, _ := json.Marshal(body)
	call := c.begin("POST", "/v1/locks/watch?wait="+wait, string(text))
	return func() wire.Watched { return decode[wire.Watched](call().expect(200)) }
}

func (c caller) report(m wire.Message, progress string) answer {
	return c.post("/v1/locks/extend", `{"receipts":["`+m.Receipt+`"],"progress":`+progress+`}`)
}

// jobOptions returns a message's own rules and its progress, as the API writes them.
func jobOptions(m wire.Message) string {
	text, _ := json.Marshal([]any{m.MaxAttempts, m.RetryDelay, m.MaxRun, m.Progress})
	return string(text)
}

func TestAnAttemptEndsAtItsMaxRun(t *testing.T) {
	c := newProject(t)
	c.policy("q", `{"max_run":"1s"}`)
	equal(t, decode[wire.Queue](c.get("/v1/queues/q")).Policy.MaxRun.String(), "1s")
	id := c.push("q?max_attempts=1", "1")
	c.push("q?max_run=never", "2")
	locked := c.lock("q?max=2").messages()
	limited, unlimited := locked[0], locked[1]
	equal(t, []any{limited.LockedUntil, unlimited.RunUntil.IsZero()}, []any{limited.RunUntil, true})

	equal(t, c.watch("30s", limited, unlimited)(), wire.Watched{Cancelled: []string{}, Lost: []string{limited.Receipt}})
	c.settle("extend?lease=1h", limited).refused(wire.CodeLockLost)
	status := c.status(id)
	equal(t, []any{status.State, status.Reason}, []any{wire.StateDead, "max_run exceeded"})
}

func TestEveryPathCarriesAJobsOptions(t *testing.T) {
	c := newProject(t)
	const (
		options = "max_attempts=0&retry_delay=0&max_run=1h"
		fields  = `"max_attempts":0,"retry_delay":0,"max_run":"1h"`
		shown   = `[0,"0s","1h",`
	)
	c.put("/v1/bindings/copies", `{"from":["pushed"]}`).expect(200)
	c.push("pushed?"+options, "1")
	c.post("/v1/queues", `{"messages":[{"subject":"batch","payload":1,`+fields+`}]}`).expect(201)
	c.post("/v1/queues/asked/request?"+options, "1").expect(202)
	schedule := c.put("/v1/schedules/s", `{"every":"1s","message":{"subject":"scheduled","payload":1,`+fields+`}}`).expect(200)
	equal(t, decode[wire.Schedule](schedule).Message.MaxRun.String(), "1h")
	for _, queue := range []string{"copies", "batch", "asked", "scheduled"} {
		equal(t, queue+jobOptions(c.lock(queue+"?wait=10s").only()), queue+shown+"null]")
	}
	c.do("DELETE", "/v1/schedules/s", "").expect(204)

	m := c.lock("pushed").only()
	c.report(m, `{"rows":40}`).expect(200)
	c.settle("release", m).expect(200)
	c.post("/v1/queues/pushed/move?state=all&to=replayed&keep=true", "").expect(200)
	c.post("/v1/queues/pushed/move?state=all&to=moved", "").expect(200)
	c.post("/v1/queues?import=true", batchOf(1, `{"subject":"imported","payload":1,"progress":{"rows":40},`+fields+`}`)).
		expect(201)
	equal(t, jobOptions(c.lock("replayed").only()), shown+"null]")
	for _, queue := range []string{"moved", "imported"} {
		equal(t, jobOptions(c.get("/v1/queues/"+queue+"/messages").only()), shown+`{"rows":40}]`)
		equal(t, decode[wire.Queue](c.get("/v1/queues/"+queue)).Bytes, int64(len(`1{"rows":40}`)))
	}

	keyed := c.with(wire.HeaderIdempotencyKey, "k")
	keyed.push("keyed?"+options, "1")
	for _, other := range []string{
		"max_attempts=1&retry_delay=0&max_run=1h", "max_attempts=0&max_run=1h", "max_attempts=0&retry_delay=0",
	} {
		keyed.post("/v1/queues/keyed/messages?"+other, "1").refused(wire.CodeKeyReused)
	}
}

func TestBadInputAboutAJobIsNamed(t *testing.T) {
	c := newProject(t)
	for option, accepts := range map[string]string{
		"max_run=999ms": "at least 1s", "max_run=0": "at least 1s", "max_run=soon": "a number and a unit",
		"max_attempts=-1": "0 to", "max_attempts=few": "whole number", "retry_delay=never": "0s to",
	} {
		name, value, _ := strings.Cut(option, "=")
		c.post("/v1/queues/q/messages?"+option, "1").refused(wire.CodeInvalidRequest, name, accepts)
		if name != "max_attempts" {
			value = `"` + value + `"`
		} else if value == "few" {
			value = "1.5"
		}
		c.post("/v1/queues", batchOf(1, `{"subject":"q","payload":1,"`+name+`":`+value+`}`)).
			refused(wire.CodeInvalidRequest, name, accepts)
	}
	c.put("/v1/policies/q", `{"max_run":"10ms"}`).refused(wire.CodeInvalidRequest, "max_run", "at least 1s")
	c.post("/v1/queues", batchOf(1, `{"subject":"q","payload":1,"progress":1}`)).refused(wire.CodeInvalidRequest, "progress")
	equal(t, c.counts("q"), wire.Counts{})

	id := c.push("q", "1")
	m := c.lock("q").only()
	largest := `"` + strings.Repeat("x", wire.MaxProgressBytes-2) + `"`
	c.report(m, "["+largest+"]").refused(wire.CodeInvalidRequest, "progress", "1024")
	c.post("/v1/queues?import=true", batchOf(1, `{"subject":"q","payload":1,"progress":[`+largest+`]}`)).
		refused(wire.CodeInvalidRequest, "progress", "1024")
	c.post("/v1/locks/release", `{"receipts":["`+m.Receipt+`"],"progress":1}`).refused(wire.CodeInvalidRequest, "progress")
	c.get("/v1/messages/"+id+"/status?after=7").refused(wire.CodeInvalidRequest, "after", "cursor")
	c.get("/v1/messages/"+id+"/status?wait=61s").refused(wire.CodeInvalidRequest, "wait")
	c.post("/v1/locks/watch", `{"receipts":[]}`).refused(wire.CodeInvalidRequest, "receipts", "1 to 1000")
	c.get("/v1/messages/nonsense/status").refused(wire.CodeNotFound)
	c.cancel("nonsense").refused(wire.CodeNotFound)
	equal(t, c.watch("30s", wire.Message{Receipt: "nonsense"})().Lost, []string{"nonsense"})

	c.put("/v1/projects/"+c.header.Get(wire.HeaderProject), `{"max_bytes":1024}`).expect(200)
	c.report(m, largest).refused(wire.CodeProjectFull)
	equal(t, c.status(id).Progress, nil)
	c.settle("extend", m).expect(200)
}

func TestAConfinedTokenLearnsNothingOfAnotherSubjectsJob(t *testing.T) {
	c := newProject(t)
	ended := c.push("secret", "1")
	c.take("secret").only()
	stored := c.push("secret", "2")
	m := c.lock("secret").only()
	stranger := c.as(wire.RoleDevice, `"send":["own"]`, `"receive":["own"]`)
	unknown := stranger.get("/v1/messages/nonsense/status").body
	for _, id := range []string{stored, ended} {
		equal(t, []string{stranger.get("/v1/messages/" + id + "/status").body, stranger.cancel(id).body}, []string{unknown, unknown})
	}
	equal(t, stranger.watch("30s", m)().Lost, []string{m.Receipt})
	stranger.report(m, "1").refused(wire.CodeLockLost)
	equal(t, c.watch("0", m)(), wire.Watched{Cancelled: []string{}, Lost: []string{}})

	equal(t, c.as(wire.RoleDevice, `"send":["secret"]`, `"receive":[]`).status(ended).State, wire.StateDone)
	c.as(wire.RoleDevice, `"send":[]`, `"receive":["secret"]`).cancel(stored).expect(200)
	equal(t, decode[wire.Message](c.get("/v1/messages/"+stored)).Cancelling, true)
}

func TestTheAskerOfACancelledRequestIsTold(t *testing.T) {
	c := newProject(t)
	id := decode[wire.Answer](c.post("/v1/queues/q/request", "1").expect(202)).ID
	asker := c.begin("GET", "/v1/requests/"+id+"?wait=60s", "")
	first := c.cancel(id).expect(200)
	equal(t, decode[wire.Status](first).State, wire.StateCancelled)
	equal(t, asker().refused(wire.CodeCancelled).ID, id)
	equal(t, c.cancel(id).body, first.body)
}

func TestWaitsForAJobAreWoken(t *testing.T) {
	t.Parallel()
	cluster := servertest.Start(t, 3)
	// A call that is never woken would answer with the old status as its wait ends.
	awaiting := func(c caller, messages int) { c.awaitMetric(fmt.Sprint("busq_awaited_messages ", messages)) }

	t.Run("on each node, by each change", func(t *testing.T) {
		for node := range 3 {
			c := adminOf(t, cluster).on(node)
			other := c.on(node + 1)
			id := decode[wire.Answer](c.post("/v1/queues/steps/request", "1").expect(202)).ID
			after := func(change func()) string {
				call := c.awaitStatus(id)
				awaiting(c, 1)
				change()
				status := call()
				return fmt.Sprintf("%s %d %s %s", status.State, status.Attempts, status.Progress, status.Result)
			}
			var m wire.Message
			equal(t, after(func() { m = other.lock("steps").only() }), "locked 1  ")
			equal(t, after(func() {
				other.settle("extend", m).expect(200)
				other.report(m, "50").expect(200)
			}), "locked 1 50 ")
			equal(t, after(func() { other.post("/v1/replies/"+m.ReplyTo, `{"payload":"file"}`).expect(204) }), `done 1 50 "file"`)
			awaiting(c, 0)
		}
	})

	t.Run("by time, and not for nothing", func(t *testing.T) {
		c := adminOf(t, cluster).follower()
		id := c.push("late?delay=1s", "1")
		equal(t, c.awaitStatus(id)().State, wire.StateReady)
		before := c.status(id)
		equal(t, decode[wire.Status](c.get("/v1/messages/"+id+"/status?wait=50ms&after="+before.Cursor).expect(200)), before)
	})

	t.Run("through an election", func(t *testing.T) {
		c := adminOf(t, cluster).follower()
		c.post("/v1/queues", batchOf(wire.MaxBatch, `{"subject":"many","payload":1}`)).expect(201)
		held := c.lock("many?max=1000").messages()
		last := held[len(held)-1]
		watch := c.watch("60s", held...)
		status := c.awaitStatus(last.ID)
		awaiting(c, len(held)+1)
		cluster.Nodes[cluster.Leader(t)].Kill()
		eventually(t, "the cancel succeeds", func() bool { return c.cancel(last.ID).status == 200 })
		cancelledAt := time.Now()
		equal(t, watch(), wire.Watched{Cancelled: []string{last.Receipt}, Lost: []string{}})
		t.Log("the watch heard of the cancel after", time.Since(cancelledAt))
		c.settle("release", last).expect(200)
		equal(t, status().State, wire.StateCancelled)
	})
}
