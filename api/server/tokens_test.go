package server_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/wire"
)

func TestEveryRouteNeedsAToken(t *testing.T) {
	c := newProject(t)
	genuine := c.issue(`"role":"admin"`).Token
	for _, r := range server.Routes() {
		if r.Roles == nil {
			c.using("").get(r.Path).expect(200)
			equal(t, strings.HasPrefix(r.Path, "/v1"), false)
			continue
		}
		for _, token := range []string{
			"", "wrong", genuine[:len(genuine)-4] + "____", "busq_AAAAAAAA" + genuine[13:], c.token + "x",
		} {
			c.using(token).do(r.Method, filled(r), "").refused(wire.CodeUnauthorized)
		}
		c.using("").do(r.Method, filled(r)+"?access_token="+genuine, "").refused(wire.CodeUnauthorized)
	}
}

// The routes are spelled out here, so that a slip in the table cannot pass.
func TestEachRoleMayCallItsRoutesAndNoOthers(t *testing.T) {
	c := newProject(t)
	viewer := []string{
		"GET /v1/whoami", "GET /v1/nodes", "GET /v1/sqs-credentials", "GET /v1/bus/x", "POST /v1/subscriptions",
		"GET /v1/subscriptions/x/messages", "PUT /v1/subscriptions/x", "DELETE /v1/subscriptions/x", "POST /v1/tokens/x/rotate",
	}
	operator := slices.Concat(viewer, []string{"POST /v1/bus", "POST /v1/bus/x", "POST /v1/bus/x/request", "POST /v1/requests"})
	device := slices.Concat(operator, []string{
		"POST /v1/replies", "POST /v1/replies/x", "POST /v1/queues", "POST /v1/queues/x/messages",
		"POST /v1/queues/x/request", "GET /v1/requests/x",
		"POST /v1/queues/x/take", "POST /v1/queues/x/lock", "POST /v1/locks/delete", "POST /v1/locks/extend",
		"POST /v1/locks/release", "POST /v1/locks/watch",
		"GET /v1/messages/x/status", "POST /v1/messages/x/cancel", "GET /v1/messages/x/children",
		"GET /v1/checkpoints/x", "PUT /v1/checkpoints/x", "DELETE /v1/checkpoints/x",
	})
	service := slices.Concat(device, []string{
		"GET /v1/queues", "GET /v1/queues/x", "GET /v1/queues/x/messages", "GET /v1/queues/x/messages/x",
		"DELETE /v1/queues/x/messages/x",
		"DELETE /v1/queues/x", "POST /v1/queues/x/redrive", "GET /v1/messages/x", "GET /v1/messages/x/history",
		"GET /v1/events", "GET /v1/subscriptions",
		"GET /v1/settings", "GET /v1/policies", "POST /v1/tokens", "GET /v1/tokens", "DELETE /v1/tokens/x",
		"POST /v1/queues/x/move", "GET /v1/consumers", "GET /v1/bindings", "PUT /v1/bindings/x", "DELETE /v1/bindings/x",
		"GET /v1/sqs-queues", "PUT /v1/sqs-queues/x",
		"GET /v1/queues/x/count", "GET /v1/dead-reasons", "GET /v1/messages/x/copies", "GET /v1/projects/x",
		"GET /v1/schedules", "GET /v1/schedules/x", "PUT /v1/schedules/x", "DELETE /v1/schedules/x",
		"GET /v1/queues/x/stats", "GET /v1/stats",
	})
	monitor := []string{
		"GET /v1/whoami", "GET /v1/sqs-credentials", "GET /v1/queues", "GET /v1/queues/x", "GET /v1/cluster", "GET /metrics",
		"GET /v1/consumers", "GET /v1/projects", "GET /v1/projects/x", "GET /v1/nodes", "POST /v1/tokens/x/rotate",
		"GET /v1/queues/x/stats", "GET /v1/stats",
	}
	for role, allowed := range map[wire.Role][]string{
		"viewer": viewer, "operator": operator, "device": device, "service": service, "monitor": monitor,
	} {
		holder := c.as(role)
		for _, r := range server.Routes() {
			// The role is checked before options, so an unknown option shows that a role is allowed, without running the call.
			if a := holder.do(r.Method, filled(r)+"?stray", ""); slices.Contains(allowed, r.Method+" "+filled(r)) {
				a.refused(wire.CodeInvalidRequest, "stray")
			} else if r.Roles != nil {
				a.refused(wire.CodeForbidden, string(role))
			}
		}
	}
}

func TestEveryRouteThatNamesASubjectIsConfined(t *testing.T) {
	c := newProject(t)
	for _, limits := range []string{`"send":["y"],"receive":["y.>"]`, `"send":[],"receive":[]`} {
		confined := c.as(wire.RoleAdmin, limits)
		for _, r := range server.Routes() {
			if strings.Contains(r.Path, "{subject}") || strings.Contains(r.Path, "{pattern}") ||
				slices.Contains(r.Options, "pattern") {
				path := filled(r)
				body := ""
				if r.Method == http.MethodDelete && slices.Contains(r.Options, "state") {
					path += "?state=all"
				} else if slices.Contains(r.Options, "to") {
					path += "?state=all&to=y"
				} else if r.Method == http.MethodPut && strings.Contains(path, "bindings") {
					body = `{"from":["y.a"]}`
				} else if r.Method == http.MethodPut {
					body = "{}"
				}
				confined.do(r.Method, path, body).refused(wire.CodeForbidden)
			}
		}
		for _, path := range []string{"/v1/queues", "/v1/bus"} {
			confined.post(path, batchOf(1, `{"subject":"x","payload":1}`)).refused(wire.CodeForbidden)
		}
		confined.post("/v1/subscriptions", `{"patterns":["x"]}`).refused(wire.CodeForbidden)
		confined.get("/v1/projects").refused(wire.CodeForbidden)
		confined.get("/v1/backup").refused(wire.CodeForbidden)
		confined.get("/metrics").refused(wire.CodeForbidden)
	}
}

func TestIDsAndReceiptsDoNotEscapeALimitOrAProject(t *testing.T) {
	c := newProject(t)
	id := decode[wire.Answer](c.post("/v1/queues/x/request", "1").expect(202)).ID
	m := c.lock("x").only()
	for _, fields := range []string{`"send":["y"],"receive":["y"]`, `"send":["y"],"receive":[]`, `"project":"elsewhere"`} {
		stranger := c.as(wire.RoleService, fields)
		for _, s := range []caller{stranger.follower(), stranger.leader()} {
			for _, a := range []answer{
				s.settle("delete", m), s.settle("extend", m), s.settle("release", m),
				s.post("/v1/queues", `{"messages":[{"subject":"y","payload":1}],"delete":["`+m.Receipt+`"]}`),
				s.post("/v1/replies/"+m.ReplyTo, `{"payload":1}`), s.get("/v1/requests/" + id),
				s.get("/v1/messages/" + id + "/history"), s.get("/v1/messages/" + id + "/status"), s.cancel(id),
				s.get("/v1/queues/y/messages/" + id), s.do("DELETE", "/v1/queues/y/messages/"+id+"?force=true", ""),
			} {
				if a.err != nil || !slices.Contains([]int{403, 404, 409}, a.status) {
					t.Errorf("%s with %s: %d %s (%v)", a.call, fields, a.status, a.body, a.err)
				}
			}
		}
	}
	equal(t, c.counts("x"), wire.Counts{Locked: 1})
	c.as(wire.RoleDevice, `"receive":["x"]`).settle("delete", m).expect(200)
}

func TestOnlyAdminsAndMonitorsNameAProject(t *testing.T) {
	c := newProject(t)
	project := c.header.Get(wire.HeaderProject)
	c.push("q", "1")
	equal(t, c.as(wire.RoleMonitor).with(wire.HeaderProject, project).counts("q"), wire.Counts{Ready: 1})
	equal(t, decode[wire.Token](c.as(wire.RoleMonitor).get("/v1/whoami")).Project, wire.DefaultProject)
	c.as(wire.RoleDevice).with(wire.HeaderProject, project).get("/v1/whoami").expect(200)
	c.as(wire.RoleService).with(wire.HeaderProject, "other").take(">").refused(wire.CodeForbidden)
	c.with(wire.HeaderProject, "a.b").get("/v1/queues").refused(wire.CodeInvalidRequest, wire.HeaderProject)
}

func TestATokenIsNoWiderThanItsIssuer(t *testing.T) {
	c := newProject(t)
	issuer := c.as(wire.RoleService, `"send":["a.>"],"receive":[],"broadcasts":false,"expiry":"1h"`)
	for _, wider := range []string{
		`"role":"service"`, `"role":"monitor"`, `"role":"admin"`, `"role":"device","project":"other"`,
		`"role":"device","send":["*.b"]`,
		`"role":"device","receive":["a"]`, `"role":"device","broadcasts":true`, `"role":"device","expiry":"2h"`,
		`"role":"device","expiry":"never"`,
	} {
		issuer.post("/v1/tokens", `{"name":"x",`+wider+`}`).refused(wire.CodeForbidden)
	}
	parent := decode[wire.Token](issuer.get("/v1/whoami"))
	child := decode[wire.Token](issuer.as(wire.RoleDevice).get("/v1/whoami"))
	equal(t, child, wire.Token{
		ID: child.ID, Name: "test", Role: wire.RoleDevice, Project: parent.Project, Send: []string{"a.>"}, Receive: []string{},
		IssuedBy: parent.ID, IssuedAt: child.IssuedAt, ExpiresAt: parent.ExpiresAt,
	})

	wide := c.issue(`"role":"device"`)
	foreign := c.issue(`"role":"device","project":"elsewhere"`)
	issuer.do("DELETE", "/v1/tokens/"+wide.ID, "").refused(wire.CodeForbidden)
	issuer.do("DELETE", "/v1/tokens/"+foreign.ID, "").refused(wire.CodeNotFound)
	equal(t, decode[wire.TokenPage](issuer.get("/v1/tokens")).Tokens, []wire.Token{child})
}

func TestABadTokenRequestIsNamed(t *testing.T) {
	c := newProject(t)
	c.post("/v1/tokens", `{"role":"device"}`).refused(wire.CodeInvalidRequest, "name")
	c.post("/v1/tokens", `{"name":"a\nb","role":"device"}`).refused(wire.CodeInvalidRequest, "name")
	c.post("/v1/tokens", `{"name":"a","role":"root"}`).refused(wire.CodeInvalidRequest, "role")
	c.post("/v1/tokens", `{"name":"a","role":"device","project":"a.b"}`).refused(wire.CodeInvalidRequest, "project")
	c.post("/v1/tokens", `{"name":"a","role":"device","send":["a..b"]}`).refused(wire.CodeInvalidSubject, "a..b")
}

func TestTokensAreListedInPagesWithoutSecrets(t *testing.T) {
	c := newProject(t)
	var issued, listed []string
	for range 5 {
		issued = append(issued, c.issue(`"role":"viewer"`).ID)
	}
	for after := new(""); after != nil; {
		page := decode[wire.TokenPage](c.get("/v1/tokens?max=2&name=test&after=" + *after).expect(200))
		for _, token := range page.Tokens {
			listed = append(listed, token.ID)
		}
		after = page.Next
	}
	equal(t, listed, issued)
	equal(t, c.get("/v1/tokens?name=other").body, `{"tokens":[],"next":null}`+"\n")
}

func TestANewTokenWorksOnEveryNodeAtOnce(t *testing.T) {
	c := newProject(t)
	for i := range 30 {
		c.on(i).as(wire.RoleViewer).on(i + 1 + i/3%2).get("/v1/whoami").expect(200)
	}
}

func TestRevokingEndsATokenItsDescendantsAndTheirPolls(t *testing.T) {
	c := newProject(t)
	top := c.issue(`"role":"admin"`)
	bystander := c.as(wire.RoleDevice)
	service := c.using(top.Token).as(wire.RoleService, `"project":"revoked"`)
	device := service.as(wire.RoleDevice)
	var polls []func() answer
	for node := range 3 {
		device.on(node).get("/v1/whoami").expect(200)
		polls = append(polls, device.on(node).begin("POST", "/v1/queues/q/take?wait=60s", ""))
	}
	c.do("DELETE", "/v1/tokens/"+top.ID, "").expect(204)
	for node, poll := range polls {
		poll().refused(wire.CodeUnauthorized)
		service.on(node).get("/v1/whoami").refused(wire.CodeUnauthorized)
		bystander.on(node).get("/v1/whoami").expect(200)
	}
	c.do("DELETE", "/v1/tokens/"+top.ID, "").refused(wire.CodeNotFound)
}

func TestAnExpiredTokenStopsWithItsPoll(t *testing.T) {
	c := newProject(t)
	brief := c.as(wire.RoleDevice, `"expiry":"1s"`)
	brief.take("q?wait=60s").refused(wire.CodeUnauthorized)
	brief.get("/v1/whoami").refused(wire.CodeUnauthorized)
	eventually(t, "it leaves the list", func() bool { return len(decode[wire.TokenPage](c.get("/v1/tokens")).Tokens) == 0 })
}
