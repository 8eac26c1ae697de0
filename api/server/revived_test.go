package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/busq/busq/api/wire"
)

func TestAPeekShowsWhatAnImportNeedsToKeepOrderAndDeath(t *testing.T) {
	c := newProject(t)
	retrying := `{"subject":"steps","payload":"A","entity":"e","delay":"1h","retrying":true,"been_dead":true}`
	c.post("/v1/queues", batchOf(1, retrying)).refused(wire.CodeInvalidRequest, "retrying")
	c.post("/v1/queues?import=true", batchOf(1, retrying)).expect(201)
	head := c.get("/v1/queues/steps/messages").only()
	equal(t, []bool{head.Retrying, head.BeenDead}, []bool{true, true})

	c.post("/v1/queues/steps/messages?entity=e", `"B"`).expect(201)
	equal(t, len(decode[wire.Messages](c.take("steps").expect(200)).Messages), 0)
	moved := decode[wire.Moved](c.post("/v1/queues/steps/move?to=elsewhere&state=ready", "").expect(200))
	equal(t, moved, wire.Moved{Moved: 0, Left: 1})
}

func TestExpiredMessagesAreCounted(t *testing.T) {
	c := newProject(t)
	// Other tests share the cluster, so the count may start above zero.
	expired := func() (count float64) {
		_, rest, _ := strings.Cut(c.leader().get("/metrics").body, "\nbusq_expired_total ")
		_, _ = fmt.Sscan(rest, &count)
		return count
	}
	before := expired()
	c.post("/v1/queues", batchOf(3, `{"subject":"q","payload":1,"expiry":"1ms"}`)).expect(201)
	eventually(t, "the count of expired messages", func() bool { return expired() >= before+3 })
}
