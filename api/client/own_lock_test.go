package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAHandlerThatEndsItsOwnLockIsNotStopped(t *testing.T) {
	t.Parallel()
	const lost, cancelled = `{"cancelled":[],"lost":["r1"]}`, `{"cancelled":["r1"],"lost":[]}`
	other := context.Background()
	for name, test := range map[string]struct {
		news   string
		maxRun time.Duration
		settle func(context.Context, *Client) error
	}{
		"a delete with another context": {news: lost, settle: func(_ context.Context, c *Client) error {
			return c.Delete(other, "r1")
		}},
		"a reply with another context": {news: lost, settle: func(_ context.Context, c *Client) error {
			return c.Reply(other, "q1", 1)
		}},
		"a release with another context": {news: lost, settle: func(_ context.Context, c *Client) error {
			return c.Release(other, ReleaseOptions{}, "r1")
		}},
		"a batch with another context": {news: lost, settle: func(_ context.Context, c *Client) error {
			_, err := c.PushBatch(other, Batch{Delete: []string{"r1"}})
			return err
		}},
		"a delete beside a lost receipt": {news: lost, settle: func(ctx context.Context, c *Client) error {
			if err := c.Delete(ctx, "r1", "stale"); !errors.Is(err, ErrLockLost) {
				return fmt.Errorf("the delete gave %w", err)
			}
			return nil
		}},
		"a reply that a cancel overtakes": {news: cancelled, settle: func(ctx context.Context, c *Client) error {
			return c.Reply(ctx, "q1", 1)
		}},
		"a reply before run_until": {news: lost, maxRun: 2 * time.Second, settle: func(ctx context.Context, c *Client) error {
			return c.Reply(ctx, "q1", 1)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			watching := make(chan struct{}, 100)
			settling, beginSettling := context.WithCancel(t.Context())
			defer beginSettling()
			node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				switch {
				case strings.HasSuffix(r.URL.Path, "/lock"):
					var runUntil time.Time
					if test.maxRun > 0 {
						runUntil = time.Now().Add(test.maxRun)
					}
					fmt.Fprintf(w, `{"messages":[{"id":"1","receipt":"r1","reply_to":"q1","payload":1,"run_until":%q}]}`,
						runUntil.Format(time.RFC3339Nano))
				case strings.HasSuffix(r.URL.Path, "/watch"):
					watching <- struct{}{}
					<-settling.Done()
					fmt.Fprint(w, test.news)
				case strings.HasPrefix(r.URL.Path, "/v1/replies/"):
					beginSettling()
					time.Sleep(jobWatchInterval)
					w.WriteHeader(http.StatusNoContent)
				case strings.Contains(string(body), "stale"):
					beginSettling()
					fmt.Fprint(w, `{"failed":["stale"]}`)
				default:
					beginSettling()
					fmt.Fprint(w, `{"failed":[],"ids":[]}`)
				}
			}))
			defer node.Close()
			c, err := New(Config{URLs: []string{node.URL}, Token: "token"})
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			err = c.Work(t.Context(), "jobs", WorkOptions{Count: 1}, func(ctx context.Context, _ Message) error {
				if test.maxRun == 0 {
					<-watching
				}
				if err := test.settle(ctx, c); err != nil {
					t.Error(err)
				}
				if sleep(ctx, test.maxRun+2*jobWatchInterval) != nil {
					t.Errorf("the handler was stopped: %v", context.Cause(ctx))
				}
				return nil
			})
			if err != nil || len(c.jobs.byName) > 0 {
				t.Errorf("the worker ended with %v, and left the jobs %v", err, c.jobs.byName)
			}
		})
	}
}

func TestALapseDoesNotCutACallThatWouldFinishTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Client{}
		w := &worker{client: c, options: WorkOptions{Lease: time.Second}, handling: t.Context(), jobs: map[string]*job{}}
		j := w.newJob(&Message{Receipt: "r1"}, answerClock{})
		err := c.jobs.settle(j.ctx, []string{"r1"}, func() error { return cmp.Or(sleep(j.ctx, time.Minute), ErrUnavailable) })
		if !errors.Is(err, ErrUnavailable) {
			t.Errorf("the call ended with %v", err)
		}
		if sleep(j.ctx, time.Second) == nil {
			t.Error("the handler was not told of the lapse once its call had failed")
		}
	})
}
