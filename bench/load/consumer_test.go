package load

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
)

func TestConsumersDeleteWithTheirNextLockUnlessCallsAreMerged(t *testing.T) {
	t.Parallel()
	cluster := harness.StartTest(t, harness.Config{})
	node, err := url.Parse(cluster.Nodes[0].URL)
	if err != nil {
		t.Fatal(err)
	}
	const messages = 20
	for _, merging := range []bool{false, true} {
		var deletes atomic.Int64
		proxy := harness.Proxy(node)
		proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // The run hangs up on its last lock.
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/v1/locks/delete" {
				deletes.Add(1)
			}
			proxy.ServeHTTP(w, r)
		}))
		defer front.Close()
		target, err := NewTarget(client.Config{URLs: []string{front.URL}, Token: cluster.AdminToken, NoMerging: !merging})
		if err != nil {
			t.Fatal(err)
		}
		load := Load{Workload: PushLockDelete, Clients: 1, Receivers: 1, Batch: 1, Size: MinSize}
		_, err = Run(t.Context(), Config{Load: load, Queue: target, Messages: messages})
		err = errors.Join(err, target.consumers[0].finish(t.Context()))
		left, countErr := target.shared.Queue(t.Context(), target.subject)
		err = errors.Join(err, countErr, target.Close())
		if err != nil || left.Ready+left.Locked > 0 || merging != (deletes.Load() >= messages) {
			t.Errorf("merging %t: %d deletes left %+v: %v", merging, deletes.Load(), left.Counts, err)
		}
	}
}
