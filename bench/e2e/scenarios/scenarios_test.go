package scenarios

import (
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/busq/busq/bench/harness"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, goDriverArgument) {
		runGoDriver()
		return
	}
	m.Run()
}

type scenario struct {
	name string
	play func(*stage)
}

// scenarios are played straight against the nodes, and then through each proxy.
var scenarios = []scenario{
	{"a queue keeps order, meta and expiry", queueKeepsOrder},
	{"payloads come back byte for byte", payloadsSurvive},
	{"a lock is extended, released and deleted", lockIsSettled},
	{"a waiting lock is woken by a push", waitingLockIsWoken},
	{"a worker deletes what succeeds and retries what fails", workerSettles},
	{"a worker extends its leases and finishes before it stops", workerExtends},
	{"a queued request is answered later", queuedRequestIsAnswered},
	{"bad input is refused with its code", badInputIsRefused},
	{"meta arrives, whatever its names", metaArrives},
	{"a key belongs to its subject", keyBelongsToItsSubject},
	{"a key holds whatever the meta, and apart from a batch's", keyHoldsWhateverTheMeta},
	{"large pushes made at once all arrive", largePushesAtOnceAllArrive},
	{"bytes come back as bytes", bytesSurvive},
	{"a push says whether it was kept out, and what it replaced", pushIsKeptOrReplaces},

	{"a subscriber hears sends in order, and pushes", subscriberHears},
	{"scope keeps a send in its project", scopeConfines},
	{"a group shares its messages", groupShares},
	{"an asker learns each fate of its request", askerLearnsFate},
	{"a full responder says that it is busy", responderIsBusy},
	{"hops end a loop", hopsEndLoop},
	{"a revoked token ends a subscription", revocationEndsSubscription},

	{"a dead URL is passed over", deadURLIsPassedOver},
}

func TestClients(t *testing.T) {
	// With broadcasts on, the scenarios can tell the two scopes apart.
	cluster := harness.StartTest(t, harness.Config{Nodes: 3, Flags: []string{"--broadcasts"}})
	var drivers []*driver
	for name := range strings.SplitSeq(*clientsFlag, ",") {
		drivers = append(drivers, startDriver(t, name))
	}
	// Scenarios mostly wait, so the clients play together, whatever the number of cores.
	play := func(t *testing.T, scenario scenario, front string, unordered bool) {
		t.Run(scenario.name, func(t *testing.T) {
			together(drivers, func(d *driver) {
				// The blocking client runs the same code, and a proxy cannot tell them apart.
				if front != "" && d.name == "asyncio" && strings.Contains(*clientsFlag, "python") {
					return
				}
				t.Run(d.name, func(t *testing.T) {
					s := newStage(t, cluster, d)
					s.front = front
					s.unordered = unordered
					scenario.play(s)
				})
			})
		})
	}
	t.Run("direct", func(t *testing.T) {
		for _, scenario := range scenarios {
			play(t, scenario, "", false)
		}
		// This scenario needs to know which node holds the subscription.
		play(t, scenario{"a subscriber that falls behind is told how much it lost", overflowIsReported}, "", false)
	})
	t.Run("jobs", func(t *testing.T) {
		together(jobScenarios, func(scenario scenario) { play(t, scenario, "", false) })
	})
	t.Run("life", func(t *testing.T) {
		together(lifeScenarios, func(scenario scenario) { play(t, scenario, "", false) })
	})
	t.Run("routing", func(t *testing.T) {
		together(routingScenarios, func(scenario scenario) { play(t, scenario, "", false) })
	})
	t.Run("merged", func(t *testing.T) {
		together(mergedScenarios, func(scenario scenario) { play(t, scenario, "", false) })
	})
	// This scenario times the clients, so it plays alone.
	play(t, scenario{"a node that once paused is left as soon as any other", pauseIsNotTakenForDistance}, "", false)
	t.Run("hostile", func(t *testing.T) {
		together(slices.Concat(hostileScenarios, workerScenarios), func(scenario scenario) { play(t, scenario, "", false) })
	})
	together(proxies, func(p proxy) {
		t.Run(p.name, func(t *testing.T) {
			front := p.start(t, cluster)
			for _, scenario := range scenarios {
				play(t, scenario, front, !p.sticky)
			}
		})
	})

	// These scenarios need no driver.
	behind := func(p proxy, play func(*stage)) func(*testing.T) {
		return func(t *testing.T) {
			s := newStage(t, cluster, nil)
			s.front = p.start(t, cluster)
			play(s)
		}
	}
	for _, p := range proxies {
		if p.manual {
			t.Run("the settings of "+p.name, behind(p, manualsSettingsHold))
		}
	}
	t.Run("busq push passes nginx's limit", behind(defaultNginx, fileIsPushedPastTheLimitOnBodies))

	t.Run("the leader is killed", func(t *testing.T) { loseLeader(t, cluster, drivers, (*harness.Process).Kill) })
	t.Run("the leader freezes", func(t *testing.T) { loseLeader(t, cluster, drivers, (*harness.Process).Pause) })
}

// This test has a node of its own, so that the backup is small.
func TestACutBackupReplacesNothing(t *testing.T) {
	cutBackupReplacesNothing(newStage(t, harness.StartTest(t, harness.Config{}), nil))
}

func together[T any](all []T, do func(T)) {
	var doing sync.WaitGroup
	for _, each := range all {
		doing.Go(func() { do(each) })
	}
	doing.Wait()
}
