package server_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/raft"
)

// subscribe makes a subscription that other tests' broadcasts do not reach, and
// returns its path.
func (c caller) subscribe(pattern string, fields ...string) string {
	c.t.Helper()
	body := strings.Join(append(fields, fmt.Sprintf(`"patterns":[%q],"broadcasts":false`, pattern)), ",")
	return "/v1/subscriptions/" + decode[wire.Subscribed](c.post("/v1/subscriptions", "{"+body+"}").expect(201)).ID
}

func (c caller) poll(subscription string, after uint64) wire.Poll {
	c.t.Helper()
	return decode[wire.Poll](c.get(fmt.Sprintf("%s/messages?max=1000&wait=25s&after=%d", subscription, after)).expect(200))
}

// hear polls until it has some number of messages.
func (c caller) hear(subscription string, after uint64, count int) (messages []wire.BusMessage) {
	c.t.Helper()
	for len(messages) < count {
		poll := c.poll(subscription, after)
		equal(c.t, []any{len(poll.Messages) > 0, poll.Dropped}, []any{true, uint64(0)})
		messages = append(messages, poll.Messages...)
		after = poll.Cursor
	}
	equal(c.t, len(messages), count)
	return messages
}

func (c caller) send(subject, payload string) int {
	c.t.Helper()
	return decode[wire.Sent](c.post("/v1/bus/"+subject, payload).expect(202)).Receivers
}

func TestABusMessageArrivesAsItWasSent(t *testing.T) {
	c := newProject(t)
	subscription := c.on(1).subscribe("whole.>")
	payload := "{\"n\": 9007199254740993,\r\n\"n\":1.10,\"<&>\":\"\u2028\"}"
	largest := `"` + strings.Repeat("é", wire.MaxPayloadBytes/2-1) + `"`
	c = c.on(0)
	c.with("Busq-Meta-Shift", "night").send("whole.a?hops=8", payload)
	c.send("whole.b?text=true&scope=project", "a\nb")
	c.post("/v1/bus", `{"messages":[{"subject":"whole.c","payload":`+largest+
		`,"scope":"project","meta":{"k":"v"},"hops":1}]}`).expect(202)

	project := c.header.Get(wire.HeaderProject)
	heard := c.on(2).hear(subscription, 0, 3)
	for i := range heard {
		equal(t, heard[i].SentAt.IsZero(), false)
		heard[i].SentAt = wire.Time{}
		equal(t, heard[i].By, "admin")
		heard[i].By = ""
	}
	equal(t, heard, []wire.BusMessage{
		{
			Seq: 1, Subject: "whole.a", Payload: json.RawMessage(payload), Project: project, Scope: wire.ScopeAll, Hops: 8,
			Meta: map[string]string{"shift": "night"},
		},
		{Seq: 2, Subject: "whole.b", Payload: json.RawMessage(`"a\nb"`), Project: project, Scope: wire.ScopeProject},
		{
			Seq: 3, Subject: "whole.c", Payload: json.RawMessage(largest), Project: project, Scope: wire.ScopeProject,
			Hops: 1, Meta: map[string]string{"k": "v"},
		},
	})
}

func TestABurstBetweenPollsIsSeenOnceAndInOrder(t *testing.T) {
	c := newProject(t)
	subscription := c.on(1).subscribe("burst")
	c.get(subscription + "/messages").expect(200)
	for i := range 1000 {
		c.on(0).send("burst?scope=project", strconv.Itoa(i))
	}
	for i, m := range c.on(2).hear(subscription, 0, 1000) {
		equal(t, []any{m.Seq, string(m.Payload)}, []any{uint64(i + 1), strconv.Itoa(i)})
	}
	equal(t, c.get(subscription+"/messages?after=1000").expect(200).body, `{"messages":[],"cursor":1000,"dropped":0}`+"\n")
}

func TestACursorThatWasNeverGivenOutIsRefused(t *testing.T) {
	c := newProject(t)
	subscription := c.subscribe("cursor")
	c.send("cursor", "1")
	for _, after := range []string{"1", "99999", "-1", "latest"} {
		c.get(subscription+"/messages?after="+after).refused(wire.CodeInvalidRequest, "cursor")
		c.with("Accept", "text/event-stream").with("Last-Event-ID", after).get(subscription+"/messages").
			refused(wire.CodeInvalidRequest, "cursor")
	}
}

func TestOnlyAResponderAnswersOnASharedSubject(t *testing.T) {
	c := newProject(t)
	listener := c.on(1).subscribe("shared")
	responder := c.on(2).subscribe("shared", `"requests":true`, `"queued":false`)
	id := c.push("shared", `"stored"`)
	asked := c.on(0).begin("POST", "/v1/bus/shared/request?timeout=30s", `"asked"`)
	request := c.hear(responder, 0, 1)[0]
	equal(t, []any{string(request.Payload), request.Deadline.Sub(request.SentAt.Time).String()}, []any{`"asked"`, "30s"})
	c.on(1).post("/v1/replies/"+request.ReplyTo, `{"payload":1.10}`).expect(204)
	equal(t, decode[wire.Response](asked().expect(200)), wire.Response{
		Payload: json.RawMessage("1.10"), Project: request.Project, By: "admin",
	})
	c.post("/v1/replies/"+request.ReplyTo, `{"payload":2}`).refused(wire.CodeRequestGone)

	c.on(1).do("DELETE", responder, "").expect(204)
	c.on(0).post("/v1/bus/shared/request", "1").refused(wire.CodeNoReceiver, "no receiver is listening for this request")
	equal(t, c.hear(listener, 0, 1)[0].QueuedID, id)
	equal(t, c.take("shared?max=9").only().ID, id)
}

func TestAnErrorReplyReachesTheAsker(t *testing.T) {
	c := newProject(t)
	responder := c.on(1).subscribe("failing", `"requests":true`)
	for i, test := range []struct {
		reply           string
		code            wire.Code
		detail, details string
	}{
		{`{}`, wire.CodeRejected, "request rejected", ""},
		{`{"message":"boom","details":{"n": 1.10}}`, wire.CodeRejected, "boom", `{"n": 1.10}`},
		{`{"code":"no_reply","message":"it crashed"}`, wire.CodeNoReply, "it crashed", ""},
		{`{"code":"receiver_busy"}`, wire.CodeReceiverBusy, "receiver is busy", ""},
	} {
		asked := c.on(0).begin("POST", "/v1/bus/failing/request?timeout=30s", "1")
		c.on(2).post("/v1/replies/"+c.hear(responder, uint64(i), 1)[0].ReplyTo, `{"error":`+test.reply+`}`).expect(204)
		problem := asked().refused(test.code)
		equal(t, []string{problem.Detail, string(problem.Details)}, []string{test.detail, test.details})
	}
	c.post("/v1/bus/failing/request?timeout=100ms", "1").refused(wire.CodeTimeout, "request timed out waiting for a reply")
}

func TestEachRequestAndReplyOfABatchEndsAlone(t *testing.T) {
	type outcomes struct {
		Outcomes []struct {
			Index   int            `json:"index"`
			Payload jsontext.Value `json:"payload"`
			Error   wire.Problem   `json:"error"`
		} `json:"outcomes"`
	}
	summary := func(a answer) map[int]string {
		byIndex := map[int]string{}
		for _, o := range decode[outcomes](a.expect(200)).Outcomes {
			byIndex[o.Index] = string(o.Payload) + string(o.Error.Code) + string(o.Error.Details)
		}
		return byIndex
	}
	c := newProject(t)
	responder := c.on(1).subscribe("batch.*", `"requests":true`)
	asked := c.on(0).begin("POST", "/v1/requests", `{"requests":[{"subject":"batch.good","payload":1,"timeout":"30s"},
		{"subject":"absent","payload":1,"scope":"project"},{"subject":"batch.bad","payload":1,"timeout":"30s"}]}`)
	replyTo := map[string]string{}
	for _, m := range c.hear(responder, 0, 2) {
		replyTo[m.Subject] = m.ReplyTo
	}
	c.post("/v1/queues/later/request", "1").expect(202)
	replied := c.on(2).post("/v1/replies", `{"replies":[{"reply_to":"`+replyTo["batch.good"]+`","payload":[1.10,
 2]},{"reply_to":"b1","payload":1},{"reply_to":"`+replyTo["batch.bad"]+`","error":{"details":7}},
		{"reply_to":"`+c.lock("later").only().ReplyTo+`","payload":1}]}`)
	equal(t, summary(replied), map[int]string{0: "", 1: "request_gone", 2: "", 3: ""})
	equal(t, summary(asked()), map[int]string{0: "[1.10,\n 2]", 1: "no_receiver", 2: "rejected7"})
	equal(t, c.counts("later"), wire.Counts{})
	equal(t, summary(c.post("/v1/requests", `{"requests":[{"subject":"batch.slow","payload":1,"timeout":"100ms"}]}`)),
		map[int]string{0: "timeout"})
}

func TestTheBusRefusesBadInput(t *testing.T) {
	c := newProject(t)
	subscription := c.subscribe("input")
	for _, test := range []struct {
		path, body string
		code       wire.Code
		mention    string
	}{
		{"bus/input.*", "1", wire.CodeInvalidSubject, "wildcards"},
		{"bus/input?scope=user", "1", wire.CodeInvalidRequest, "all or project"},
		{"bus/input?hops=9", "1", wire.CodeHopLimit, "9 hops"},
		{"bus/input/request?timeout=99ms", "1", wire.CodeInvalidRequest, "100ms"},
		{"bus", `{"messages":[]}`, wire.CodeInvalidRequest, "empty"},
		{
			"bus", `{"messages":[{"subject":"input","payload":1},{"subject":"input","payload":1,"scope":""}]}`,
			wire.CodeInvalidRequest, "messages[1].scope",
		},
		{"subscriptions", `{"patterns":[]}`, wire.CodeInvalidRequest, "empty"},
		{"subscriptions", `{"patterns":["a.>.b"]}`, wire.CodeInvalidSubject, "last segment"},
		{"subscriptions", `{"patterns":["a"],"group":"` + strings.Repeat("g", 201) + `"}`, wire.CodeInvalidRequest, "200 bytes"},
		{"subscriptions", `{"patterns":["a"` + strings.Repeat(`,"a"`, 1000) + `]}`, wire.CodeTooLarge, "patterns"},
		{"bus", `{"messages":[{"subject":"","payload":1}]}`, wire.CodeInvalidSubject, "messages[0].subject"},
		{"requests", `{"requests":[]}`, wire.CodeInvalidRequest, "empty"},
		{
			"requests", `{"requests":[{"subject":"input","payload":1,"timeout":"99ms"}]}`, wire.CodeInvalidRequest,
			"requests[0].timeout",
		},
		{"replies", `{"replies":[]}`, wire.CodeInvalidRequest, "empty"},
		{"replies", `{"replies":[{"payload":1}]}`, wire.CodeInvalidRequest, "reply_to"},
		{"replies", `{"replies":[{"reply_to":"b1"}]}`, wire.CodeInvalidRequest, "exactly one"},
		{"replies/b1", `{}`, wire.CodeInvalidRequest, "exactly one"},
		{"replies/b1", `{"payload":null,"error":{}}`, wire.CodeInvalidRequest, "exactly one"},
		{"replies/b1", `{"error":{"code":"oops"}}`, wire.CodeInvalidRequest, "error.code"},
		{"replies/b1", `{"error":{"message":"` + strings.Repeat("m", 70_000) + `"}}`, wire.CodeTooLarge, "error.message"},
		{"replies/b1", `{"payload":null}`, wire.CodeRequestGone, "nobody is waiting"},
	} {
		c.post("/v1/"+test.path, test.body).refused(test.code, test.mention)
	}
	equal(t, len(decode[wire.Poll](c.get(subscription+"/messages").expect(200)).Messages), 0)
}

func TestAConfinedTokenIsHeldOnEveryBusRoute(t *testing.T) {
	admin := newProject(t)
	c := admin.as(wire.RoleService, `"send":["out.>"]`, `"receive":["in.>"]`, `"broadcasts":false`)
	own := c.subscribe("in.a", `"name":"mine"`)
	others := admin.subscribe(">", `"requests":true`)
	asked := admin.begin("POST", "/v1/bus/secret/request?scope=project&timeout=30s", "1")
	replyTo := "/v1/replies/" + admin.hear(others, 0, 1)[0].ReplyTo
	for _, refused := range []answer{
		c.post("/v1/bus/in.a", "1"), c.post("/v1/bus/in.a/request", "1"),
		c.post("/v1/bus", batchOf(1, `{"subject":"in.a","payload":1}`)),
		c.post("/v1/bus/out.a?scope=all", "1"), c.post("/v1/bus", batchOf(1, `{"subject":"out.a","payload":1,"scope":"all"}`)),
		c.post("/v1/subscriptions", `{"patterns":["in.a","*.a"]}`), c.do("PUT", own, `{"patterns":[">"]}`),
		c.get("/v1/bus/out.a"),
		c.post(replyTo, `{"payload":1}`),
		c.post("/v1/requests", `{"requests":[{"subject":"out.a","payload":1},{"subject":"in.a","payload":1}]}`),
	} {
		refused.refused(wire.CodeForbidden)
	}
	admin.post(replyTo, `{"payload":1}`).expect(204)
	asked().expect(200)
	c.get(others + "/messages").refused(wire.CodeSubscriptionGone)
	c.send("out.a", "1")
	equal(t, admin.hear(others, 1, 1)[0].Scope, wire.ScopeProject)

	c.do("PUT", own, `{"patterns":[]}`).expect(204)
	listed := decode[wire.Subscriptions](c.get("/v1/subscriptions").expect(200)).Subscriptions
	equal(t, []any{len(listed), listed[0].Name, listed[0].By, listed[0].Patterns}, []any{1, "mine", "test", []string{}})
}

func TestANodeIsolatesProjectsUnlessItIsToldOtherwise(t *testing.T) {
	t.Parallel()
	admin, _ := lone(t, func(config *raft.Config) { config.FS = vfs.NewMem() })
	a := admin.with(wire.HeaderProject, "a")
	b := admin.with(wire.HeaderProject, "b")
	b.post("/v1/subscriptions", `{"patterns":["pump.>"],"requests":true}`).expect(201)
	own := a.subscribe("pump.>")
	equal(t, []int{a.send("pump.stop", "1"), a.send("pump.stop?scope=all", "2")}, []int{1, 1})
	equal(t, a.hear(own, 0, 2)[0].Scope, wire.ScopeAll)
	a.post("/v1/bus/pump.stop/request", "1").refused(wire.CodeNoReceiver)
}

func TestWithBroadcastsOnlyScopeAllCrossesProjects(t *testing.T) {
	c := newProject(t)
	other := c.with(wire.HeaderProject, "other-"+c.header.Get(wire.HeaderProject)).on(1)
	other.post("/v1/subscriptions", `{"patterns":["crossing"]}`).expect(201)
	equal(t, []int{c.send("crossing", "1"), c.send("crossing?scope=project", "2")}, []int{1, 0})
}

func TestAScreenHearsJobsOnlyUnderThePatternsThatItsTokenNames(t *testing.T) {
	c := newProject(t)
	c.policy("payroll.value", `{"retain":true}`)
	plain := c.as(wire.RoleViewer)
	told := c.as(wire.RoleViewer, `"receive":["payroll.>"]`)
	plainSubscription := plain.subscribe(">")
	toldSubscription := told.subscribe("payroll.>")
	c.push("payroll.run", `"job"`)
	equal(t, string(told.hear(toldSubscription, 0, 1)[0].Payload), `"job"`)
	c.push("payroll.value", `"value"`)
	equal(t, string(plain.hear(plainSubscription, 0, 1)[0].Payload), `"value"`)
}

func TestAScreenOnlyWatchesAndSendsSlowly(t *testing.T) {
	operator := newProject(t).as(wire.RoleOperator)
	operator.subscribe("screen")
	for _, option := range []string{`"group":"g"`, `"requests":true`} {
		operator.post("/v1/subscriptions", `{"patterns":["screen"],`+option+`}`).refused(wire.CodeForbidden, "only watch")
	}
	operator.get("/v1/bus/screen?group=g").refused(wire.CodeForbidden, "only watch")
	const message = `{"subject":"screen","payload":1}`
	operator.post("/v1/bus", batchOf(101, message)).refused(wire.CodeRateLimited)
	equal(t, decode[wire.SentBatch](operator.post("/v1/bus", batchOf(100, message)).expect(202)).Receivers,
		slices.Repeat([]int{1}, 100))
	for _, path := range []string{"/v1/bus/screen", "/v1/bus/screen/request"} {
		for deadline := time.Now().Add(patience); operator.post(path, "1").status != 429; {
			if time.Now().After(deadline) {
				t.Fatalf("%s was never limited", path)
			}
		}
	}
}
