package scenarios

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"time"

	"github.com/busq/busq/api/wire"
)

var jobScenarios = []scenario{
	{"an entity's messages go out one at a time", entityGoesOneAtATime},
	{"a batch says what it kept and replaced", batchIsReported},
	{"pushes made at once each get their own answer", pushesAtOnceGetTheirOwnAnswers},
	{"priority and a due time decide what goes first", priorityAndDueTime},
	{"a release can give its attempt back", attemptIsGivenBack},
	{"an entity's messages are found, redriven and purged", entityFilters},
	{"a policy holds a queue back, and lets a large payload in", policyGoverns},
	{"a schedule pushes until it is deleted", schedulePushes},
	{"a bad option of a push is refused", badOptionIsRefused},
}

// bytesOf writes bytes as a command or a report holds them.
func bytesOf(data []byte) string { return `"` + base64.StdEncoding.EncodeToString(data) + `"` }

func bytesSurvive(s *stage) {
	every := make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	a := s.connect()
	listener := s.connect()
	listener.do(command{Op: "subscribe", Subject: "files"})
	heard := 0
	for _, data := range [][]byte{every, {}, []byte(`{"looks": "like JSON"}`)} {
		// These calls differ in their routes, or in where they put the meta.
		for _, push := range []command{
			{Op: "push"},
			{Op: "push", Key: fmt.Sprint("file-", len(data)), Meta: map[string]string{"content-type": "application/pdf"}},
			{Op: "push", Meta: map[string]string{"File_Name": "é.pdf"}},
			{Op: "pushReport", Meta: map[string]string{"A=b&c": " 1+1,\n 100% é ", "order_id": "7"}},
			{Op: "ask"},
		} {
			push.Subject = "files"
			push.Payload = bytesOf(data)
			push.Binary = true
			id := a.do(push).ID
			want := message{
				ID: id, Subject: s.subject("files"), Payload: push.Payload, Binary: true, Meta: push.Meta, Attempts: 1,
			}
			s.equal("from the queue, after "+push.Op, a.one(command{Op: "lock", Subject: "files"}), want)
			heard++
			copied := listener.heard(heard)[heard-1]
			s.equal("on the bus, after "+push.Op, []any{copied.Payload, copied.Binary}, []any{push.Payload, true})
		}
	}
}

func pushIsKeptOrReplaces(s *stage) {
	const entity = "a+b@example.com &温度=%20"
	a := s.connect()
	push := func(ifWaiting wire.IfWaiting, payload string) report {
		return a.do(command{Op: "pushReport", Subject: "q", Payload: payload, Entity: entity, IfWaiting: ifWaiting})
	}
	first := push(wire.IfWaitingKeep, `1`)
	kept := push(wire.IfWaitingKeep, `2`)
	s.equal("whether each was kept out", []any{first.Kept, kept.Kept, kept.ID}, []any{false, true, first.ID})
	push(wire.IfWaitingAdd, `3`)
	last := push(wire.IfWaitingReplace, `4`)
	s.equal("replaced", last.Replaced, 2)
	s.equal("what is left", a.one(command{Op: "take", Subject: "q", Max: 10}), message{
		ID: last.ID, Subject: s.subject("q"), Payload: `4`, Entity: entity, Attempts: 1,
	})
}

func entityGoesOneAtATime(s *stage) {
	a := s.connect()
	worker := s.connect()
	for i, entity := range []string{"a", "a", "b"} {
		a.do(command{Op: "push", Subject: "q.hold", Payload: fmt.Sprint(i), Entity: entity})
	}
	worker.do(command{Op: "work", Subject: "q.*", Concurrency: 3})
	worker.heard(2)
	s.equal("the message behind its entity's first", s.peek("q.hold")[1].State, wire.StateReady)
	worker.do(command{Op: "proceed"})
	s.equal("the last to run", worker.heard(3)[2].Payload, `1`)
}

func batchIsReported(s *stage) {
	q := s.subject("q")
	r := s.connect().do(command{Op: "pushBatch", Drafts: []command{
		{Subject: q, Payload: `1`, Entity: "a", IfWaiting: wire.IfWaitingKeep},
		{Subject: q, Payload: `2`, Entity: "b"},
		{Subject: q, Payload: `3`, Entity: "a", IfWaiting: wire.IfWaitingKeep},
		{Subject: q, Payload: bytesOf([]byte{0, 255}), Binary: true, Entity: "b", IfWaiting: wire.IfWaitingReplace, Priority: 3},
	}})
	s.equal("kept, under which id, and replaced", []any{r.KeptAt, r.IDs[2], r.Replaced}, []any{[]int{2}, r.IDs[0], 1})
	s.equal("the bytes", s.connect().one(command{Op: "take", Subject: "q"}),
		message{ID: r.IDs[3], Subject: q, Payload: `"AP8="`, Binary: true, Entity: "b", Priority: 3, Attempts: 1})
}

// A client may merge these into batches.
func pushesAtOnceGetTheirOwnAnswers(s *stage) {
	const entities, pushes = 5, 40
	a := s.connect()
	var answers []func() report
	for i := range pushes {
		op := []string{"push", "pushReport"}[i%2]
		answers = append(answers, a.start(command{
			Op: op, Subject: "q", Payload: fmt.Sprint(i), Entity: fmt.Sprint(i % entities), IfWaiting: wire.IfWaitingKeep,
		}))
	}
	var reports []report
	for _, answer := range answers {
		reports = append(reports, s.succeeded(answer()))
	}
	stored := map[string]wire.Message{}
	for _, m := range s.peek("q") {
		stored[m.ID] = m
	}
	s.equal("stored", len(stored), entities)
	for i, r := range reports {
		s.equal(fmt.Sprint("the entity of answer ", i), stored[r.ID].Entity, fmt.Sprint(i%entities))
		s.equal(fmt.Sprint("whether report ", i, " was kept out"), r.Kept,
			i%2 == 1 && string(stored[r.ID].Payload) != fmt.Sprint(i))
	}
}

func priorityAndDueTime(s *stage) {
	a := s.connect()
	due := time.Now().Add(time.Hour).Truncate(time.Second).In(time.FixedZone("", 5*3600+1800))
	a.do(command{Op: "push", Subject: "q", Payload: `"later"`, Priority: 9, At: due})
	a.do(command{Op: "push", Subject: "q", Payload: `"overdue"`, At: due.Add(-2 * time.Hour)})
	a.do(command{Op: "ask", Subject: "q", Payload: `"urgent"`, Priority: 5})
	s.equal("the order", payloads(a.do(command{Op: "take", Subject: "q", Max: 10}).Messages), []string{`"urgent"`, `"overdue"`})
	s.equal("when the last is ready", s.peek("q")[0].ReadyAt.Sub(due).Abs() < time.Minute, true)
}

func attemptIsGivenBack(s *stage) {
	a := s.connect()
	s.fill("q", 1, `1`)
	a.do(command{Op: "release", ID: a.one(command{Op: "lock", Subject: "q"}).ID, Count: new(false)})
	s.equal("attempts", a.one(command{Op: "lock", Subject: "q"}).Attempts, 1)
}

func entityFilters(s *stage) {
	a := s.connect()
	for i, entity := range []string{"a b+", "other"} {
		id := a.do(command{Op: "push", Subject: "q", Payload: fmt.Sprint(i), Entity: entity}).ID
		a.one(command{Op: "lock", Subject: "q"})
		a.do(command{Op: "release", ID: id, Dead: true})
	}
	s.equal("peeked", payloads(a.do(command{Op: "peek", Subject: "q", State: wire.StateDead, Entity: "a b+"}).Messages),
		[]string{`0`})
	s.equal("redriven", a.do(command{Op: "redrive", Subject: "q", Entity: "a b+"}).Count, 1)
	s.equal("purged", a.do(command{Op: "purge", Subject: "q", State: wire.StateAll, Entity: "other"}).Count, 1)
	s.equal("left", payloads(a.do(command{Op: "take", Subject: "q", Max: 10}).Messages), []string{`0`})
}

func policyGoverns(s *stage) {
	a := s.connect()
	admin := s.connectAsAdmin()
	listener := s.connect()
	admin.do(command{Op: "setPolicy", Subject: "q", MaxLocked: 2, Rate: "100/1s", Paused: true, MaxPayload: 1 << 20})
	s.listed("policies", admin.do(command{Op: "policies"}), []any{s.subject("q"), 2, "100/1s", true, 1 << 20})

	listener.do(command{Op: "subscribe", Subject: "q"})
	large := bytesOf(make([]byte, 1<<20))
	a.do(command{Op: "push", Subject: "q", Payload: large, Binary: true})
	copied := listener.heard(1)[0]
	s.equal("on the bus", []any{copied.Payload, copied.Omitted}, []any{`null`, true})
	s.equal("locked while paused", len(a.do(command{Op: "lock", Subject: "q"}).Messages), 0)

	admin.do(command{Op: "deletePolicy", Subject: "q"})
	s.equal("from the queue", a.one(command{Op: "take", Subject: "q"}).Payload, large)
}

func schedulePushes(s *stage) {
	a := s.connect()
	q := s.subject("q")
	a.do(command{
		Op: "setSchedule", ID: "new.year", Cron: "0 0 1 1 *", Timezone: "Asia/Tokyo",
		Drafts: []command{{Subject: q, Payload: `{"n": 1.10}`}},
	})
	var yearly wire.Schedule
	s.http(http.MethodGet, "/v1/schedules/new.year", "", &yearly)
	s.equal("the next run", yearly.NextAt.UTC().Format("01-02 15:04"), "12-31 15:00")
	s.listed("schedules", a.do(command{Op: "schedules"}), []any{
		"new.year", "0 0 1 1 *", "Asia/Tokyo", yearly.NextAt.Unix(), `{"n": 1.10}`, false,
	})
	a.do(command{
		Op: "setSchedule", ID: "new.year", Cron: "0 0 1 1 *", Paused: true, Drafts: []command{{Subject: q, Payload: `1`}},
	})
	s.listed("a paused schedule", a.do(command{Op: "schedules"}), []any{"new.year", "0 0 1 1 *", "UTC", 0, `1`, true})

	tick := command{Subject: q, Payload: bytesOf([]byte{0, 255}), Binary: true, Entity: "clock", IfWaiting: wire.IfWaitingKeep}
	a.do(command{Op: "setSchedule", ID: "tick", EveryMs: 1000, Drafts: []command{tick}})
	run := a.one(command{Op: "take", Subject: "q", WaitMs: longWaitMs})
	s.equal("a run", []any{run.Payload, run.Binary, run.Entity, run.Meta["scheduled-for"] != ""},
		[]any{tick.Payload, true, "clock", true})

	for _, name := range []string{"tick", "new.year"} {
		a.do(command{Op: "deleteSchedule", ID: name})
	}
	s.listed("schedules at the end", a.do(command{Op: "schedules"}))
	a.refused(command{Op: "setSchedule", ID: "never", Cron: "0 0 30 2 *", Drafts: []command{tick}}, wire.CodeInvalidRequest,
		"cron")
}

func badOptionIsRefused(s *stage) {
	a := s.connect()
	for option, push := range map[string]command{
		"entity":     {IfWaiting: wire.IfWaitingReplace},
		"if_waiting": {Entity: "a", IfWaiting: "skip"},
		"priority":   {Priority: 10},
		"delay":      {At: time.Now(), DelayMs: 1000},
	} {
		push.Op = "push"
		push.Subject = "q"
		push.Payload = `1`
		a.refused(push, wire.CodeInvalidRequest, option)
	}
	s.equal("stored", len(s.peek("q")), 0)
}
