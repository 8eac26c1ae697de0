package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
)

func TestTheClusterShowsItsMembersAndAgrees(t *testing.T) {
	c := newProject(t)
	c.push("q", "1")
	cluster := decode[wire.Cluster](c.get("/v1/cluster").expect(200))
	equal(t, len(cluster.Nodes), 3)
	for _, node := range cluster.Nodes {
		equal(t, node.Role == "leader", node.ID == cluster.Leader)
	}
	equal(t, cluster.Counters.Pushed > 0, true)
	verified := decode[wire.Verified](c.post("/v1/cluster/verify", "").expect(200))
	equal(t, fmt.Sprint(verified.Equal, len(verified.Digests)), "true 3")
	c.post("/v1/cluster/nodes", `{"id":"n4","address":"nowhere"}`).refused(wire.CodeInvalidRequest, "HOST:PORT")
	c.do("DELETE", "/v1/cluster/nodes/n9", "").refused(wire.CodeNotFound)
}

func TestSettingsMetricsAndBackupOfALoneNode(t *testing.T) {
	t.Parallel()
	c := adminOf(t, servertest.Start(t, 1))
	equal(t, c.get("/v1/settings").body, `{"default_expiry":"never","history_retention":"24h"}`+"\n")
	equal(t, c.do("PATCH", "/v1/settings", `{"default_expiry":"90m"}`).body, `{"default_expiry":"1h30m","history_retention":"24h"}`+"\n")
	c.push("deep", "1")
	c.push("deep", "2")
	m := c.lock("deep").only()
	equal(t, m.ExpiresAt.Sub(m.PushedAt.Time), 90*time.Minute)
	for i := range 50 {
		c.push(fmt.Sprint("shallow.", i), "1")
		c.get(fmt.Sprint("/unknown/", i)).refused(wire.CodeNotFound)
	}

	metrics := c.get("/metrics").expect(200).body
	for _, line := range []string{
		`busq_messages_total{verb="pushed"} 52`, `busq_http_errors_total{code="not_found"} 50`, `busq_http_calls_total{route="other"} 50`,
		`busq_stored_messages{state="ready"} 51`, `busq_queue_messages{project="default",state="locked",subject="deep"} 1`, "busq_leading 1",
	} {
		if !strings.Contains(metrics, "\n"+line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
	equal(t, strings.Count(metrics, "\nbusq_queue_oldest_ready_seconds{"), 20)
	equal(t, strings.Contains(metrics, "\nbusq_commit_seconds_count 0\n") || strings.Contains(metrics, "\nbusq_log_sync_seconds_count 0\n"), false)
	equal(t, c.get("/v1/backup").expect(200).body != "", true)
}

func TestAnAdminCanProfile(t *testing.T) {
	c := newProject(t)
	equal(t, strings.HasPrefix(c.get("/v1/profiles/goroutine?debug=1").expect(200).body, "goroutine profile:"), true)
	equal(t, c.get("/v1/profiles/cpu?seconds=1").expect(200).body[:2], "\x1f\x8b")
	c.get("/v1/profiles/x").refused(wire.CodeNotFound, "heap")
}
