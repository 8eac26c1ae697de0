package main

import (
	"net/http/httptrace"
	"sync"
	"testing"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/rest"
)

func TestTerminationAnswersAThousandWaitingCalls(t *testing.T) {
	const calls = 1000
	r := startThree(t, processes)
	for _, leads := range []bool{false, true} {
		n := r.leader()
		if !leads {
			n = r.others(n)[0]
		}
		var sent, answered sync.WaitGroup
		sent.Add(calls)
		failures := make(chan error, calls)
		for range calls {
			answered.Go(func() {
				wrote := sync.OnceFunc(sent.Done)
				defer wrote()
				ctx := httptrace.WithClientTrace(r.ctx, &httptrace.ClientTrace{
					WroteRequest: func(httptrace.WroteRequestInfo) { wrote() },
				})
				// An empty answer and a refusal are both safe to retry on; a broken connection says nothing.
				if err := r.api.Do(ctx, n.url, rest.Post("/v1/queues/idle/take?wait=60s", nil), nil); err != nil &&
					rest.Code(err) != wire.CodeUnavailable {
					failures <- err
				}
			})
		}
		sent.Wait()
		r.awaitMetric(n, `busq_http_calls_in_flight{kind="waiting"}`, calls)
		began := time.Now()
		r.must(n.process().Terminate(r.ctx))
		if took := time.Since(began); took > 5*time.Second {
			t.Errorf("%s took %v to exit", n.id, took)
		}
		answered.Wait()
		if len(failures) > 0 {
			t.Errorf("%d calls to %s (leading: %t) got no answer to retry on; the first: %v", len(failures), n.id, leads,
				<-failures)
		}
		r.recover()
	}
}
