package server_test

import (
	"testing"

	"github.com/busq/busq/api/wire"
)

func TestACountsPositionGuardsAPurgeOnAnyNode(t *testing.T) {
	c := newProject(t).follower()
	c.push("jobs", "1")
	id := c.push("jobs", "2")
	counted := decode[wire.Count](c.get("/v1/queues/jobs/count").expect(200))
	equal(t, counted.Ready, 2)
	c.push("jobs", "3")
	c.take("jobs").only()
	receipt := c.lock("jobs").only().Receipt
	c.post("/v1/locks/release", `{"receipts":["`+receipt+`"],"dead":true,"reason":"a b&c"}`).expect(200)

	c.do("DELETE", "/v1/queues/jobs/messages/"+id+"?as_of="+counted.AsOf, "").refused(wire.CodeChanged, "dead")
	c.do("DELETE", "/v1/queues/jobs?state=all&as_of=", "").refused(wire.CodeInvalidRequest, "as_of is empty")
	equal(t, decode[wire.Purged](c.do("DELETE", "/v1/queues/jobs?state=all&as_of="+counted.AsOf, "")).Deleted, 0)

	reasons := decode[wire.DeadReasons](c.get("/v1/dead-reasons")).Reasons
	equal(t, len(reasons), 1)
	equal(t, reasons[0].OldestID, id)
	equal(t, len(c.get("/v1/queues/jobs/messages?state=dead&reason=").messages()), 0)
	equal(t, c.get("/v1/queues/jobs/messages?state=dead&reason=a+b%26c").only().ID, id)
	equal(t, decode[wire.Purged](c.do("DELETE", "/v1/queues/jobs?state=dead&reason=a+b%26c", "")).Deleted, 1)
	equal(t, *decode[wire.Queue](c.get("/v1/queues/jobs")).Available, 1)
}

func TestAServiceSeesOnlyItsOwnProjectAndTheDeadOfItsPatterns(t *testing.T) {
	c := newProject(t)
	service := c.as(wire.RoleService)
	own := decode[wire.Token](service.get("/v1/whoami")).Project
	equal(t, decode[wire.Project](service.get("/v1/projects/"+own).expect(200)).Name, own)
	service.get("/v1/projects/default").refused(wire.CodeForbidden, "own project")

	confined := c.as(wire.RoleService, `"receive":["a.>"]`)
	confined.get("/v1/projects/" + own).refused(wire.CodeForbidden)
	confined.get("/v1/dead-reasons").refused(wire.CodeForbidden)
	confined.get("/v1/dead-reasons?pattern=a.>").expect(200)
}

func TestAConsumerShowsWhetherItHoldsALock(t *testing.T) {
	c := newProject(t).follower()
	lockedUntil := func() wire.Time { return decode[wire.ConsumerPage](c.get("/v1/consumers")).Consumers[0].LockedUntil }
	c.push("jobs", "1")
	message := c.lock("jobs").only()
	equal(t, lockedUntil().IsZero(), false)
	c.settle("delete", message).expect(200)
	equal(t, lockedUntil().IsZero(), true)
}
