package metrics

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

// deepestQueues is how many queues have series of their own: that many with the most messages, and that many
// whose oldest ready message has waited longest.
const deepestQueues = 20

// gauges reads the counts that the node's parts keep, at each scrape.
type gauges struct {
	Sources
	metrics *Metrics
}

// Describe sends nothing, which tells the registry that series come and go.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	g.collectNode(out)
	g.collectCalls(out)
	g.collectQueues(out)
	g.collectQueueTotals(out)
	g.collectBus(out)
}

func (g gauges) collectNode(s scrape) {
	stats := g.Node.Stats()
	s.flag("busq_leading", "1 while this node leads.", stats.Leading)
	s.flag("busq_has_leader", "1 while this node knows a leader.", stats.HasLeader)
	s.gauge("busq_term", "The Raft term.", float64(stats.Term))
	s.counter("busq_leader_changes_total", "Changes of leader that this node has seen.", stats.LeaderChanges)
	s.gauge("busq_applied_index", "The last log entry applied.", float64(stats.Applied))
	s.gauge("busq_apply_lag_entries", "Entries that this node has yet to apply.", float64(stats.Lag))
	s.gauge("busq_pending_bytes", "Bytes of commands waiting to be committed.",
		float64(stats.PendingBytes+g.Queue.Stats().PendingBytes))
	s.gauge("busq_members", "Members of the cluster.", float64(stats.Members))
	s.gauge("busq_members_reachable", "Members that this node reaches, itself included.", float64(stats.Reachable))
	s.gauge("busq_disk_used_bytes", "Size of the data folder.", float64(stats.DiskUsed))
	s.gauge("busq_disk_free_bytes", "Free space beside the data folder.", float64(stats.DiskFree))
	s.flag("busq_disk_full", "1 while this node's free space is below the minimum.", stats.OwnDiskFull)
	s.gauge("busq_format", "The format in force.", float64(stats.Format))
	s.gauge("busq_max_format", "The newest format that this node knows.", float64(stats.MaxFormat))
	s.gauge("busq_clock_offset_seconds", "How far this node's wall clock is ahead of cluster time.", stats.ClockOffset.Seconds())
	s.gauge("busq_tokens", "Issued tokens.", float64(g.Tokens.Count()))
}

func (g gauges) collectCalls(s scrape) {
	stats := g.Queue.Stats()
	for kind, n := range map[string]int64{"working": stats.WorkingCalls, "waiting": stats.WaitingCalls} {
		s.gauge("busq_http_calls_in_flight", "Calls being served.", float64(n), "kind", kind)
	}
	s.gauge("busq_awaited_messages", "Messages that watches and calls for a status wait on.", float64(stats.AwaitedMessages))
	s.gauge("busq_http_bytes_in_flight", "Bytes of large bodies being read or served.", float64(stats.BodyBytes))
	s.gauge("busq_answer_bytes_in_flight",
		"Bytes of large answers on their way through any node, as the leader counts them.", float64(stats.AnswerBytes))
	s.gauge("busq_http_connections", "Open connections.", float64(g.metrics.Connections.Load()))
	for limit, n := range map[string]uint64{
		"calls": stats.RefusedCalls, "waits": stats.RefusedWaits, "awaited_messages": stats.RefusedAwaits,
		"bytes": stats.RefusedBytes, "connections": g.metrics.RefusedConnections.Load(),
	} {
		s.counter("busq_admission_refused_total", "Callers refused at a limit.", n, "limit", limit)
	}
	for verb, n := range map[string]uint64{
		"pushed": stats.Pushed, "taken": stats.Taken, "locked": stats.Locked,
		"deleted": stats.Deleted, "released": stats.Released, "kept": stats.Kept, "replaced": stats.Replaced,
	} {
		s.counter("busq_messages_total", "Queued messages that callers handled through this node.", n, "verb", verb)
	}
	s.counter("busq_copies_total", "Copies that bindings stored while this node led.", stats.Copied)
	s.counter("busq_copies_skipped_total", "Copies that a binding's queue went without while this node led.", stats.Skipped)
	s.counter("busq_expired_total", "Messages that expiry removed while this node led.", stats.Expired)
	s.counter("busq_moved_total", "Messages that moves took or copied while this node led.", stats.Moved)
	for outcome, n := range map[string]uint64{"pushed": stats.Fired, "refused": stats.Misfired, "expired": stats.FiredTooLate} {
		s.counter("busq_schedule_runs_total", "Runs of schedules while this node led. Each try of a refused run counts.", n,
			"outcome", outcome)
	}
}

func (g gauges) collectQueues(s scrape) {
	census := g.Queue.Census(deepestQueues)
	now := g.Node.Now()
	s.gauge("busq_waiting_locks", "Takes and locks waiting on this node, as leader.", float64(g.Queue.Waiting()))
	s.counts("busq_stored_messages", "Messages in all queues.", census.Totals)
	s.gauge("busq_stored_bytes", "Size of the messages in all queues.", float64(census.Totals.Bytes))
	for _, q := range census.Deepest {
		s.counts("busq_queue_messages", "Messages in one of the deepest queues.", q.Counts, "project", q.Project, "subject",
			q.Subject)
	}
	for project, count := range g.Queue.Unconsumed() {
		s.gauge("busq_queues_without_consumer",
			"Queues with ready messages that nobody has asked for in an hour, on the leader.", float64(count), "project", project)
	}
	shown := map[[2]string]bool{}
	for _, q := range slices.Concat(census.Deepest, census.Stalest) {
		if name := [2]string{q.Project, q.Subject}; !shown[name] && !q.Rules.Rests() {
			shown[name] = true
			waited := max(0, now-cmp.Or(q.ReadySince, now))
			s.gauge("busq_queue_oldest_ready_seconds",
				"How long the oldest ready message has been ready, in the deepest and the stalest queues.",
				float64(waited)/1000, "project", q.Project, "subject", q.Subject)
		}
	}
}

func (g gauges) collectBus(s scrape) {
	stats := g.Bus.Stats()
	s.gauge("busq_bus_subscriptions", "Subscriptions on this node.", float64(stats.Subscriptions))
	s.gauge("busq_bus_patterns", "Patterns in this node's router.", float64(stats.Patterns))
	s.gauge("busq_bus_pending_requests", "Bus requests waiting for a reply.", float64(stats.PendingRequests))
	s.gauge("busq_bus_buffered_bytes", "Bytes in subscriptions' buffers.", float64(stats.BufferedBytes))
	s.counter("busq_bus_sent_total", "Bus messages accepted by this node.", stats.Sent)
	s.counter("busq_bus_delivered_total", "Bus messages put in subscriptions' buffers.", stats.Delivered)
	s.counter("busq_bus_dropped_total", "Bus messages dropped for want of room.", stats.Dropped+g.Queue.Stats().Unannounced)
}

// A scrape collects the samples of one request for metrics. Its methods take labels as alternating names and values.
type scrape chan<- prometheus.Metric

func (s scrape) sample(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	pairs := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		pairs[labels[i]] = labels[i+1]
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, pairs), kind, value)
}

func (s scrape) gauge(name, help string, value float64, labels ...string) {
	s.sample(prometheus.GaugeValue, name, help, value, labels)
}

func (s scrape) counter(name, help string, value uint64, labels ...string) {
	s.sample(prometheus.CounterValue, name, help, float64(value), labels)
}

func (s scrape) flag(name, help string, on bool) {
	var value float64
	if on {
		value = 1
	}
	s.gauge(name, help, value)
}

func (s scrape) counts(name, help string, counts state.Counts, labels ...string) {
	for in, n := range map[wire.State]int64{
		wire.StateReady: counts.Ready, wire.StateLocked: counts.Locked, wire.StateDelayed: counts.Delayed,
		wire.StateDead: counts.Dead,
	} {
		s.gauge(name, help, float64(n), append([]string{"state", string(in)}, labels...)...)
	}
}
