package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/busq/busq/api/wire"
)

func (c caller) pushParent(queue string, children int) string {
	return c.push(fmt.Sprintf("%s?children=%d", queue, children), `"parent"`)
}

func (c caller) pushChildren(queue, parent string, count int) answer {
	return c.post("/v1/queues", batchOf(count, fmt.Sprintf(`{"subject":%q,"payload":1,"parent":%q}`, queue, parent)))
}

func TestAParentRunsAfterItsChildrenWithTheirCounts(t *testing.T) {
	c := newProject(t)
	ids := decode[wire.PushedBatch](c.post("/v1/queues", `{"messages":[
		{"subject":"sizes","payload":"plain"}, {"subject":"publish","payload":"video","children":2},
		{"subject":"sizes","payload":360,"parent":1}, {"subject":"sizes","payload":720,"parent":1}]}`).expect(201)).IDs
	parent := ids[1]
	waiting := decode[wire.Message](c.get("/v1/messages/" + parent))
	equal(t, []any{waiting.State, waiting.ReadyAt.IsZero()}, []any{wire.StateDelayed, true})
	equal(t, *waiting.Children, wire.ChildCounts{Total: 2})

	held := c.lock("sizes?max=3").messages()
	equal(t, []string{held[0].Parent, held[1].Parent, held[2].Parent}, []string{"", parent, parent})
	before := decode[wire.Status](c.get("/v1/messages/" + parent + "/status"))
	changed := c.begin("GET", "/v1/messages/"+parent+"/status?wait=20s&after="+before.Cursor, "")
	c.post("/v1/locks/release", fmt.Sprintf(`{"receipts":[%q],"dead":true}`, held[1].Receipt)).expect(200)
	equal(t, *decode[wire.Status](changed()).Children, wire.ChildCounts{Total: 2, Failed: 1})

	sibling := `{"messages":[{"subject":"sizes","payload":1080,"parent":%q}],"delete":[%q]}`
	c.post("/v1/queues", fmt.Sprintf(sibling, parent, held[2].Receipt)).expect(201)
	equal(t, len(c.lock("publish").messages()), 0)
	ran := c.begin("POST", "/v1/queues/publish/lock?wait=20s", "")
	c.take("sizes").only()
	equal(t, *ran().only().Children, wire.ChildCounts{Total: 3, Done: 2, Failed: 1})
	equal(t, c.get("/v1/messages/"+parent+"/children").only().ID, ids[2])

	c.pushChildren("late", parent, 1).refused(wire.CodeParentNotWaiting)
	equal(t, c.counts("late"), wire.Counts{})
}

func TestChildrenAreListedInPages(t *testing.T) {
	c := newProject(t)
	parent := c.pushParent("parents", 1)
	want := decode[wire.PushedBatch](c.pushChildren("a", parent, 200).expect(201)).IDs
	c.push("a", `"no child"`)
	want = append(want, c.push("b?parent="+parent, "1"))
	var got []string
	for after := ""; ; {
		page := decode[wire.MessagePage](c.get("/v1/messages/" + parent + "/children?max=67" + after).expect(200))
		for _, m := range page.Messages {
			got = append(got, m.ID)
		}
		if page.Next == nil {
			break
		}
		after = "&after=" + *page.Next
	}
	equal(t, got, want)
	equal(t, len(c.get("/v1/messages/"+want[0]+"/children").messages()), 0)
	c.get("/v1/messages/nothing/children").refused(wire.CodeNotFound)
	c.get("/v1/messages/"+parent+"/children?after=nothing").refused(wire.CodeInvalidRequest, "after")
	c.get("/v1/messages/"+parent+"/children?max=0").refused(wire.CodeInvalidRequest, "max")
}

func TestABadTreeIsRefusedWhole(t *testing.T) {
	c := newProject(t)
	c.do("PUT", "/v1/policies/values", `{"retain":true}`).expect(200)
	c.do("PUT", "/v1/policies/copied", `{"copy_only":true}`).expect(200)
	parent := c.pushParent("parents", 1)
	foreign := c.with(wire.HeaderProject, "foreign-trees").pushParent("parents", 1)
	for fields, mention := range map[string]string{
		`"subject":"q","parent":1`:                                       "earlier",
		`"subject":"q","parent":9223372036854775807`:                     "earlier",
		`"subject":"q","parent":-1`:                                      "parent",
		`"subject":"q","parent":"nothing"`:                               "parent",
		`"subject":"q","parent":"` + foreign + `"`:                       "parent",
		`"subject":"q","parent":"` + strings.Repeat("x", 100) + `"`:      "parent",
		`"subject":"q","children":10000001`:                              "children",
		`"subject":"q","children":1,"entity":"e","if_waiting":"replace"`: "if_waiting",
		`"subject":"values","children":1`:                                "children",
		`"subject":"values","parent":"` + parent + `"`:                   "parent",
		`"subject":"copied","children":1`:                                "copy_only",
		`"subject":"copied","parent":0`:                                  "copy_only",
	} {
		batch := `{"messages":[{"subject":"q","payload":1,"children":1},{"payload":1,` + fields + `}]}`
		c.post("/v1/queues", batch).refused(wire.CodeInvalidRequest, mention)
	}
	c.post("/v1/queues", `{"messages":[{"subject":"q","payload":1},{"subject":"q","payload":1,"parent":0}]}`).
		refused(wire.CodeParentNotWaiting)
	c.post("/v1/queues?import=true", batchOf(1, `{"subject":"q","payload":1,"children":1,"dead":true}`)).
		refused(wire.CodeInvalidRequest, "children")
	c.post("/v1/queues/q/messages?parent=", "1").refused(wire.CodeInvalidRequest, "parent")
	c.do("PUT", "/v1/schedules/s", `{"every":"1h","message":{"subject":"q","payload":1,"children":1}}`).
		refused(wire.CodeInvalidRequest, "children")
	equal(t, c.counts("q"), wire.Counts{})
}

func TestATreeHasALimitOnItsDepth(t *testing.T) {
	c := newProject(t)
	var chain []string
	for level := range wire.MaxTreeDepth + 1 {
		chain = append(chain, fmt.Sprintf(`{"subject":"q","payload":1,"children":1,"parent":%d}`, level-1))
	}
	chain[0] = `{"subject":"q","payload":1,"children":1}`
	batch := func(drafts []string) string { return `{"messages":[` + strings.Join(drafts, ",") + `]}` }
	c.post("/v1/queues", batch(chain)).refused(wire.CodeInvalidRequest, "16 levels")
	ids := decode[wire.PushedBatch](c.post("/v1/queues", batch(chain[:wire.MaxTreeDepth])).expect(201)).IDs
	deepest := ids[len(ids)-1]
	c.post("/v1/queues/q/messages?children=1&parent="+deepest, "1").refused(wire.CodeInvalidRequest, "16 levels")
	c.pushChildren("q", deepest, 1).expect(201)
	for range wire.MaxTreeDepth {
		c.take("q").only()
	}
	equal(t, c.take("q").only().ID, ids[0])
}

func TestAKeyTellsOneTreeFromAnother(t *testing.T) {
	c := newProject(t)
	parent := c.pushParent("parents", 2)
	keyed := c.with("Idempotency-Key", "once")
	keyed.pushChildren("q", parent, 1).expect(201)
	keyed.pushChildren("q", parent, 1).expect(201)
	keyed.pushChildren("q", c.pushParent("parents", 1), 1).refused(wire.CodeKeyReused)
	equal(t, *decode[wire.Message](c.get("/v1/messages/" + parent)).Children, wire.ChildCounts{Total: 1})
}

func TestAConfinedTokenNeitherSeesNorHoldsUpAnotherSubjectsTree(t *testing.T) {
	c := newProject(t)
	confined := c.as(wire.RoleDevice, `"send":["own.>"]`, `"receive":["own.>"]`)
	secret := c.pushParent("secret", 1)
	c.pushChildren("own.rows", secret, 1).expect(201)
	whileStored := confined.pushChildren("own.rows", secret, 1).refused(wire.CodeForbidden)
	confined.get("/v1/messages/" + secret + "/children").refused(wire.CodeNotFound)
	c.post("/v1/messages/"+secret+"/cancel", "").expect(200)
	equal(t, confined.pushChildren("own.rows", secret, 1).refused(wire.CodeForbidden), whileStored)
	equal(t, strings.Contains(whileStored.Detail, "secret"), false)

	own := confined.pushParent("own.parents", 1)
	c.pushChildren("secret", own, 1).expect(201)
	confined.pushChildren("own.rows", own, 1).expect(201)
	equal(t, confined.get("/v1/messages/"+own+"/children").only().Subject, "own.rows")
	confined.post("/v1/messages/"+own+"/cancel", "").expect(200)
	confined.pushChildren("own.rows", own, 1).refused(wire.CodeParentNotWaiting)
}

func TestALockPassesOverALargeCancelledTree(t *testing.T) {
	c := newProject(t)
	parent := c.pushParent("parents", 1)
	for range 20 {
		c.pushChildren("rows", parent, wire.MaxBatch).expect(201)
	}
	other := c.push("rows", `"not a child"`)
	c.pushChildren("last", parent, 1).expect(201)
	running := c.lock("last").only()
	watch := c.follower().begin("POST", "/v1/locks/watch?wait=20s", fmt.Sprintf(`{"receipts":[%q]}`, running.Receipt))
	c.post("/v1/messages/"+parent+"/cancel", "").expect(200)
	equal(t, c.lock("rows?max=5").only().ID, other)
	equal(t, decode[wire.Watched](watch()).Cancelled, []string{running.Receipt})
}
