package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/wire"
)

// filled returns a route's path with x for each parameter.
func filled(r server.Route) string { return parameter.ReplaceAllString(r.Path, "x") }

func TestEveryOtherMethodIsRefusedOnEveryPath(t *testing.T) {
	c := newProject(t)
	allowed := map[string][]string{}
	for _, r := range server.Routes() {
		allowed[filled(r)] = append(allowed[filled(r)], r.Method)
		if r.Roles == nil {
			allowed[filled(r)] = append(allowed[filled(r)], "HEAD")
		}
	}
	for path, methods := range allowed {
		for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "TRACE", "BREW"} {
			if slices.Contains(methods, method) {
				continue
			}
			if a := c.do(method, path, "").expect(405); method != "HEAD" {
				a.refused(wire.CodeMethodNotAllowed)
			}
		}
		slices.Sort(methods)
		equal(t, c.do("OPTIONS", path, "").expect(204).header.Get("Allow"), strings.Join(methods, ", ")+", OPTIONS")
	}
}

func TestAnUnknownRouteIsAProblem(t *testing.T) {
	c := newProject(t)
	for _, path := range []string{"/v1", "/v1/nothing", "/v1/queues/", "/v1/queues/a/messages/b/c", "/v2/queues", "//"} {
		a := c.get(path)
		a.refused(wire.CodeNotFound)
		equal(t, a.header.Get("Content-Type"), wire.ProblemContentType)
	}
}

func TestEveryRouteNamesAnUnknownOrRepeatedOption(t *testing.T) {
	takeAnyText := []string{
		"after", "as_of", "name", "group", "pattern", "access_token", "entity", "to", "reason", "search", "subject",
		"consumer", "token",
	}
	c := newProject(t)
	for _, r := range server.Routes() {
		if r.Roles == nil {
			continue
		}
		c.do(r.Method, filled(r)+"?expirey=1s", "").refused(wire.CodeInvalidRequest, "expirey")
		for _, option := range r.Options {
			c.do(r.Method, fmt.Sprintf("%s?%s=1&%[2]s=1", filled(r), option), "").refused(wire.CodeInvalidRequest, option,
				"repeated")
			if !slices.Contains(takeAnyText, option) {
				c.do(r.Method, fmt.Sprintf("%s?%s=nonsense", filled(r), option), "").refused(wire.CodeInvalidRequest, option)
			}
		}
		switch {
		case !r.TakesBody:
			c.do(r.Method, filled(r), `{"max":5}`).refused(wire.CodeInvalidRequest, "takes no body")
		case !slices.Contains(r.Options, "text"):
			c.do(r.Method, filled(r), `{"expirey":"1s"}`).refused(wire.CodeInvalidRequest, "expirey")
		}
	}
}

func TestBadInputIsNamedAndStoresNothing(t *testing.T) {
	c := newProject(t)
	const push, batch, stray = "/v1/queues/q/messages", "/v1/queues", "may only contain letters, digits, '_' and '-'"
	second := func(draft string) string { return `{"messages":[{"subject":"q","payload":1},` + draft + `]}` }
	deep := strings.Repeat("[", 257) + strings.Repeat("]", 257)
	large := `"` + strings.Repeat("x", wire.MaxPayloadBytes-1) + `"`
	for code, cases := range map[wire.Code][][3]string{
		wire.CodeInvalidSubject: {
			{"/v1/queues/a%20b/messages", "", stray}, {"/v1/queues/a%2Fb/messages", "", stray},
			{"/v1/queues/a.*/messages", "", stray},
			{"/v1/queues/a.>.b/lock", "", "last"}, {batch, second(`{"subject":"a b","payload":1}`), "messages[1].subject"},
		},
		wire.CodeInvalidPayload: {
			{push, "hello", "text=true"}, {push, "1 2", "one JSON value"}, {push, "\"\xff\"", "UTF-8"},
			{push + "?text=true", "\xff", "UTF-8"},
			{push, deep, "256"}, {batch, second(`{"subject":"q","payload":` + deep + `}`), "256"},
			{batch, second(`{"subject":"q","payload":[1,]}`), "messages[1].payload"},
		},
		wire.CodeInvalidRequest: {
			{push + "?expiry=60", "", "unit"}, {push + "?expiry=0", "", "expiry"}, {push + "?expiry=1s&delay=1s", "", "delay"},
			{push + "?delay=never", "", "delay"}, {push + "?hops=-1", "", "hops"}, {push + "?expiry=%zz", "", "percent"},
			{"/v1/queues/q/lock?max=1001", "", "max"}, {"/v1/queues/q/lock?max=0", "", "max"},
			{"/v1/queues/q/lock?wait=61s", "", "wait"},
			{"/v1/queues/q/lock?lease=999ms", "", "lease"}, {"/v1/queues/q/lock?lease=13h", "", "lease"},
			{batch, "", "empty"}, {batch, "[]", "object"}, {batch, `{"messages":[]}`, "empty"},
			{batch, batchOf(1, `{"subject":"q","payload":1}`) + "x", "JSON"},
			{batch, second(`{"subject":"q"}`), "payload"},
			{batch, second(`{"subject":"q","subject":"q","payload":1}`), "repeated"},
			{batch, second(`{"subject":"q","payload":1,"Expiry":"1s"}`), "Expiry"},
			{batch, second(`{"subject":"q","payload":1,"expiry":60}`), "unit"},
			{batch, second(`{"subject":"q","payload":1,"meta":{"a":1}}`), "string"},
			{"/v1/locks/delete", `{"receipts":[]}`, "empty"},
			{"/v1/queues/q/redrive", `{"ids":[]}`, "empty"},
		},
		wire.CodeTooLarge: {
			{push, large, "262144"}, {batch, second(`{"subject":"q","payload":` + large + `}`), "262144"},
			{batch, batchOf(1001, `{"subject":"q","payload":1}`), "1000"},
			{batch, second(`{"subject":"q","payload":1,"meta":{"a":"` + strings.Repeat("x", wire.MaxMetaBytes) + `"}}`), "meta"},
		},
		wire.CodeHopLimit: {{push + "?hops=9", "", "hops"}, {batch, second(`{"subject":"q","payload":1,"hops":9}`), "hops"}},
	} {
		for _, bad := range cases {
			c.post(bad[0], bad[1]).refused(code, bad[2])
		}
	}
	c.with(wire.HeaderIdempotencyKey, "k").take("q").refused(wire.CodeInvalidRequest, "lock")
	c.do("DELETE", "/v1/queues/q", "").refused(wire.CodeInvalidRequest, "state")
	equal(t, c.counts("q"), wire.Counts{})
}

func TestPayloadsComeBackByteForByte(t *testing.T) {
	c := newProject(t)
	for _, payload := range []string{
		`{"z":9007199254740993,"a":1.10,"a":1e400}`, "\"<&>\u2028😀\\u0000\\r\\n\"", "{\r\n  \"a\": [ 1 ]\n}", "-0.0", "null",
		`"` + strings.Repeat("é", wire.MaxPayloadBytes/2-1) + `"`, strings.Repeat("[", 256) + strings.Repeat("]", 256),
	} {
		c.push("q", " "+payload+"\n")
		c.post("/v1/queues", batchOf(1, `{"subject":"q","payload":`+payload+`}`)).expect(201)
		for _, m := range slices.Concat(c.get("/v1/queues/q/messages").messages(), []wire.Message{
			c.take("q").only(), c.leader().take("q").only(),
		}) {
			equal(t, string(m.Payload), payload)
		}
		id := decode[wire.Answer](c.post("/v1/queues/ask/request", "").expect(202)).ID
		c.post("/v1/replies/"+c.lock("ask").only().ReplyTo, `{"payload":`+payload+`}`).expect(204)
		equal(t, string(decode[wire.Answer](c.get("/v1/requests/"+id).expect(200)).Payload), payload)
	}
}

func TestTheBodyIsThePayloadWhateverItsType(t *testing.T) {
	c := newProject(t).with("Content-Type", "application/x-www-form-urlencoded")
	for _, sent := range [][3]string{
		{"q", "", "null"}, {"q", "\xef\xbb\xbf[1]\r\n", "[1]"}, {"q?text=true", "a \"b\"\r\n", `"a \"b\"\r\n"`},
	} {
		c.push(sent[0], sent[1])
		equal(t, string(c.take("q").only().Payload), sent[2])
	}
}

func TestMetaComesFromHeaders(t *testing.T) {
	c := newProject(t)
	c.with("Busq-Meta-Order-ID", "7").with("traceparent", "00-a-b-01").push("q", "1")
	equal(t, c.take("q").only().Meta, map[string]string{"order-id": "7", "traceparent": "00-a-b-01"})
	for i := range wire.MaxMetaEntries + 1 {
		c = c.with(fmt.Sprint(wire.HeaderMetaPrefix, i), "x")
	}
	c.post("/v1/queues/q/messages", "1").refused(wire.CodeTooLarge, "meta")
}

func TestAnAnswerStopsAtItsSizeAndLosesNothing(t *testing.T) {
	c := newProject(t)
	// On a starved machine these megabytes can cost the leader its lease. With keys, the node repeats the calls.
	keyed := func(key any) caller { return c.with(wire.HeaderIdempotencyKey, fmt.Sprint(key)) }
	for i := range 10 {
		keyed(i).post("/v1/queues",
			batchOf(4, `{"subject":"q","payload":"`+strings.Repeat("x", wire.MaxPayloadBytes-2)+`"}`)).expect(201)
	}
	first := keyed("first").post("/v1/queues/q/lock?max=1000", "")
	rest := keyed("rest").post("/v1/queues/q/lock?max=1000", "")
	if len(first.body) > wire.MaxBodyBytes {
		t.Errorf("the answer has %d bytes", len(first.body))
	}
	equal(t, len(first.messages())+len(rest.messages()), 40)
}

func TestAnswersNameTheLeaderAndWhenToRetry(t *testing.T) {
	c := newProject(t)
	c.do("PUT", "/v1/policies/q", `{"max_messages":1}`).expect(200)
	c.push("q", "1")
	full := c.post("/v1/queues/q/messages", "2")
	full.refused(wire.CodeQueueFull)
	equal(t, full.header.Get("Retry-After"), "1")
	equal(t, full.header.Get(wire.HeaderLeader), c.leader().url)
}

func TestAPageOfAnyOriginMayCall(t *testing.T) {
	page := newProject(t).using("").with("Origin", "https://app.example")
	preflight := page.with("Access-Control-Request-Method", "POST").
		with("Access-Control-Request-Headers", "authorization, busq-meta-a")
	equal(t, preflight.do("OPTIONS", "/v1/bus/a", "").expect(204).header.Get("Access-Control-Allow-Headers"),
		"authorization, busq-meta-a")
	equal(t, page.get("/v1/whoami").expect(http.StatusUnauthorized).header.Get("Access-Control-Allow-Origin"), "*")
}
