package heavy

// The loads with very many queues, subscribers or waiting calls.

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/busq/busq/api/wire"
)

const (
	wideCount = 100_000
	// scanners repeat a call whose cost must not grow with what it does not match.
	scanners = 8
	scanTime = 3 * time.Second
)

func subscribers(ctx context.Context, t *trial) (step, error) {
	const batch, pause = 100, 200 * time.Millisecond
	t.leftovers = make([]string, t.scaled(5000))
	err := each(ctx, smallCallers, len(t.leftovers), func(ctx context.Context, i int) error {
		var subscribed wire.Subscribed
		err := t.call(ctx, http.MethodPost, "/v1/subscriptions", []byte(`{"patterns":["heavy.line.>"]}`), decode(&subscribed))
		t.leftovers[i] = "/v1/subscriptions/" + subscribed.ID
		return err
	})
	return func(ctx context.Context) (err error) {
		for left := t.lasting(scanTime); left > 0 && err == nil; left -= pause {
			t.check(t.fill(ctx, batch, spread("heavy.line.%d", batch)))
			err = sleep(ctx, pause)
		}
		return err
	}, err
}

func (t *trial) fillDevices(ctx context.Context) error {
	count := t.scaled(wideCount)
	return t.fill(ctx, count, spread("heavy.dev.%d.cmd", count))
}

// scan has a few callers repeat a call, and reports its median.
func (t *trial) scan(name string, call step) step {
	return func(ctx context.Context) error {
		latency := t.repeatedly(ctx, scanners, t.lasting(scanTime), func(ctx context.Context, _ int) error { return call(ctx) })
		t.report(Figure{Name: name, Unit: "ms", Value: latency.P50})
		return ctx.Err()
	}
}

func (t *trial) emptyLocks(pattern string) step {
	return t.scan("an empty lock", func(ctx context.Context) error { return t.lockExactly(ctx, 0, pattern, "") })
}

func unmatchedLocks(ctx context.Context, t *trial) (step, error) {
	return t.emptyLocks("heavy.dev.*.status"), t.fillDevices(ctx)
}

// blockedLocks gives each ordered queue two messages, and locks the first.
func blockedLocks(ctx context.Context, t *trial) (step, error) {
	const pattern, policy = "heavy.orders.*", "/v1/policies/heavy.orders.*"
	queues := t.scaled(wideCount / 2)
	t.leftovers = []string{policy}
	if err := t.call(ctx, http.MethodPut, policy, []byte(`{"ordered":true}`), discard); err != nil {
		return nil, err
	}
	err := t.fill(ctx, 2*queues, spread("heavy.orders.%d", queues))
	for left := queues; left > 0 && err == nil; {
		var count int
		if count, err = t.lock(ctx, pattern, "max=1000"); err == nil && count == 0 {
			err = fmt.Errorf("%d of %d ordered queues handed out nothing", left, queues)
		}
		left -= count
	}
	return t.emptyLocks(pattern), err
}

func paging(ctx context.Context, t *trial) (step, error) {
	return func(ctx context.Context) error {
		t.timed("every page", 0, func() error {
			listed, err := t.countQueues(ctx, "heavy.dev.>")
			return expectCount(err, "queues were listed", listed, t.scaled(wideCount))
		})
		return ctx.Err()
	}, t.fillDevices(ctx)
}

func (t *trial) countQueues(ctx context.Context, pattern string) (int, error) {
	return t.countPages(ctx, "/v1/queues?max=1000&pattern="+url.QueryEscape(pattern))
}

// countPages counts the queues or the messages on all the pages of a list.
func (t *trial) countPages(ctx context.Context, path string) (count int, _ error) {
	for after := ""; ; {
		var page struct {
			Queues   []struct{} `json:"queues"`
			Messages []struct{} `json:"messages"`
			Next     string     `json:"next"`
		}
		err := t.call(ctx, http.MethodGet, path+after, nil, decode(&page))
		if count += len(page.Queues) + len(page.Messages); err != nil || page.Next == "" {
			return count, err
		}
		after = "&after=" + url.QueryEscape(page.Next)
	}
}

func quietEvents(ctx context.Context, t *trial) (step, error) {
	return t.scan("a call", func(ctx context.Context) error {
		return t.call(ctx, http.MethodGet, "/v1/events?pattern=heavy.quiet.*", nil, discard)
	}), t.fillDevices(ctx)
}

// policyChanges keeps changing a policy that matches none of the waiting locks. Then each of those gets its message.
func policyChanges(ctx context.Context, t *trial) (step, error) {
	const policy, subjects, pause = "/v1/policies/heavy.other", "heavy.waiting.%d", 50 * time.Millisecond
	// The locks arrive over about a second, to stay within the listener's backlog.
	const arrivalGap = 500 * time.Microsecond
	t.leftovers = []string{policy}
	waiters := t.scaled(2000)
	t.background.Go(func() {
		t.atOnce(waiters, func(i int) error {
			err := sleep(ctx, time.Duration(i)*arrivalGap)
			for count := 0; count == 0 && err == nil; {
				count, err = t.lock(ctx, fmt.Sprintf(subjects, i), "wait=25s")
			}
			return err
		})
	})
	return func(ctx context.Context) (err error) {
		for attempts, end := 1, time.Now().Add(t.lasting(scanTime)); err == nil && time.Now().Before(end); attempts++ {
			t.check(t.call(ctx, http.MethodPut, policy, fmt.Appendf(nil, `{"max_attempts":%d}`, attempts), discard))
			err = sleep(ctx, pause)
		}
		if err = cmp.Or(err, t.fill(ctx, waiters, spread(subjects, waiters))); err == nil {
			t.timed("all served", 0, func() error { t.background.Wait(); return nil })
		}
		return err
	}, sleep(ctx, 2*time.Duration(waiters)*arrivalGap)
}
