package server_test

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/wire"
)

func (c caller) put(path, body string) answer { return c.do("PUT", path, body) }

func (c caller) policy(pattern, body string) {
	c.t.Helper()
	c.put("/v1/policies/"+pattern, body).expect(200)
}

func payloads(messages []wire.Message) (all string) {
	for _, m := range messages {
		all += string(m.Payload)
	}
	return all
}

func TestAPushSaysWhatItKeptAndReplacedEvenWhenRepeated(t *testing.T) {
	c := newProject(t)
	first := c.push("q?entity=a%2Bb&priority=4&expiry=1h", "1")
	kept := decode[wire.Pushed](c.post("/v1/queues/q/messages?entity=a%2Bb&if_waiting=keep", "2").expect(200))
	equal(t, []any{kept.ID, kept.Kept, kept.ExpiresAt.IsZero()}, []any{first, true, false})

	keyed := c.with(wire.HeaderIdempotencyKey, "k")
	body := `{"messages":[{"subject":"q","payload":3,"entity":"a+b","if_waiting":"replace","priority":4},` +
		`{"subject":"q","payload":4,"entity":"a+b","if_waiting":"keep"}]}`
	one := keyed.post("/v1/queues", body).expect(201)
	again := keyed.post("/v1/queues", body).expect(201)
	batch := decode[wire.PushedBatch](one)
	equal(t, batch, wire.PushedBatch{IDs: []string{batch.IDs[0], batch.IDs[0]}, Kept: []int{1}, Replaced: 1})
	equal(t, []string{one.header.Get(wire.HeaderReplayed), again.header.Get(wire.HeaderReplayed), again.body},
		[]string{"", "true", one.body})
	keyed.post("/v1/queues", strings.Replace(body, `"priority":4`, `"priority":5`, 1)).refused(wire.CodeKeyReused)

	c.push("q?entity=other", "5")
	m := c.get("/v1/queues/q/messages?entity=a%2Bb").only()
	equal(t, []any{string(m.Payload), m.Entity, m.Priority}, []any{"3", "a+b", 4})
	equal(t, decode[wire.Purged](c.do("DELETE", "/v1/queues/q?state=all&entity=other", "").expect(200)).Deleted, 1)

	asked := decode[wire.Answer](c.post("/v1/queues/ask/request?entity=e", "1").expect(202))
	c.push("ask?entity=e&if_waiting=replace", "2")
	c.get("/v1/requests/"+asked.ID).refused(wire.CodeNoReply, "replaced")
}

func TestBadOptionsOfAPushAreNamedAndStoreNothing(t *testing.T) {
	c := newProject(t)
	for options, mention := range map[string]string{
		"at=2030-01-01T00:00:00": "offset", "at=2030-01-01T00:00:00Z&delay=1s": "at and delay",
		"if_waiting=replace": "entity", "entity=": "entity: it is empty",
		"entity=%ff": "UTF-8", "entity=" + strings.Repeat("e", 257): "256", "priority=10": "0 to 9",
		"binary=true&text=true": "binary and text",
	} {
		c.post("/v1/queues/q/messages?"+options, "1").refused(wire.CodeInvalidRequest, mention)
	}
	for fields, mention := range map[string]string{
		`"at":"tomorrow"`: "messages[0].at", `"at":"2030-01-01T00:00:00Z","delay":"1s"`: "at and delay",
		`"if_waiting":"keep"`: "messages[0].if_waiting",
		`"if_waiting":"drop"`: "add, keep or replace", `"priority":-1`: "priority", `"dead":true`: "unknown field",
	} {
		c.post("/v1/queues", batchOf(2, `{"subject":"q","payload":1,`+fields+`}`)).refused(wire.CodeInvalidRequest, mention)
	}
	for _, payload := range []string{`"AP8"`, `"A-_A"`, `null`, `[0]`} {
		c.post("/v1/queues", batchOf(1, `{"subject":"q","binary":true,"payload":`+payload+`}`)).
			refused(wire.CodeInvalidPayload, "base64")
	}
	c.post("/v1/queues/q/request?entity=e&if_waiting=keep", "1").refused(wire.CodeInvalidRequest, "if_waiting")
	for _, body := range []string{`{"rate":"0/1s"}`, `{"rate":10}`, `{"max_payload":4194305}`, `{"max_locked":-1}`} {
		c.put("/v1/policies/q", body).refused(wire.CodeInvalidRequest, strings.Split(body, `"`)[1])
	}
	equal(t, c.counts("q"), wire.Counts{})
}

func TestBytesComeBackAsTheyWere(t *testing.T) {
	c := newProject(t)
	listener := c.subscribe("pdf")
	marked := "\xef\xbb\xbf \x00\xff\n"
	largest := strings.Repeat("\xff", wire.MaxQueuePayloadBytes)
	c.post("/v1/queues/pdf/messages?binary=true", largest).refused(wire.CodeTooLarge, "max_payload")
	c.policy("pdf", `{"max_payload":4194304}`)
	c.post("/v1/queues/pdf/messages?binary=true", largest+"x").refused(wire.CodeTooLarge)
	c.with("Content-Type", "text/html").push("pdf?binary=true", marked)
	c.push("pdf?binary=true", "")
	c.post("/v1/queues", batchOf(1,
		`{"subject":"pdf","binary":true,"payload":"`+base64.StdEncoding.EncodeToString([]byte(largest))+`"}`)).expect(201)

	heard := c.hear(listener, 0, 3)
	equal(t, []any{string(heard[0].Payload), heard[0].Binary, string(heard[2].Payload), heard[2].Omitted},
		[]any{`"77u/IAD/Cg=="`, true, "null", true})
	for i, want := range []string{marked, "", largest} {
		m := c.take("pdf").only()
		var got []byte
		equal(t, []any{json.Unmarshal(m.Payload, &got), string(got) == want, m.Binary}, []any{nil, true, true})
		equal(t, m.Meta["content-type"], map[int]string{0: "text/html"}[i])
	}
}

func TestAQueueThatIsHeldBackWakesItsWaitingCalls(t *testing.T) {
	c := newProject(t)
	c.policy("q.*", `{"paused":true,"rate":"1/300ms"}`)
	c.post("/v1/queues", batchOf(2, `{"subject":"q.a","payload":1}`)).expect(201)
	equal(t, len(c.lock("q.*").messages()), 0)
	policy := decode[wire.Queue](c.get("/v1/queues/q.a").expect(200)).Policy
	equal(t, []any{*policy.Paused, policy.Rate.String(), *policy.MaxPayload}, []any{true, "1/300ms", int64(wire.MaxPayloadBytes)})
	waiting := c.begin("POST", "/v1/queues/q.*/lock?wait=25s&max=2", "")
	c.policy("q.*", `{"rate":"1/300ms"}`)
	first := waiting().only()
	second := c.lock("q.*?wait=25s").only()
	equal(t, second.LockedUntil.Sub(first.LockedUntil.Time) > 300*time.Millisecond, true)
}

func TestAScheduleRunsAndBelongsToWhoCouldHaveMadeIt(t *testing.T) {
	c := newProject(t)
	maker := c.as(wire.RoleService, `"send":["q"]`)
	stranger := c.as(wire.RoleService, `"send":["other"]`)
	const spec = `{"every":"1s","message":{"subject":"q","payload":"AP8=","binary":true,"meta":{"k":"v"},` +
		`"entity":"e","if_waiting":"keep","expiry":"never"}}`
	made := decode[wire.Schedule](maker.put("/v1/schedules/tick", spec).expect(200))
	equal(t, []any{made.By, made.Timezone, made.LastAt.IsZero(), made.Message.IfWaiting},
		[]any{"test", "UTC", true, wire.IfWaitingKeep})
	run := c.lock("q?wait=25s").only()
	due, _ := time.Parse(time.RFC3339, run.Meta["scheduled-for"])
	equal(t, []any{string(run.Payload), run.Meta["k"], due.Sub(made.NextAt.Time) % time.Second, due.After(run.PushedAt.Time)},
		[]any{`"AP8="`, "v", time.Duration(0), false})

	stranger.get("/v1/schedules/tick").refused(wire.CodeForbidden)
	stranger.do("DELETE", "/v1/schedules/tick", "").refused(wire.CodeForbidden)
	stranger.put("/v1/schedules/mine", spec).refused(wire.CodeForbidden)
	stranger.put("/v1/schedules/tick", strings.Replace(spec, `"q"`, `"other"`, 1)).refused(wire.CodeForbidden)
	equal(t, len(decode[wire.SchedulePage](stranger.get("/v1/schedules").expect(200)).Schedules), 0)

	c.policy("q", `{"max_payload":1}`)
	eventually(t, "a refused run", func() bool {
		return decode[wire.SchedulePage](maker.get("/v1/schedules").expect(200)).Schedules[0].LastError != nil
	})
	maker.do("DELETE", "/v1/schedules/tick", "").expect(204)
	maker.get("/v1/schedules/tick").refused(wire.CodeNotFound)

	for fields, mention := range map[string]string{
		`"cron":"0 0 31 2 *"`: "never", `"cron":"@daily","timezone":"Nowhere"`: "timezone", `"every":"10ms"`: "every",
		`"timezone":"UTC"`: "cron",
	} {
		c.put("/v1/schedules/bad", `{"message":{"subject":"x","payload":1},`+fields+`}`).refused(wire.CodeInvalidRequest, mention)
	}
	for fields, mention := range map[string]string{
		`"at":"2030-01-01T00:00:00Z"`: "takes no at", `"meta":{"scheduled-for":"x"}`: "scheduled-for",
	} {
		c.put("/v1/schedules/bad", `{"every":"1h","message":{"subject":"x","payload":1,`+fields+`}}`).
			refused(wire.CodeInvalidRequest, mention)
	}
}
