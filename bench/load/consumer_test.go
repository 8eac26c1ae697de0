package load

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
)

func TestConsumersDeleteWithTheirNextLockWhereANodeCan(t *testing.T) {
	t.Parallel()
	cluster := harness.StartTest(t, harness.Config{})
	node, err := url.Parse(cluster.Nodes[0].URL)
	if err != nil {
		t.Fatal(err)
	}
	const messages = 20
	for _, firstRelease := range []bool{false, true} {
		var deletes atomic.Int64
		proxy := httputil.NewSingleHostReverseProxy(node)
		proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // the run hangs up its last lock
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/v1/locks/delete" {
				deletes.Add(1)
			}
			if firstRelease && strings.HasSuffix(r.URL.Path, "/lock") && r.ContentLength > 0 {
				w.Header().Set("Content-Type", "application/problem+json")
				w.WriteHeader(http.StatusBadRequest)
				_, _ = w.Write([]byte(`{"status":400,"code":"invalid_request","detail":"this call takes no body"}`))
				return
			}
			proxy.ServeHTTP(w, r)
		}))
		defer front.Close()
		target, err := NewTarget(client.Config{URLs: []string{front.URL}, Token: cluster.AdminToken, NoMerging: true})
		if err != nil {
			t.Fatal(err)
		}
		load := Load{Workload: PushLockDelete, Clients: 1, Receivers: 1, Batch: 1, Size: MinSize}
		_, err = Run(t.Context(), Config{Load: load, Queue: target, Messages: messages})
		err = errors.Join(err, target.consumers[0].finish(t.Context()))
		left, countErr := target.shared.Queue(t.Context(), target.subject)
		if err = errors.Join(err, countErr, target.Close()); err != nil || left.Ready+left.Locked > 0 || firstRelease != (deletes.Load() >= messages) {
			t.Errorf("first release %t: %d deletes left %+v: %v", firstRelease, deletes.Load(), left.Counts, err)
		}
	}
}
