package scenarios

import (
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/busq/busq/bench/local"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, goDriverArgument) {
		runGoDriver()
		return
	}
	m.Run()
}

var scenarios = []struct {
	name string
	play func(*stage)
}{
	{"a queue keeps order, meta and expiry", queueKeepsOrder},
	{"payloads come back byte for byte", payloadsSurvive},
	{"a lock is extended, released and deleted", lockIsSettled},
	{"a waiting lock is woken by a push", waitingLockIsWoken},
	{"a worker deletes what succeeds and retries what fails", workerSettles},
	{"a worker extends its leases and finishes before it stops", workerExtends},
	{"a queued request is answered later", queuedRequestIsAnswered},
	{"bad input is refused with its code", badInputIsRefused},

	{"a subscriber hears sends in order, and pushes", subscriberHears},
	{"scope keeps a send in its project", scopeConfines},
	{"a group shares its messages", groupShares},
	{"an asker learns each fate of its request", askerLearnsFate},
	{"a full responder says that it is busy", responderIsBusy},
	{"hops end a loop", hopsEndLoop},
	{"a subscriber that falls behind is told how much it lost", overflowIsReported},
	{"a revoked token ends a subscription", revocationEndsSubscription},

	{"a dead URL is passed over", deadURLIsPassedOver},
	{"a push whose answer is lost is stored once", lostPushIsStoredOnce},
	{"a lock whose answer is lost hides nothing", lostLockHidesNothing},
	{"a take whose answer is lost is not repeated", lostTakeIsNotRepeated},
	{"a request whose answer is lost is not repeated", lostRequestIsNotRepeated},
}

func TestClients(t *testing.T) {
	cluster := local.StartTest(t, local.Config{Nodes: 3})
	var drivers []*driver
	for name := range strings.SplitSeq(*clientsFlag, ",") {
		drivers = append(drivers, startDriver(t, name))
	}
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			// Scenarios mostly wait, so the clients play together, whatever the number of cores.
			var playing sync.WaitGroup
			for _, d := range drivers {
				playing.Go(func() { t.Run(d.name, func(t *testing.T) { scenario.play(newStage(t, cluster, d)) }) })
			}
			playing.Wait()
		})
	}
	t.Run("the leader is killed", func(t *testing.T) { loseLeader(t, cluster, drivers, (*local.Process).Kill) })
	t.Run("the leader freezes", func(t *testing.T) { loseLeader(t, cluster, drivers, (*local.Process).Pause) })
}
