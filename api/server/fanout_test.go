package server_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/busq/busq/api/wire"
)

func TestAPatternFindsEveryCopyOnceAWidePushIsAnswered(t *testing.T) {
	const bindings, pushes = 20, 3
	c := newProject(t)
	for i := range bindings {
		c.put(fmt.Sprint("/v1/bindings/copy.", i), `{"from":["a"]}`).expect(200)
	}
	// The pushes race, so that the later ones must wait for an earlier one's copies.
	var pushers sync.WaitGroup
	for range pushes {
		pushers.Go(func() { c.post("/v1/queues", batchOf(400, `{"subject":"a","payload":1,"entity":"e"}`)).expect(201) })
	}
	pushers.Wait()
	listed := decode[wire.QueuePage](c.get("/v1/queues?pattern=copy.*").expect(200))
	equal(t, listed.Totals.Ready, bindings*pushes*400)
}
