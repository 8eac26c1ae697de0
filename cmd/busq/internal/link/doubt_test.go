package link

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// leaveInDoubt has a link store the numbers from 0 to 9 at the centre, and die before it learns of that.
func leaveInDoubt(site, centre *end, queue string) {
	site.fill(client.Draft{Subject: queue}, 0, 10)
	var cut atomic.Bool
	centre.meddle(func(r *http.Request) fate {
		if cut.Load() {
			return loseRequest
		}
		if isPush(r) {
			cut.Store(true)
			return loseAnswer
		}
		return pass
	})
	first := start(site, centre, up(queue))
	centre.await(queue, wire.Counts{Ready: 10})
	site.await(queue, wire.Counts{Ready: 10})
	first.kill()
	<-first.ended
	centre.meddle(func(*http.Request) fate { return pass })
}

func TestABatchInDoubtIsHeldUnderANewNameOrToken(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for change, name := range map[string]string{"name": "renamed", "token": ""} {
		t.Run(change, func(t *testing.T) {
			site, centre := newEnds(t)
			leaveInDoubt(site, centre, "a.doubted")
			site.fill(client.Draft{Subject: "a.doubted"}, 10, 20)
			site.fill(client.Draft{Subject: "a.free"}, 0, 5)
			oldToken := centre.linkToken
			if change == "token" {
				centre.linkToken = centre.issue(wire.Issue{Name: "new", Role: wire.RoleDevice})
			}
			second := start(site, centre, Plan{Name: name, Up: []string{"a.*"}})
			site.await("a.free", wire.Counts{})
			centre.expectNumbers("a.doubted", numbersFrom(0, 10))
			second.awaitLog(t, "--resend")
			site.await("a.doubted", wire.Counts{Locked: 1, Ready: 19})
			second.kill()

			centre.linkToken = oldToken
			start(site, centre, up("a.*"))
			site.await("a.doubted", wire.Counts{})
			centre.expectNumbers("a.doubted", numbersFrom(0, 20))
		})
	}
}

func TestABatchThatIsMovedInDoubtCrossesAgainOnlyWithResend(t *testing.T) {
	skipIfShort(t)
	site, centre := newEnds(t)
	leaveInDoubt(site, centre, "jobs")
	must(site.Move(t.Context(), "jobs", client.MoveOptions{To: "moved", State: wire.StateReady}))
	second := start(site, centre, up("moved"))
	second.awaitLog(t, "--resend")
	centre.expectNumbers("moved", nil)
	second.kill()
	start(site, centre, Plan{Up: []string{"moved"}, Resend: true})
	site.await("moved", wire.Counts{})
	centre.expectNumbers("moved", numbersFrom(0, 10))
}

func TestARevokedTokenLeavesNothingInDoubt(t *testing.T) {
	site, centre := newEnds(t)
	issued := must(centre.IssueToken(t.Context(), wire.Issue{Name: "old", Role: wire.RoleDevice}))
	newToken := centre.linkToken
	centre.linkToken = issued.Token
	site.fill(client.Draft{Subject: "jobs"}, 0, 5)
	first := start(site, centre, up("jobs"))
	site.await("jobs", wire.Counts{})
	if err := centre.RevokeToken(t.Context(), issued.ID); err != nil {
		t.Fatal(err)
	}
	site.fill(client.Draft{Subject: "jobs"}, 5, 10)
	first.awaitLog(t, "unauthorized")
	site.await("jobs", wire.Counts{Ready: 5})
	centre.linkToken = newToken
	start(site, centre, up("jobs"))
	site.await("jobs", wire.Counts{})
	centre.expectNumbers("jobs", numbersFrom(0, 10))
}

func TestSitesThatShareANameAndATokenHaveLedgersOfTheirOwn(t *testing.T) {
	site, centre := newEnds(t)
	for queue, source := range map[string]*end{"one": site, "other": newEnd(t)} {
		source.fill(client.Draft{Subject: queue}, 0, 5)
		start(source, centre, up(queue))
		centre.await(queue, wire.Counts{Ready: 5})
	}
	if ledgers := must(centre.Checkpoints(t.Context(), client.Page{})).Checkpoints; len(ledgers) != 2 {
		t.Errorf("the centre has %+v", ledgers)
	}
}

func TestAMessageIsCarriedAlthoughACopyOfItsSiteHasUsedItsID(t *testing.T) {
	site, centre := newEnds(t)
	site.fill(client.Draft{Subject: "jobs"}, 0, 1)
	const sourceID = "copiedsource"
	theirs := ledger{Writer: "copy", Carrier: "shared", Stored: map[string]string{site.messages("jobs")[0].ID: "receipt"}}
	for e, write := range map[*end]client.CheckpointWrite{
		site:   {Name: sourceCheckpoint, Value: sourceID},
		centre: {Name: "link.site7.up." + sourceID, Value: theirs},
	} {
		asLink := connect(t, client.Config{URLs: []string{e.proxyURL}, Token: e.linkToken})
		if err := asLink.SetCheckpoint(t.Context(), write); err != nil {
			t.Fatal(err)
		}
	}
	link := start(site, centre, up("jobs"))
	site.await("jobs", wire.Counts{})
	centre.expectNumbers("jobs", []int{0})
	link.awaitLog(t, "a name of its own")
}

func TestTimeInTransitCountsTowardTheExpiry(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, late := range []string{"the push", "the lock's answer"} {
		t.Run(late, func(t *testing.T) {
			site, centre := newEnds(t)
			centre.bind("archive", "dose")
			centre.meddle(func(r *http.Request) fate {
				if late == "the push" && isPush(r) {
					return lateRequest
				}
				return pass
			})
			site.meddle(func(r *http.Request) fate {
				if late == "the lock's answer" && strings.HasSuffix(r.URL.Path, "/lock") {
					return lateAnswer
				}
				return pass
			})
			must(site.PushBatch(t.Context(), client.Batch{Messages: []client.Draft{
				{Subject: "dose", Payload: 0, Expiry: lateBy - 100*time.Millisecond},
				{Subject: "dose", Payload: 1, Expiry: time.Hour},
			}}))
			expiresAt := *site.messages("dose")[1].ExpiresAt
			start(site, centre, up("dose"))
			for _, queue := range []string{"dose", "archive"} {
				got := centre.lockOne(queue)
				if gained := got.ExpiresAt.Sub(expiresAt); string(got.Payload) != "1" || gained > 100*time.Millisecond {
					t.Errorf("%s gave message %s first, with an expiry %s after that of message 1", queue, got.Payload, gained)
				}
			}
		})
	}
}

func TestACancelDuringAnOutageReachesTheOtherEnd(t *testing.T) {
	skipIfShort(t)
	site, centre := newEnds(t)
	// Without its detach, the request's lock lapses within seconds.
	centre.meddle(func(r *http.Request) fate {
		if strings.HasSuffix(r.URL.Path, "/extend") {
			return loseRequest
		}
		return pass
	})
	first := start(site, centre, down("dose"))
	asked := must(centre.Ask(t.Context(), "dose", 10, 0, client.PushOptions{}))
	site.await("dose", wire.Counts{Ready: 1})
	first.kill()
	centre.await("dose", wire.Counts{Ready: 1})
	must(centre.Cancel(t.Context(), asked.ID))
	start(site, centre, down("dose"))
	site.await("dose", wire.Counts{})
}

func TestABacklogGoesInFullBatchesBesideQuietPatterns(t *testing.T) {
	site, centre := newEnds(t)
	site.fill(client.Draft{Subject: "a", Entity: "one"}, 0, 3000)
	var pushes atomic.Int64
	centre.meddle(func(r *http.Request) fate {
		if isPush(r) {
			pushes.Add(1)
		}
		return pass
	})
	start(site, centre, up("a", "b", "c", "d", "e", "f", "g", "h"))
	site.await("a", wire.Counts{})
	centre.expectNumbers("a", numbersFrom(0, 3000))
	if pushes.Load() > 4 {
		t.Errorf("it took %d pushes", pushes.Load())
	}
}
