package server_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/raft"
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
	equal(t, c.do("PATCH", "/v1/settings", `{"default_expiry":"90m"}`).body,
		`{"default_expiry":"1h30m","history_retention":"24h"}`+"\n")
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
		`busq_messages_total{verb="pushed"} 52`, `busq_http_errors_total{code="not_found"} 50`,
		`busq_http_calls_total{route="other"} 50`,
		`busq_stored_messages{state="ready"} 51`, `busq_queue_messages{project="default",state="locked",subject="deep"} 1`,
		"busq_leading 1",
	} {
		if !strings.Contains(metrics, "\n"+line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
	equal(t, strings.Count(metrics, "\nbusq_queue_messages{"), 20*4)
	equal(t, strings.Count(metrics, "\nbusq_queue_oldest_ready_seconds{") <= 2*20, true)
	equal(t, strings.Contains(metrics, "\nbusq_commit_seconds_count 0\n") ||
		strings.Contains(metrics, "\nbusq_log_sync_seconds_count 0\n"), false)
	equal(t, c.get("/v1/backup").expect(200).body != "", true)
}

func TestAnAdminCanProfile(t *testing.T) {
	c := newProject(t)
	equal(t, strings.HasPrefix(c.get("/v1/profiles/goroutine?debug=1").expect(200).body, "goroutine profile:"), true)
	equal(t, c.get("/v1/profiles/cpu?seconds=1").expect(200).body[:2], "\x1f\x8b")
	c.get("/v1/profiles/x").refused(wire.CodeNotFound, "heap")
}

// lone starts a node of its own, for a test that changes its clock, format or disk.
func lone(t *testing.T, tune func(*raft.Config)) (caller, *server.Server) {
	node, err := server.Start(server.Config{
		Data: "/data", Listen: "127.0.0.1:0", AdminTokens: []string{shared.AdminToken}, Tune: tune,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(node.Kill)
	return adminOf(t, &servertest.Cluster{Nodes: []*server.Server{node}, AdminToken: shared.AdminToken}).leader(), node
}

func TestAfterTheClocksAreSetBackTimesAreShownByThemAndDeadlinesKeepWhatWasLeft(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits 10 s for the clocks to be compared")
	}
	t.Parallel()
	var ahead atomic.Int64
	ahead.Store(int64(24 * time.Hour))
	c, _ := lone(t, func(config *raft.Config) {
		config.FS = vfs.NewMem()
		config.Clock = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	})
	id := c.push("q?expiry=1h", "1")
	token := c.issue(`"role":"device","expiry":"1h"`)
	ahead.Store(0)
	eventually(t, "the step", func() bool {
		return time.Until(decode[wire.Cluster](c.get("/v1/cluster")).Time.Time) < time.Minute
	})

	m := c.lock("q?lease=1h").only()
	since := time.Now().Add(-time.Minute).UTC().Format(time.RFC3339)
	for what, inAnHour := range map[string]time.Time{
		"expires_at": m.ExpiresAt.Time, "locked_until": m.LockedUntil.Time, "pushed_at": m.PushedAt.Add(time.Hour),
		"history":   decode[wire.Events](c.get("/v1/messages/" + id + "/history")).Events[0].At.Add(time.Hour),
		"a token":   decode[wire.Token](c.using(token.Token).get("/v1/whoami")).ExpiresAt.Time,
		"new token": c.issue(`"role":"device","expiry":"1h"`).ExpiresAt.Time,
	} {
		if off := time.Until(inAnHour) - time.Hour; off.Abs() > time.Minute {
			t.Errorf("%s is off by %s", what, off)
		}
	}
	equal(t, len(decode[wire.Events](c.get("/v1/events?since="+since)).Events), 2)
}
