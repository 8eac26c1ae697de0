package relay

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
)

func hasMetric(m *Monitor, line string) bool {
	answer := httptest.NewRecorder()
	promhttp.HandlerFor(m.Registry, promhttp.HandlerOpts{}).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/", nil))
	return strings.Contains(answer.Body.String(), line+"\n")
}

func TestAPeerIsTriedForEverAndLogsOnlyChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		monitor := NewMonitor(slog.New(slog.NewTextHandler(&log, nil)))
		peer := monitor.Flow("up").Peer("remote")
		err := peer.Retry(t.Context(), func(context.Context) error { return client.ErrUnauthorized })
		if !errors.Is(err, client.ErrUnauthorized) {
			t.Fatalf("a refusal at the start gave %v", err)
		}
		peer.Up()
		startedAt := time.Now()
		err = peer.Retry(t.Context(), func(context.Context) error {
			switch since := time.Since(startedAt); {
			case since < time.Hour:
				return client.ErrUnavailable
			case since < 2*time.Hour:
				return client.ErrUnauthorized
			default:
				return nil
			}
		})
		if err != nil || time.Since(startedAt) > 2*time.Hour+maxPause || !hasMetric(monitor, `busq_relay_up{flow="up",peer="remote"} 1`) {
			t.Errorf("got %v after %s", err, time.Since(startedAt))
		}
		if strings.Count(log.String(), "connected") != 2 || strings.Count(log.String(), "failing") != 2 {
			t.Errorf("the log is:\n%s", &log)
		}
	})
}

func TestEachOutcomeSettlesItsMessage(t *testing.T) {
	cluster := servertest.Start(t, 1)
	c, err := client.New(client.Config{URLs: cluster.URLs(), Token: cluster.AdminToken})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for name, test := range map[string]struct {
		outcome Outcome
		// want is the request's state, attempts and result afterwards.
		want wire.Status
	}{
		"delivered": {Delivered(), wire.Status{State: wire.StateDone}},
		"answered":  {Answered([]byte(`"yes"`)), wire.Status{State: wire.StateDone, Result: []byte(`"yes"`)}},
		"dead":      {Dead("never"), wire.Status{State: wire.StateDead, Attempts: 1}},
		"failed":    {Failed("not now"), wire.Status{State: wire.StateReady, Attempts: 1}},
		"waiting":   {Wait(0, "busy"), wire.Status{State: wire.StateReady}},
	} {
		for _, mode := range []string{"each", "runs"} {
			queue := name + "." + mode
			asked, err := c.Ask(t.Context(), queue, 1, 0, client.PushOptions{})
			if err != nil {
				t.Fatal(err)
			}
			monitor := NewMonitor(slog.New(slog.DiscardHandler))
			loop := Loop{Client: c, Pattern: queue, Flow: monitor.Flow("test")}
			ctx, stop := context.WithCancel(t.Context())
			if mode == "each" {
				err = loop.Each(ctx, client.WorkOptions{Count: 1}, func(context.Context, client.Message) Outcome { return test.outcome })
			} else {
				err = loop.Runs(ctx, RunOptions{Deliver: func(context.Context, Run) []Outcome {
					stop()
					return []Outcome{test.outcome}
				}})
			}
			stop()
			got, statusErr := c.Status(t.Context(), asked.ID, client.StatusOptions{})
			sameAttempts := got.State.Ended() || got.Attempts == test.want.Attempts
			if err != nil || got.State != test.want.State || !sameAttempts || !bytes.Equal(got.Result, test.want.Result) {
				t.Errorf("%s: got %+v, %v, %v", queue, got, err, statusErr)
			}
			if !hasMetric(monitor, `busq_relay_messages_total{flow="test",outcome="`+string(test.outcome.kind)+`"} 1`) {
				t.Errorf("%s: it was not counted once", queue)
			}
		}
	}
}
