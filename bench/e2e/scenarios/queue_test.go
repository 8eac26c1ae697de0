package scenarios

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/busq/busq/api/wire"
)

const longWaitMs = 25_000

func queueKeepsOrder(s *stage) {
	a := s.connect()
	meta := map[string]string{"trace": "é 1"}
	first := a.do(command{Op: "push", Subject: "q.a", Payload: `{"n":1}`, Meta: meta, ExpiryMs: 3_600_000})
	a.do(command{Op: "push", Subject: "q.a", Payload: `"later"`, DelayMs: 3_600_000})
	a.do(command{Op: "push", Subject: "q.a", Payload: `null`})
	stored := s.peek("q.a")[0]
	s.equal("expiry", stored.ExpiresAt.Sub(stored.PushedAt.Time), time.Hour)

	taken := a.do(command{Op: "take", Subject: "q.>", Max: 10}).Messages
	s.equal("payloads", payloads(taken), []string{`{"n":1}`, `null`})
	s.equal("the first", taken[0], message{ID: first.ID, Subject: s.subject("q.a"), Payload: `{"n":1}`, Meta: meta, Attempts: 1})
	s.equal("left to take", len(a.do(command{Op: "take", Subject: "q.*"}).Messages), 0)
}

func payloadsSurvive(s *stage) {
	a := s.connect()
	a.do(command{Op: "respond", Subject: "echo"})
	for _, payload := range []string{
		`{"z": 9007199254740993, "a": [1.10, 1e400], "a": null}`,
		"{\n\t\"payload\": \"<&> \u2028 😀 \\u0000 \\r\\n \\\" ]}\"\r\n}",
		strings.Repeat("[", wire.MaxPayloadDepth) + strings.Repeat("]", wire.MaxPayloadDepth),
		`"` + strings.Repeat("é", wire.MaxPayloadBytes/2-1) + `"`,
	} {
		a.do(command{Op: "push", Subject: "q", Payload: payload})
		s.equal("through a queue", a.one(command{Op: "take", Subject: "q"}).Payload, payload)
		echoed := a.do(command{Op: "request", Subject: "echo", Payload: payload, TimeoutMs: longWaitMs})
		s.equal("through a request and its reply", echoed.Payload, payload)
	}
}

func lockIsSettled(s *stage) {
	a := s.connect()
	b := s.connect()
	id := a.do(command{Op: "push", Subject: "q", Payload: `1`}).ID
	a.one(command{Op: "lock", Subject: "q", LeaseMs: 60_000})
	s.equal("for another", len(b.do(command{Op: "lock", Subject: "q"}).Messages), 0)

	a.do(command{Op: "extend", ID: id, LeaseMs: 3_600_000})
	if held := s.peek("q")[0]; held.LockedUntil.Sub(held.PushedAt.Time) < time.Hour {
		s.Fatalf("pushed at %s and extended by an hour, but locked until %s", held.PushedAt, held.LockedUntil)
	}
	a.do(command{Op: "release", ID: id})
	s.equal("attempts", b.one(command{Op: "lock", Subject: "q"}).Attempts, 2)
	for _, op := range []string{"delete", "extend", "release"} {
		a.refused(command{Op: op, ID: id}, wire.CodeLockLost, "")
	}
	b.do(command{Op: "delete", ID: id})
	s.equal("left", len(s.peek("q")), 0)
}

func waitingLockIsWoken(s *stage) {
	waiter := s.connect(s.node(1))
	pusher := s.connect(s.node(2))
	waiting := waiter.start(command{Op: "lock", Subject: "q.*", WaitMs: longWaitMs})
	pusher.do(command{Op: "push", Subject: "q.a", Payload: `1`, DelayMs: 200})
	s.equal("payloads", payloads(s.succeeded(waiting()).Messages), []string{`1`})
}

func workerSettles(s *stage) {
	s.http(http.MethodPut, "/v1/policies/"+s.subject("jobs.*"), `{"max_attempts": 2}`, nil)
	a := s.connect()
	a.do(command{Op: "work", Subject: "jobs.*", Concurrency: 2})
	a.do(command{Op: "push", Subject: "jobs.fail", Payload: `1`})
	a.do(command{Op: "push", Subject: "jobs.fine", Payload: `2`})
	s.await("one to be dead and one deleted", func() bool {
		return s.peek("jobs.fail")[0].State == wire.StateDead && len(s.peek("jobs.fine")) == 0
	})
	s.equal("the reason ends with the error's text", strings.HasSuffix(s.peek("jobs.fail")[0].Reason, "boom"), true)
	s.equal("runs", len(a.heard(3)), 3)
}

func workerExtends(s *stage) {
	worker := s.connect()
	rival := s.connect()
	rival.do(command{Op: "push", Subject: "hold", Payload: `1`})
	worker.do(command{Op: "work", Subject: "hold", LeaseMs: 2000})
	worker.heard(1)
	stopped := worker.start(command{Op: "stop"})
	s.equal("for a rival, past the first lease", len(rival.do(command{Op: "lock", Subject: "hold", WaitMs: 2500}).Messages), 0)
	worker.do(command{Op: "proceed"})
	s.succeeded(stopped())
	s.equal("left", len(s.peek("hold")), 0)
}

func queuedRequestIsAnswered(s *stage) {
	asker := s.connect()
	device := s.connect()
	asked := asker.do(command{Op: "ask", Subject: "valve", Payload: `"open?"`})
	s.equal("the answer before any reply", asked.Payload, "")
	s.equal("the question", device.one(command{Op: "lock", Subject: "valve"}).Payload, `"open?"`)
	device.do(command{Op: "reply", ID: asked.ID, Payload: `1.10`})
	s.equal("the answer", asker.do(command{Op: "answer", ID: asked.ID, WaitMs: longWaitMs}).Payload, `1.10`)

	expiring := command{Op: "ask", Subject: "valve", Payload: `null`, ExpiryMs: 50, WaitMs: longWaitMs}
	asker.refused(expiring, wire.CodeNoReply, "expired")
}

func badInputIsRefused(s *stage) {
	a := s.connect()
	for _, op := range []string{"send", "request", "push", "take", "lock", "ask", "subscribe"} {
		for _, subject := range []string{"Motor Start", "a/../b", "a?max=5"} {
			a.refused(command{Op: op, Subject: subject, Payload: `1`}, wire.CodeInvalidSubject, "may only contain letters")
		}
	}
	a.refused(command{Op: "push", Subject: "q", Payload: `1, "delay": "1h"`}, wire.CodeInvalidPayload, "")
	a.refused(command{Op: "push", Subject: "q", Payload: `"` + strings.Repeat("x", wire.MaxPayloadBytes) + `"`},
		wire.CodeTooLarge, "")
	s.token.Token = strings.Repeat("x", len(s.token.Token))
	s.connect().refused(command{Op: "push", Subject: "q", Payload: `1`}, wire.CodeUnauthorized, "")
}

func metaArrives(s *stage) {
	a := s.connect()
	responder := s.connect()
	responder.do(command{Op: "respond", Subject: "echo"})
	for i, meta := range []map[string]string{
		{"order_id": "7", "tenant.id": "a=b&c+d, 100% é", "plain": "b", "empty_": ""},
		{"Mixed Case": " two\nlines "},
		{"as_large.as": strings.Repeat("温", (wire.MaxMetaBytes-20)/3)},
	} {
		for _, c := range []command{{Op: "push"}, {Op: "push", Key: fmt.Sprint("key", i)}, {Op: "ask"}} {
			c.Subject = "q"
			c.Payload = `1`
			c.Meta = meta
			a.do(c)
			s.equal("the meta of "+c.Op+" "+c.Key, a.one(command{Op: "take", Subject: "q"}).Meta, meta)
		}
		a.do(command{Op: "request", Subject: "echo", Payload: `1`, Meta: meta, TimeoutMs: longWaitMs})
		s.equal("the meta of a request", responder.heard(i + 1)[i].Meta, meta)
	}

	// Escaped, this meta is longer than the header line that nginx takes.
	escaped := map[string]string{"a": strings.Repeat("%", wire.MaxMetaBytes-1)}
	a.do(command{Op: "push", Subject: "q", Payload: `1`, Meta: escaped})
	s.equal("meta that is all escapes", a.one(command{Op: "take", Subject: "q"}).Meta, escaped)
}

// awkwardMeta has names that a header of their own could not carry through a proxy.
var awkwardMeta = []map[string]string{nil, {"order_id": "7"}, {"Order": "7"}}

func keyBelongsToItsSubject(s *stage) {
	a := s.connect()
	for i, meta := range awkwardMeta {
		push := func(subject, payload string) command {
			return command{Op: "push", Subject: subject, Payload: payload, Meta: meta, Key: fmt.Sprint("order-", i)}
		}
		first := a.do(push("a", `1`)).ID
		other := a.do(push("b", `1`)).ID
		s.equal("the repeats", []string{s.connect().do(push("a", `1`)).ID, a.do(push("b", `1`)).ID}, []string{first, other})
		a.refused(push("a", `2`), wire.CodeKeyReused, "")
		s.equal("stored", []int{len(s.peek("a")), len(s.peek("b"))}, []int{i + 1, i + 1})
	}
	s.equal("a repeat of curl's", a.do(command{Op: "push", Subject: "c", Payload: `1`, Key: "curl"}).ID,
		s.pushWithKey("/v1/queues/"+s.subject("c")+"/messages", "curl", `1`))
}

func keyHoldsWhateverTheMeta(s *stage) {
	a := s.connect()
	a.do(command{Op: "push", Subject: "q", Payload: `1`, Key: "k"})
	for _, meta := range awkwardMeta {
		a.refused(command{Op: "push", Subject: "q", Payload: `2`, Meta: meta, Key: "k"}, wire.CodeKeyReused, "")
	}
	s.equal("stored", len(s.peek("q")), 1)

	s.pushWithKey("/v1/queues", "batch", fmt.Sprintf(`{"messages":[{"subject":%q,"payload":1}]}`, s.subject("other")))
	for i, meta := range awkwardMeta {
		subject := fmt.Sprint("single", i)
		a.do(command{Op: "push", Subject: subject, Payload: `2`, Meta: meta, Key: "batch"})
		s.equal("stored under a key that a batch has used", len(s.peek(subject)), 1)
	}
}

// pushWithKey pushes one message with the stage's token, without the client under test, and returns its id.
func (s *stage) pushWithKey(path, key, body string) string {
	request, err := http.NewRequestWithContext(s.Context(), http.MethodPost, s.cluster.Nodes[0].URL+path, strings.NewReader(body))
	check(s.T, err)
	request.Header.Set("Authorization", "Bearer "+s.token.Token)
	request.Header.Set(wire.HeaderIdempotencyKey, key)
	response, err := http.DefaultClient.Do(request)
	check(s.T, err)
	defer response.Body.Close()
	var pushed struct {
		ID  string   `json:"id"`
		IDs []string `json:"ids"`
	}
	check(s.T, json.NewDecoder(response.Body).Decode(&pushed))
	s.equal("the status", response.StatusCode, http.StatusCreated)
	return append(pushed.IDs, pushed.ID)[0]
}

// Together these pass nginx's limit on a body, and a client may merge them.
func largePushesAtOnceAllArrive(s *stage) {
	a := s.connect()
	var pushing []func() report
	for range 16 {
		pushing = append(pushing, a.start(command{Op: "push", Subject: "q", Payload: text(250_000)}))
	}
	for _, pushed := range pushing {
		s.succeeded(pushed())
	}
	s.equal("stored", len(s.peek("q")), len(pushing))
}
