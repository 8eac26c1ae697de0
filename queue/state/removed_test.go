package state

import (
	"fmt"
	"testing"
	"time"

	"github.com/busq/busq/log"
)

// loneDrafts pushes messages of one byte that each have a block of their own.
func loneDrafts(subject, entity string, count int) *Push {
	push := new(Push)
	for i := range count {
		draft := Draft{Subject: subject, Entity: entity, Expiry: time.Hour + time.Duration(i%2)}
		draft.Payload = []byte("1")
		push.Messages = append(push.Messages, draft)
	}
	return push
}

func TestReadsLeaveOutWhatAPurgeHasNotDeletedYet(t *testing.T) {
	for _, entity := range []string{"", "pump"} {
		r := newRig(t)
		purged := r.do(loneDrafts("a", entity, 200)).IDs
		r.do(loneDrafts("b", "", 1))
		r.do(&Purge{Subject: "a", States: AnyState, Entity: entity})
		fresh := r.do(loneDrafts("a", entity, 2)).IDs
		r.view(func(v *View) {
			expect(t, "the purge is under way", v.Removing(), true)
			expect(t, "counts", v.Summary("a").Counts, Counts{Ready: 2, Bytes: 2})
			for _, pattern := range []string{">", "*"} {
				expect(t, "totals", listAll(v, pattern, "", 10).Totals, Counts{Ready: 3, Bytes: 3})
			}
			_, refusal := v.Message("a", purged[199])
			expect(t, "a purged message is not found", refusal != nil, true)
			var shown []string
			for after, more := "", true; more; {
				page, _ := v.Peek("a", "", AnyState, after, 10)
				for _, message := range page.Messages {
					shown = append(shown, message.ID)
				}
				after = page.Next
				more = page.Next != ""
			}
			expect(t, "a peek", fmt.Sprint(shown), fmt.Sprint(fresh))
		})
	}
}

func TestOneMessageIsReadWithoutWaitingForOtherMessagesDeadlines(t *testing.T) {
	r := newRig(t)
	push := loneDrafts("a", "", 2)
	push.Messages[0].Delay = time.Second
	ids := r.do(push).IDs
	r.now += 2000
	for i, want := range []string{"a", ""} {
		r.view(func(v *View) {
			_, _ = v.Message("a", ids[i])
			expect(t, "the queue to wait for", v.Behind, want)
		})
	}
}

func TestAQueueThatIsBehindShowsNoExpiredMessage(t *testing.T) {
	r := newRig(t)
	push := loneDrafts("a", "", 3)
	push.Messages[2].Expiry = Never
	ids := r.do(push).IDs
	r.do(&HandOut{Subjects: []string{"a"}, Max: 1, Lease: 3 * time.Hour})
	r.advance(2 * time.Hour)
	r.view(func(v *View) {
		page, _ := v.Peek("a", "", AnyState, "", 10)
		var shown []string
		for _, message := range page.Messages {
			shown = append(shown, message.ID)
		}
		expect(t, "the locked message and the lasting one", fmt.Sprint(shown), fmt.Sprint([]string{ids[0], ids[2]}))
		_, refusal := v.Message("a", ids[1])
		expect(t, "the expired message is not found", refusal != nil, true)
	})
}

// view reads the state as it stands, without letting any queue catch up.
func (r *rig) view(read func(*View)) {
	r.store.View(func(stored log.Reader) { read(r.machine.Read(stored, r.project, r.now)) })
}

func TestAPurgeCountsEntitiesAgainstItsBudget(t *testing.T) {
	r := newRig(t)
	push := new(Push)
	for i := range 1000 {
		push.Messages = append(push.Messages, Draft{Subject: "a", Entity: fmt.Sprint(i)})
	}
	r.do(push)
	r.once(&Purge{Subject: "a", States: AnyState})
	r.view(func(v *View) {
		expect(t, "messages that the first command left to delete", v.loadQueue("a").in(AnyState), 1000-maxBlockMessages)
	})
}
