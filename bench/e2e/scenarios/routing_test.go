package scenarios

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/busq/busq/api/wire"
)

var routingScenarios = []scenario{
	{"a binding copies each push, and the answer names the copies", bindingCopies},
	{"a subscriber starts with the retained values", subscriberStartsWithRetained},
	{"a subscription that is made again starts with them again", retainedValuesFollowAGap},
	{"a subscriber hears how a retained value went", removalIsHeard},
	{"a move says how many it moved, also at a limit", moveIsCounted},
	{"a move whose answer is lost is counted whole", lostMoveIsCountedWhole},
	{"an import stores messages as they were", importRestores},
	{"a waiting worker is listed as a consumer", consumerIsListed},
	{"a full project refuses a push", projectFills},
}

func bindingCopies(s *stage) {
	a := s.connect()
	from := []string{s.subject("orders.*"), s.subject("refunds")}
	a.do(command{Op: "setBinding", Subject: "billing", From: from, WhenFull: wire.WhenFullSkip})
	// The name in this meta is also that of a field of the answer.
	s.http(http.MethodPut, "/v1/bindings/payload", `{"from": ["`+from[0]+`"]}`, nil)
	s.connectAsAdmin().do(command{Op: "setPolicy", Subject: "orders.*", CopyOnly: true})

	copies := a.do(command{
		Op: "pushReport", Subject: "orders.new", Payload: `7`, Meta: map[string]string{"order_id": "7"},
	}).Copies
	copied := a.one(command{Op: "lock", Subject: "billing"})
	s.equal("the copies", []any{len(copies), copies[s.subject("billing")], copies["payload"] != ""}, []any{2, copied.ID, true})
	s.equal("the copy", []any{copied.Payload, copied.Origin, copied.Meta["order_id"]}, []any{`7`, s.subject("orders.new"), "7"})

	s.http(http.MethodDelete, "/v1/bindings/payload", "", nil)
	s.listed("bindings", a.do(command{Op: "bindings"}), []any{s.subject("billing"), from, "skip"})
	a.do(command{Op: "deleteBinding", Subject: "billing"})
	a.refused(command{Op: "push", Subject: "orders.new", Payload: `8`}, wire.CodeNoReceiver, "")
}

func subscriberStartsWithRetained(s *stage) {
	a := s.connect()
	screen := s.connect()
	s.connectAsAdmin().do(command{Op: "setPolicy", Subject: "level", Retain: true})
	for _, payload := range []string{`1`, `2`} {
		a.do(command{Op: "push", Subject: "level", Payload: payload, Entity: "tank"})
	}
	screen.do(command{Op: "subscribe", Subject: "level", Retained: true})
	a.do(command{Op: "push", Subject: "level", Payload: `3`, Entity: "tank"})
	s.equal("heard", screen.heard(2), []message{
		{Subject: s.subject("level"), Payload: `2`, Entity: "tank", Retained: true},
		{Subject: s.subject("level"), Payload: `3`, Entity: "tank"},
	})
}

func removalIsHeard(s *stage) {
	s.http(http.MethodPut, "/v1/policies/"+s.subject("level"), `{"retain": true}`, nil)
	a := s.connect()
	a.do(command{Op: "push", Subject: "level", Payload: bytesOf([]byte{1}), Binary: true, Entity: "tank"})
	screen := s.connect()
	screen.do(command{Op: "subscribe", Subject: "level", Retained: true})
	screen.heard(1)
	a.one(command{Op: "take", Subject: "level"})
	s.equal("heard", screen.heard(2)[1], message{Subject: s.subject("level"), Payload: `null`, Entity: "tank", Removed: "taken"})
}

func retainedValuesFollowAGap(s *stage) {
	s.http(http.MethodPut, "/v1/policies/"+s.subject("level"), `{"retain": true}`, nil)
	s.fill("level", 1, `1`)
	screen := s.connect(s.link().plan(`^GET /v1/subscriptions/`, 1,
		answerWith(problem(wire.CodeSubscriptionGone, "it has ended"))).url)
	screen.do(command{Op: "subscribe", Subject: "level", Retained: true})
	screen.gap()
	s.equal("retained", screen.heard(1)[0].Retained, true)
}

func moveIsCounted(s *stage) {
	a := s.connect()
	small := s.subject("small")
	s.http(http.MethodPut, "/v1/policies/"+small, `{"max_messages": 2}`, nil)
	first := a.do(command{Op: "push", Subject: "q", Payload: `1`, Entity: "a"}).ID
	s.fill("q", 3, `2`)
	move := command{Op: "move", Subject: "q", To: small, State: wire.StateReady}

	none := move
	one := move
	all := move
	none.Since = time.Now().Add(time.Hour)
	one.Entity = "a"
	all.To = s.subject("archive")
	all.Keep = true
	s.equal("moved", []int{a.do(none).Count, a.do(all).Count, a.do(one).Count}, []int{0, 4, 1})
	s.equal("the first id", a.one(command{Op: "peek", Subject: "small"}).FirstID, first)

	stopped := a.start(move)().Error
	s.equal("at the limit", []any{stopped.Code, stopped.Moved}, []any{string(wire.CodeQueueFull), 1})
}

func lostMoveIsCountedWhole(s *stage) {
	s.fill("q", 3, `1`)
	a := s.connect(s.link().plan(`/move$`, 1, loseAnswer).url)
	s.equal("copied", a.do(command{
		Op: "move", Subject: "q", To: s.subject("archive"), State: wire.StateAll, Keep: true,
	}).Count, 3)
	s.equal("stored", len(s.peek("archive")), 3)
}

func importRestores(s *stage) {
	a := s.connect()
	expiry := time.Now().Add(time.Hour).Truncate(time.Second)
	ids := a.do(command{Op: "import", Drafts: []command{
		{
			Subject: s.subject("q"), Payload: bytesOf([]byte{255}), Binary: true, Dead: true, Reason: "bounced",
			Origin: "orders.new", ExpiresAt: expiry,
		},
		{Subject: s.subject("live"), Payload: `1.10`},
	}}).IDs
	dead := s.peek("q")[0]
	s.equal("the dead one", []any{dead.ID, dead.State, dead.Reason, dead.Origin, dead.Binary}, []any{
		ids[0], wire.StateDead, "bounced", "orders.new", true,
	})
	s.equal("its expiry", dead.ExpiresAt.Sub(expiry).Abs() < time.Minute, true)
	s.await("the list to have the queue with dead messages alone", func() bool {
		return slices.Equal(rows(a.do(command{Op: "queues", State: wire.StateDead})), []string{row(s.subject("q"), 1)})
	})
}

func consumerIsListed(s *stage) {
	a := s.connect()
	s.connect().do(command{Op: "work", Subject: "jobs.*"})
	a.do(command{Op: "take", Subject: "other"})
	s.await("the worker to be listed", func() bool {
		return slices.Equal(rows(a.do(command{Op: "consumers", Subject: "jobs.resize"})),
			[]string{row("scenario", s.subject("jobs.*"), 1)})
	})
}

func projectFills(s *stage) {
	a := s.connect()
	admin := s.connectAsAdmin()
	admin.do(command{Op: "setProject", ID: s.project, MaxBytes: 5000})
	push := command{Op: "push", Subject: "q", Payload: text(3000)}
	a.do(push)
	a.refused(push, wire.CodeProjectFull, "")
	s.await("the project to be listed", func() bool {
		return slices.Contains(rows(admin.do(command{Op: "projects", Max: wire.MaxBatch})), row(s.project, 1, 5000))
	})
}

func row(values ...any) string {
	text, _ := json.Marshal(values) // they are plain
	return string(text)
}

func rows(r report) []string {
	var texts []string
	for _, values := range r.Rows {
		texts = append(texts, row(values...))
	}
	return texts
}

func (s *stage) listed(what string, r report, want ...[]any) {
	s.Helper()
	s.equal(what, rows(r), rows(report{Rows: want}))
}
