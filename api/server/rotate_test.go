package server_test

import (
	"strings"
	"testing"

	"github.com/busq/busq/api/wire"
)

// rotate returns a caller with the new secret of a token.
func (c caller) rotate(id, overlap string) caller {
	c.t.Helper()
	return c.using(decode[wire.Rotated](c.post("/v1/tokens/"+id+"/rotate?overlap="+overlap, "").expect(200)).Token)
}

func (c caller) whoami() wire.Token {
	c.t.Helper()
	return decode[wire.Token](c.get("/v1/whoami").expect(200))
}

func (c caller) awaitRefusal() {
	c.t.Helper()
	for node := range 3 {
		eventually(c.t, "the secret ends", func() bool { return c.on(node).get("/v1/whoami").status == 401 })
	}
}

func TestARotatedTokenKeepsAllButItsSecret(t *testing.T) {
	old := newProject(t).as(wire.RoleService, `"expiry":"1h"`, `"send":["q","news"]`)
	before := old.whoami()
	child := old.as(wire.RoleDevice)
	subscription := old.subscribe("news")
	id := old.with(wire.HeaderIdempotencyKey, "k").push("q", "1")

	rotated := old.rotate(before.ID, "0")
	old.get("/v1/whoami").refused(wire.CodeUnauthorized, "rotated")
	for node := range 3 {
		equal(t, rotated.on(node).whoami(), before)
	}
	old.awaitRefusal()
	equal(t, rotated.with(wire.HeaderIdempotencyKey, "k").push("q", "1"), id)
	child.send("news", "1")
	equal(t, rotated.hear(subscription, 0, 1)[0].By, "test")
	equal(t, len(decode[wire.TokenPage](rotated.get("/v1/tokens")).Tokens), 1)
}

func TestAnOldSecretAndItsWaitsLastUntilTheOverlapEnds(t *testing.T) {
	old := newProject(t).as(wire.RoleDevice)
	id := old.whoami().ID
	subscription := old.subscribe("news")
	earlyWait := old.on(0).begin("POST", "/v1/queues/q/take?wait=60s", "")
	rotated := old.rotate(id, "1h")
	old.whoami()
	old.post("/v1/tokens/"+id+"/rotate", "").refused(wire.CodeForbidden, "replaced")
	latePoll := old.on(1).begin("GET", subscription+"/messages?wait=60s", "")

	// A second rotation shortens the first one's overlap.
	newest := rotated.rotate(id, "300ms")
	newestWait := newest.begin("POST", "/v1/queues/other/take?wait=60s", "")
	equal(t, string(earlyWait().refused(wire.CodeUnauthorized).Details), `{"rotated":true}`)
	latePoll().refused(wire.CodeUnauthorized)
	rotated.awaitRefusal()
	newest.push("other", "1")
	newestWait().only()
}

func TestARotationWhoseAnswerWasLostCanBeRepeated(t *testing.T) {
	c := newProject(t)
	other := c.issue(`"role":"device"`).ID
	for _, overlap := range []string{"0", "1h"} {
		old := c.as(wire.RoleService)
		id := old.whoami().ID
		keyed := old.with(wire.HeaderIdempotencyKey, "a random key")
		first := keyed.rotate(id, overlap)
		for node := range 3 {
			first.on(node).whoami()
			equal(t, keyed.on(node).rotate(id, overlap).token, first.token)
		}
		equal(t, keyed.post("/v1/tokens/"+id+"/rotate?overlap="+overlap, "").header.Get("Idempotent-Replayed"), "true")
		keyed.post("/v1/tokens/"+id+"/rotate?overlap=5m", "").refused(wire.CodeKeyReused, "overlap")
		keyed.post("/v1/tokens/"+other+"/rotate", "").refused(wire.CodeForbidden, "replaced")
		refusal := wire.CodeForbidden
		if overlap == "0" {
			refusal = wire.CodeUnauthorized
		}
		old.post("/v1/tokens/"+id+"/rotate", "").refused(refusal)
		old.with(wire.HeaderIdempotencyKey, "a guess").post("/v1/tokens/"+id+"/rotate?overlap="+overlap, "").refused(refusal)
		c.do("DELETE", "/v1/tokens/"+id, "").expect(204)
		keyed.post("/v1/tokens/"+id+"/rotate?overlap="+overlap, "").refused(wire.CodeUnauthorized)
		first.awaitRefusal()
	}
}

func TestOnlyATokenOrWhoeverCouldRevokeItMayRotateIt(t *testing.T) {
	c := newProject(t)
	service := c.as(wire.RoleService, `"send":["a"]`)
	own := service.issue(`"role":"device"`)
	path := func(id string) string { return "/v1/tokens/" + id + "/rotate" }
	equal(t, service.rotate(own.ID, "0").whoami().ID, own.ID)
	service.post(path(c.issue(`"role":"device"`).ID), "").refused(wire.CodeForbidden, "wider")
	service.post(path(c.issue(`"role":"service","send":["a"]`).ID), "").refused(wire.CodeForbidden)
	service.post(path(c.issue(`"role":"device","project":"elsewhere"`).ID), "").refused(wire.CodeNotFound)
	service.post(path("unknown"), "").refused(wire.CodeNotFound)
	for _, role := range []wire.Role{wire.RoleViewer, wire.RoleOperator, wire.RoleDevice, wire.RoleMonitor} {
		holder := c.as(role)
		holder.post(path(own.ID), "").refused(wire.CodeForbidden, "only itself")
		holder.rotate(holder.whoami().ID, "0").whoami()
	}
	c.post(path("admin"), "").refused(wire.CodeForbidden, "BUSQ_ADMIN_TOKEN")
	for _, overlap := range []string{"31d", "never", "-1s", "soon"} {
		c.post(path(own.ID)+"?overlap="+overlap, "").refused(wire.CodeInvalidRequest, "overlap")
	}
}

func TestARequestThatItsTokenCutShortSaysThatItWasSent(t *testing.T) {
	c := newProject(t)
	responder := c.subscribe("calc", `"requests":true`)
	asker := c.as(wire.RoleDevice)
	asked := asker.begin("POST", "/v1/bus/calc/request?timeout=30s", "1")
	c.hear(responder, 0, 1)
	c.rotate(asker.whoami().ID, "0")
	equal(t, string(asked().refused(wire.CodeUnauthorized).Details), `{"sent":true}`)
}

func TestEveryWayToSendNamesItsSender(t *testing.T) {
	c := newProject(t)
	const name = `pump "7" é`
	sender := c.using(decode[wire.Issued](c.post("/v1/tokens", `{"name":"pump \"7\" é","role":"service"}`)).Token)
	c.do("PUT", "/v1/bindings/copies", `{"from":["q"]}`).expect(200)
	c.do("PUT", "/v1/policies/value", `{"retain":true}`).expect(200)
	subscription := c.subscribe("q")

	sender.push("q", "1")
	equal(t, c.hear(subscription, 0, 1)[0].By, name)
	equal(t, c.get("/v1/queues/copies/messages").only().By, name)
	c.post("/v1/queues/q/move?to=replayed&keep=true&state=ready", "").expect(200)
	c.post("/v1/queues/q/move?to=moved&state=ready", "").expect(200)
	equal(t, []string{c.take("replayed").only().By, c.lock("moved").only().By}, []string{name, name})

	sender.push("value", "1")
	equal(t, c.hear(c.subscribe("value", `"retained":true`), 0, 1)[0].By, name)
	sender.do("PUT", "/v1/schedules/tick", `{"every":"1s","message":{"subject":"ticks","payload":1}}`).expect(200)
	equal(t, c.take("ticks?wait=30s&max=1").only().By, name)
	sender.do("DELETE", "/v1/schedules/tick", "").expect(204)
	sender.post("/v1/queues?import=true", batchOf(1, `{"subject":"imported","payload":1}`)).expect(201)
	equal(t, c.take("imported").only().By, name)

	id := decode[wire.Answer](c.post("/v1/queues/asked/request", "1").expect(202)).ID
	sender.post("/v1/replies/"+sender.lock("asked").only().ReplyTo, `{"payload":2}`).expect(204)
	equal(t, decode[wire.Answer](c.get("/v1/requests/"+id).expect(200)).By, name)

	for path := range strings.FieldsSeq("/v1/queues /v1/queues?import=true /v1/bus") {
		sender.post(path, batchOf(1, `{"subject":"q","payload":1,"by":"admin"}`)).refused(wire.CodeInvalidRequest, "by")
	}
}
