package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/busq/busq/queue/state/stats"
)

var (
	queueMessages = prometheus.NewDesc("busq_queue_messages_total",
		"Messages pushed, done, dead or expired, and attempts failed. Every node counts them all.",
		[]string{"project", "queue", "verb"}, nil)
	queueWait = prometheus.NewDesc("busq_queue_wait_seconds",
		"Time from a message becoming ready to its hand-out. Every node counts them all.", []string{"project", "queue"}, nil)
	queueRun = prometheus.NewDesc("busq_queue_run_seconds",
		"Length of an attempt that finished or failed. Every node counts them all.", []string{"project", "queue"}, nil)
)

// collectQueueTotals reports what has happened in each named queue, and in all the others together.
func (g gauges) collectQueueTotals(out chan<- prometheus.Metric) {
	for _, totals := range g.Queue.QueueTotals() {
		name := totals.Name
		for verb, count := range totals.Counts {
			out <- prometheus.MustNewConstMetric(queueMessages, prometheus.CounterValue, float64(count),
				name.Project, name.Subject, stats.Verb(verb).String())
		}
		out <- histogramOf(queueWait, name, &totals.Wait)
		out <- histogramOf(queueRun, name, &totals.Run)
	}
}

func histogramOf(description *prometheus.Desc, name stats.Name, times *stats.Histogram) prometheus.Metric {
	buckets := make(map[float64]uint64, len(times.Buckets))
	var soFar uint64
	for i, count := range times.Buckets {
		soFar += count
		buckets[float64(stats.BucketMillis[i])/1000] = soFar
	}
	return prometheus.MustNewConstHistogram(description, times.Count, times.SumMillis/1000, buckets, name.Project, name.Subject)
}
