package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestRunUntilDoesNotDependOnThisMachinesClock(t *testing.T) {
	clusterNow := time.Date(2030, 1, 2, 3, 4, 5, 4e8, time.UTC)
	const left = 5 * time.Second
	for _, skew := range []time.Duration{0, time.Hour, -time.Hour, 2 * time.Second, -2 * time.Second} {
		clock := answerClock{date: clusterNow.Format(http.TimeFormat), receivedAt: clusterNow.Add(skew)}
		got := clock.local(clusterNow.Add(left)).Sub(clock.receivedAt)
		if got < left || got >= left+dateResolution || skew == 0 && got != left {
			t.Errorf("with a clock that is %s ahead, the handler gets %s", skew, got)
		}
	}
}

// stubWorker runs a worker against a node that hands out jobs for as long as it is asked, and whose watches go to watch.
func stubWorker(t *testing.T, watch http.HandlerFunc, options WorkOptions, handle func(context.Context, Message) error) error {
	var lastID atomic.Int64
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case strings.HasSuffix(r.URL.Path, "/lock"):
			fmt.Fprintf(w, `{"messages":[{"id":"%d","receipt":"r%[1]d","payload":1}]}`, lastID.Add(1))
		case strings.HasSuffix(r.URL.Path, "/watch"):
			watch(w, r)
		default:
			fmt.Fprint(w, `{"failed":[]}`)
		}
	}))
	defer node.Close()
	c, err := New(Config{URLs: []string{node.URL}, Token: "token"})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	return c.Work(t.Context(), "jobs", options, handle)
}

func TestOnlyJobsThatRunForAMomentAreWatched(t *testing.T) {
	t.Parallel()
	w := &worker{jobs: map[string]*job{
		"young":    {startedAt: time.Now().Add(time.Hour)},
		"old":      {},
		"stopped":  {stopCause: ErrCancelled},
		"answered": {settled: true},
	}}
	for _, wantGrown := range []bool{true, false} {
		if receipts, grown := (&watcher{worker: w}).jobsToWatch(); fmt.Sprint(receipts) != "[old]" || grown != wantGrown {
			t.Errorf("got %v and %t, want [old] and %t", receipts, grown, wantGrown)
		}
	}
}

func TestACancelArrivesOverASlowLinkWhileJobsKeepStarting(t *testing.T) {
	t.Parallel()
	var watches atomic.Int64
	nextWatch := make(chan struct{})
	// The first watch is answered only once a second one has replaced it.
	watch := func(w http.ResponseWriter, r *http.Request) {
		switch watches.Add(1) {
		case 1:
			<-nextWatch
			fmt.Fprint(w, `{"cancelled":["r1"],"lost":[]}`)
			return
		case 2:
			close(nextWatch)
		}
		<-r.Context().Done()
	}
	firstEnded, cause := context.WithCancelCause(t.Context())
	err := stubWorker(t, watch, WorkOptions{Concurrency: 2, Count: 3}, func(ctx context.Context, m Message) error {
		switch m.ID {
		case "1":
			select {
			case <-ctx.Done():
			case <-time.After(time.Minute):
			}
			cause(context.Cause(ctx))
		case "2":
			for watches.Load() == 0 {
				time.Sleep(time.Millisecond)
			}
		default:
			<-firstEnded.Done()
		}
		return nil
	})
	if err != nil || !errors.Is(context.Cause(firstEnded), ErrCancelled) {
		t.Errorf("the worker ended with %v, and the handler with %v", err, context.Cause(firstEnded))
	}
}

func TestAWatchThatKeepsFailingIsReportedOnce(t *testing.T) {
	t.Parallel()
	for code, wantReports := range map[string]int64{"forbidden": 1, "upgrade_needed": 0} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			var reports atomic.Int64
			refused := make(chan struct{}, 100)
			watch := func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/problem+json")
				w.WriteHeader(http.StatusConflict)
				fmt.Fprintf(w, `{"code":%q}`, code)
				refused <- struct{}{}
			}
			options := WorkOptions{Count: 1, OnError: func(error) { reports.Add(1) }}
			err := stubWorker(t, watch, options, func(ctx context.Context, _ Message) error {
				for range 3 {
					<-refused
				}
				return ctx.Err()
			})
			if err != nil || reports.Load() != wantReports {
				t.Errorf("got %v and %d reports, want %d", err, reports.Load(), wantReports)
			}
		})
	}
}

func TestAWorkerWhoseHandlersAreStuckEnds(t *testing.T) {
	t.Parallel()
	watch := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"cancelled":["r1"],"lost":["r2"]}`) }
	var started, givenUp atomic.Int64
	options := WorkOptions{Concurrency: 2, Grace: time.Millisecond, OnError: func(error) { givenUp.Add(1) }}
	err := stubWorker(t, watch, options, func(context.Context, Message) error {
		started.Add(1)
		<-t.Context().Done()
		return t.Context().Err()
	})
	if !errors.Is(err, ErrStuck) || started.Load() != 2 || givenUp.Load() != 2 {
		t.Errorf("got %v, after %d handlers and %d reports", err, started.Load(), givenUp.Load())
	}
}

func TestBadProgressIsRefusedAtOnce(t *testing.T) {
	message := Message{}.WithProgressReceiver(&job{progress: progress{ended: true}})
	for want, err := range map[string]error{
		"at most 1024":       message.Progress(strings.Repeat("x", 1023)),
		"does not encode":    message.Progress(func() {}),
		"ExtendWithProgress": Message{}.Progress(1),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := message.Progress(strings.Repeat("x", 1022)); err != nil {
		t.Error(err)
	}
}

func TestALossAtRunUntilIsPutDownToMaxRunAlthoughTheLocksAnswerWasSlow(t *testing.T) {
	// The answer left at the end of one second, and arrived in the next. It is run_until now.
	date := time.Now().Truncate(time.Second).Add(-time.Minute)
	clock := answerClock{date: date.UTC().Format(http.TimeFormat), receivedAt: date.Add(1500 * time.Millisecond)}
	j := &job{worker: &worker{options: WorkOptions{Grace: time.Hour}}, runUntil: clock.local(time.Now()), cancel: func(error) {}}
	j.lose()
	if !errors.Is(j.stopCause, ErrMaxRun) {
		t.Errorf("the cause is %v", j.stopCause)
	}
}
