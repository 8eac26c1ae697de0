package server_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
)

// hourOf returns the five counts of a queue's last hour.
func (c caller) hourOf(queue string) (sums [5]int64) {
	c.t.Helper()
	for _, m := range decode[wire.QueueStats](c.get("/v1/queues/" + queue + "/stats").expect(200)).Minutes {
		for i, count := range []int64{m.Pushed, m.Done, m.Failed, m.Dead, m.Expired} {
			sums[i] += count
		}
	}
	return sums
}

func TestEveryNodeCountsWhatHappensInAQueue(t *testing.T) {
	c := newProject(t)
	c.post("/v1/queues", batchOf(3, `{"subject":"counted","payload":1}`)).expect(201)
	c.push("quiet", "1")
	c.take("counted").only()
	c.settle("release", c.lock("counted").only()).expect(200)
	monitor := c.as(wire.RoleMonitor).with(wire.HeaderProject, c.header.Get(wire.HeaderProject))
	for node := range c.cluster.Nodes {
		eventually(t, "the node has counted", func() bool { return monitor.on(node).hourOf("counted") == [5]int64{3, 1, 1} })
	}

	minutes := decode[wire.QueueStats](monitor.get("/v1/queues/counted/stats")).Minutes
	equal(t, len(minutes), wire.StatsMinutes)
	equal(t, minutes[59].At.Sub(minutes[0].At.Truncate(time.Minute)), 59*time.Minute)
	equal(t, time.Since(minutes[59].At.Time).Abs() < 2*time.Minute, true)

	ranked := decode[wire.StatsList](monitor.get("/v1/stats?sort=failed&minutes=5").expect(200))
	equal(t, len(ranked.Queues), 2)
	equal(t, ranked.Queues[0].Subject, "counted")
	equal(t, ranked.Queues[0].Failed, 1)
	equal(t, len(decode[wire.StatsList](monitor.get("/v1/stats?pattern=none.*").expect(200)).Queues), 0)
}

func TestStatsAreConfinedAndRefuseBadOptions(t *testing.T) {
	c := newProject(t)
	confined := c.as(wire.RoleService, `"receive":["a.>"]`)
	confined.get("/v1/queues/a.b/stats").expect(200)
	confined.get("/v1/stats?pattern=a.>").expect(200)
	confined.get("/v1/queues/b/stats").refused(wire.CodeForbidden)
	confined.get("/v1/stats").refused(wire.CodeForbidden)
	c.as(wire.RoleDevice).get("/v1/queues/a/stats").refused(wire.CodeForbidden)
	c.get("/v1/queues/a.*/stats").refused(wire.CodeInvalidSubject)
	c.get("/v1/stats?minutes=61").refused(wire.CodeInvalidRequest, "minutes", "1 to 60")
	c.get("/v1/stats?sort=slow").refused(wire.CodeInvalidRequest, "sort", "wait or run")
	c.get("/v1/stats?max=0").refused(wire.CodeInvalidRequest, "max")
}

func TestMetricsNameABoundedNumberOfQueues(t *testing.T) {
	t.Parallel()
	c := adminOf(t, servertest.Start(t, 1))
	var drafts []string
	for i := range 250 {
		drafts = append(drafts, `{"subject":"q`+strconv.Itoa(i)+`","payload":1}`)
	}
	c.post("/v1/queues", `{"messages":[`+strings.Join(drafts, ",")+`]}`).expect(201)
	c.settle("delete", c.lock("q0").only()).expect(200)
	c.awaitMetric(`busq_queue_messages_total{project="default",queue="q0",verb="done"} 1`)
	c.awaitMetric(`busq_queue_messages_total{project="(other)",queue="(other)",verb="pushed"} 50`)
	c.awaitMetric(`busq_queue_wait_seconds_bucket{project="default",queue="q0",le="60"} 1`)
	c.awaitMetric(`busq_queue_run_seconds_count{project="default",queue="q0"} 1`)
	equal(t, strings.Count(c.get("/metrics").body, "\nbusq_queue_run_seconds_count"), 201)
}
