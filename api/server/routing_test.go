package server_test

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/busq/busq/api/wire"
)

func TestABindingCopiesAndBelongsToWhoCouldHaveMadeIt(t *testing.T) {
	c := newProject(t)
	maker := c.as(wire.RoleService, `"send":["billing"],"receive":["orders.>"]`)
	maker.put("/v1/bindings/billing", `{"from":["orders.>",">"]}`).refused(wire.CodeForbidden)
	maker.put("/v1/bindings/billing", `{"from":[]}`).refused(wire.CodeInvalidRequest, "from")
	made := decode[wire.Binding](maker.put("/v1/bindings/billing", `{"from":["orders.>","orders.>"]}`).expect(200))
	equal(t, made, wire.Binding{
		Subject: "billing", BindingSpec: wire.BindingSpec{From: []string{"orders.>"}, WhenFull: wire.WhenFullRefuse}, By: "test",
	})
	c.put("/v1/bindings/audit", `{"from":[">"],"when_full":"skip"}`).expect(200)
	listed := decode[wire.BindingPage](maker.get("/v1/bindings").expect(200)).Bindings
	made.AsOf = listed[0].AsOf
	equal(t, listed, []wire.Binding{made})
	equal(t, *decode[wire.BindingPage](c.get("/v1/bindings?max=1").expect(200)).Next, "audit")
	c.as(wire.RoleService, `"receive":["other"]`).do("DELETE", "/v1/bindings/billing", "").refused(wire.CodeForbidden)

	listener := c.subscribe(">")
	producer := c.as(wire.RoleDevice, `"send":["orders.>"]`).with(wire.HeaderIdempotencyKey, "k")
	first := producer.post("/v1/queues/orders.placed/messages", "1").expect(201)
	equal(t, producer.post("/v1/queues/orders.placed/messages", "1").expect(201).body, first.body)
	copied := c.take("billing").only()
	equal(t, []string{copied.Origin, copied.ID}, []string{"orders.placed", (*decode[wire.Pushed](first).Copies)["billing"]})
	maker.do("DELETE", "/v1/bindings/billing", "").expect(204)
	c.push("orders.paid", "2")
	heard := c.hear(listener, 0, 2)
	equal(t, []any{heard[0].Subject, heard[1].Subject, c.counts("billing").Ready, c.counts("audit").Ready}, []any{
		"orders.placed", "orders.paid", int64(0), int64(2),
	})
}

func TestAPushWithTooManyCopiesIsTooLarge(t *testing.T) {
	c := newProject(t)
	for i := range 10 {
		c.put(fmt.Sprint("/v1/bindings/copy", i), `{"from":["q"]}`).expect(200)
	}
	c.post("/v1/queues", batchOf(910, `{"subject":"q","payload":1}`)).refused(wire.CodeTooLarge, "copies")
	c.post("/v1/queues", batchOf(30, `{"subject":"q","payload":"`+strings.Repeat("x", 250_000)+`"}`)).
		refused(wire.CodeTooLarge, "64 MiB")
	c.post("/v1/queues", batchOf(909, `{"subject":"q","payload":1}`)).expect(201)
	equal(t, c.counts("copy9").Ready, 909)
}

func TestAScreenThatOpensAmidPushesMissesNoValueAndHearsNoneTwice(t *testing.T) {
	c := newProject(t)
	c.policy("tele.*", `{"retain":true}`)
	c.push("tele.a", "0")
	c.push("private", "0")
	const last = 150
	pusher := c.leader()
	pushed := make(chan answer, last)
	go func() {
		for n := 1; n <= last; n++ {
			pushed <- pusher.post("/v1/queues/tele.a/messages", strconv.Itoa(n))
		}
	}()
	var screens []string
	for n := range last {
		(<-pushed).expect(201)
		if n%15 == 0 {
			screens = append(screens, c.on(len(screens)).subscribe(">", `"retained":true`))
		}
	}
	for _, screen := range screens {
		first := c.poll(screen, 0).Messages[0]
		from, _ := strconv.Atoi(string(first.Payload))
		for i, m := range c.hear(screen, 0, last-from+1) {
			// The first value comes as a live one if it replaced the stored one while the screen was opening.
			equal(t, []any{m.Subject, string(m.Payload), m.Retained, m.Entity},
				[]any{"tele.a", strconv.Itoa(from + i), i == 0 && first.Retained, ""})
		}
	}
	late := c.poll(c.subscribe(">", `"retained":true`), 0).Messages[0]
	equal(t, []any{string(late.Payload), late.Retained}, []any{strconv.Itoa(last), true})
	for _, fields := range []string{`"group":"g"`, `"queued":false`} {
		c.post("/v1/subscriptions", `{"patterns":[">"],"retained":true,`+fields+`}`).refused(wire.CodeInvalidRequest, "retained")
	}
}

func TestOnlyAScreenHearsACopyUnderItsRetainingQueue(t *testing.T) {
	c := newProject(t)
	c.policy("wall", `{"retain":true}`)
	c.put("/v1/bindings/wall", `{"from":["raw.*"]}`).expect(200)
	screen := c.subscribe("wall", `"retained":true`)
	plain := c.subscribe(">")
	c.push("raw.a", "1")
	c.push("raw.b", "2")
	value := c.hear(screen, 0, 2)[0]
	equal(t, []string{value.Subject, value.Entity, value.Origin, c.hear(plain, 0, 2)[1].Subject},
		[]string{"wall", "raw.a", "raw.a", "raw.b"})
}

func TestASubscriptionGetsMoreValuesThanItsBufferHolds(t *testing.T) {
	c := newProject(t)
	c.policy("tele", `{"retain":true}`)
	// The batches are small because, under the race detector, a large one takes so long to apply that the leader steps down.
	for batch := range 110 {
		drafts := make([]string, 100)
		for i := range drafts {
			drafts[i] = fmt.Sprintf(`{"subject":"tele","payload":1,"entity":"%d.%d"}`, batch, i)
		}
		c.post("/v1/queues", `{"messages":[`+strings.Join(drafts, ",")+`]}`).expect(201)
	}
	screen := c.as(wire.RoleViewer)
	subscription := screen.subscribe("tele", `"retained":true`)
	entities := map[string]bool{}
	for _, m := range screen.hear(subscription, 0, 11_000) {
		entities[m.Entity] = m.Retained
	}
	equal(t, len(entities), 11_000)

	c.push("tele?entity=door&expiry=100ms", `"open"`)
	heard := screen.hear(subscription, 11_000, 2)
	equal(t, []string{string(heard[1].Payload), heard[1].Entity, heard[1].Removed}, []string{"null", "door", "expired"})
}

func TestAMoveStopsAtALimitAndGoesOnUnderItsKey(t *testing.T) {
	c := newProject(t)
	c.policy("b", `{"max_messages":2500}`)
	for range 3 {
		c.post("/v1/queues", batchOf(1000, `{"subject":"a","payload":"`+strings.Repeat("x", 400)+`"}`)).expect(201)
	}
	first := c.get("/v1/queues/a/messages?max=1").only()
	keyed := c.with(wire.HeaderIdempotencyKey, "k")
	equal(t, *keyed.post("/v1/queues/a/move?to=b&state=all", "").refused(wire.CodeQueueFull, "2500").Moved, 2500)
	equal(t, c.take("b").only().FirstID, first.ID)
	c.take("b?max=499").expect(200)
	c.push("a", "1")
	equal(t, decode[wire.Moved](keyed.post("/v1/queues/a/move?to=b&state=all", "").expect(200)).Moved, 3000)
	equal(t, []int64{c.counts("a").Ready, c.counts("b").Ready}, []int64{1, 2500})
	keyed.post("/v1/queues/a/move?to=c&state=all", "").refused(wire.CodeKeyReused)
	equal(t, decode[wire.Moved](c.post("/v1/queues/a/move?to=c&state=all&until="+first.PushedAt.String(), "").
		expect(200)).Moved, 0)
	for options, mention := range map[string]string{"to=a&state=all": "itself", "to=b&state=locked": "locked", "to=b": "state"} {
		c.post("/v1/queues/a/move?"+options, "").refused(wire.CodeInvalidRequest, mention)
	}
}

func TestAnImportKeepsWhatAMessageWas(t *testing.T) {
	c := newProject(t)
	body := batchOf(1, `{"subject":"q","payload":1,"dead":true,"reason":"why","origin":"o","expires_at":"2090-01-01T00:00:00Z"}`)
	c.as(wire.RoleDevice).post("/v1/queues?import=true", body).refused(wire.CodeForbidden)
	c.post("/v1/queues?import=true", body).expect(201)
	c.push("other", "1")
	m := c.get("/v1/queues/q/messages").only()
	equal(t, []any{m.State, m.Reason, m.Origin, m.ExpiresAt.String()}, []any{
		wire.StateDead, "why", "o", "2090-01-01T00:00:00.000Z",
	})
	dead := decode[wire.QueuePage](c.get("/v1/queues?state=dead").expect(200))
	equal(t, []any{len(dead.Queues), dead.Totals.Counts}, []any{1, wire.Counts{Dead: 1, Bytes: 1}})
}

func TestConsumersAreListedAndTheirAbsenceIsCounted(t *testing.T) {
	c := newProject(t)
	c.push("dev.7.cmd", "1")
	c.push("dev.8.cmd", "1")
	unconsumed := `busq_queues_without_consumer{project="` + c.header.Get(wire.HeaderProject) + `"} `
	c.leader().awaitMetric(unconsumed + "2")
	device := c.as(wire.RoleDevice)
	device.settle("release", device.lock("dev.7.>").only()).expect(200)
	c.leader().awaitMetric(unconsumed + "1")
	waiting := device.begin("POST", "/v1/queues/dev.7.x/take?wait=25s", "")
	list := func(options string) wire.ConsumerPage {
		return decode[wire.ConsumerPage](c.get("/v1/consumers?" + options).expect(200))
	}
	eventually(t, "the waiting take", func() bool { return len(list("").Consumers) == 2 })
	first := list("max=1")
	second := list("after=" + url.QueryEscape(*first.Next)).Consumers[0]
	equal(t, []any{first.Consumers[0].Pattern, first.Consumers[0].Waiting, second.By, second.Waiting},
		[]any{"dev.7.>", 0, "test", 1})
	equal(t, len(list("pattern=dev.*.cmd").Consumers), 1)
	c.push("dev.7.x", "2")
	equal(t, payloads(waiting().messages()), "2")
}

func TestAProjectsLimitCountsCopies(t *testing.T) {
	c := newProject(t)
	name := c.header.Get(wire.HeaderProject)
	c.put("/v1/projects/"+name, `{"max_bytes":10}`).expect(200)
	c.put("/v1/projects/a.b", `{"max_bytes":10}`).refused(wire.CodeInvalidRequest, "project")
	c.put("/v1/bindings/copy", `{"from":["q"]}`).expect(200)
	c.post("/v1/queues/q/messages", "123456").refused(wire.CodeProjectFull, name)
	c.push("q", "12345")
	listed := decode[wire.ProjectPage](c.as(wire.RoleMonitor).get("/v1/projects?max=1000").expect(200)).Projects
	equal(t, listed[slices.IndexFunc(listed, func(p wire.Project) bool { return p.Name == name })],
		wire.Project{
			Name: name, Totals: wire.Totals{Counts: wire.Counts{Ready: 2, Bytes: 10}},
			ProjectSpec: wire.ProjectSpec{MaxBytes: 10},
		})
}
