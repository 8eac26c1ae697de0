package api

import (
	"bytes"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/common/expfmt"

	"github.com/busq/busq/api/wire"
)

// latencyBuckets run from a fast disk's sync to a call held through an election.
var latencyBuckets = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5}

// Metrics are one node's. Their labels come from the route table, the catalogue
// of codes and a fixed number of queues, so no caller can make them grow.
type Metrics struct {
	// Connections counts the open connections, and RefusedConnections those
	// turned away. Whoever listens keeps both.
	Connections        atomic.Int64
	RefusedConnections atomic.Uint64

	registry *prometheus.Registry
	api      *API
	counts   struct{ calls, errors atomic.Uint64 }

	calls, problems             *prometheus.CounterVec
	callSeconds                 *prometheus.HistogramVec
	commitSeconds, syncSeconds  prometheus.Histogram
	commitCommands, commitBytes prometheus.Counter
}

// A routeMeter holds one route's series, so that a call looks up no label.
type routeMeter struct {
	calls   prometheus.Counter
	seconds prometheus.Observer
}

// NewMetrics comes before the node, which reports its commits to them.
func NewMetrics(version string) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(m.registry)
	latency := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: name, Help: help, Buckets: latencyBuckets}
	}
	with.NewGauge(prometheus.GaugeOpts{Name: "busq_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}}).Set(1)
	m.calls = with.NewCounterVec(prometheus.CounterOpts{Name: "busq_http_calls_total", Help: "Calls answered."}, []string{"route"})
	m.problems = with.NewCounterVec(prometheus.CounterOpts{Name: "busq_http_errors_total", Help: "Calls answered with an error."}, []string{"code"})
	m.callSeconds = with.NewHistogramVec(latency("busq_http_call_seconds", "Time to serve a call that does not wait."), []string{"route"})
	m.commitSeconds = with.NewHistogram(latency("busq_commit_seconds", "Time from proposing a log entry to its answer."))
	m.syncSeconds = with.NewHistogram(latency("busq_log_sync_seconds", "Time to write and sync the log."))
	m.commitCommands = with.NewCounter(prometheus.CounterOpts{Name: "busq_commit_commands_total", Help: "Commands committed while leading."})
	m.commitBytes = with.NewCounter(prometheus.CounterOpts{Name: "busq_commit_bytes_total", Help: "Bytes committed while leading."})
	// An alert on an increase needs the series to exist before the first error.
	for _, code := range wire.Codes() {
		m.problems.WithLabelValues(string(code))
	}
	return m
}

// ObserveCommit records one log entry.
func (m *Metrics) ObserveCommit(took time.Duration, commands, bytes int) {
	m.commitSeconds.Observe(took.Seconds())
	m.commitCommands.Add(float64(commands))
	m.commitBytes.Add(float64(bytes))
}

// ObserveSync records one write of the log.
func (m *Metrics) ObserveSync(took time.Duration) { m.syncSeconds.Observe(took.Seconds()) }

// Counters encodes this node's part of the cluster's status.
func (m *Metrics) Counters() []byte {
	n, queued := &m.counts, m.api.queue.Stats()
	encoded, _ := json.Marshal(wire.Counters{ // numbers always encode
		Calls: n.calls.Load(), Errors: n.errors.Load(), Pushed: queued.Pushed, Taken: queued.Taken,
		Locked: queued.Locked, Deleted: queued.Deleted, Released: queued.Released, Sent: m.api.bus.Stats().Sent,
	})
	return encoded
}

func (m *Metrics) watch(a *API) {
	m.api = a
	m.registry.MustRegister(gauges{a})
}

func (m *Metrics) route(name string) routeMeter {
	return routeMeter{m.calls.WithLabelValues(name), m.callSeconds.WithLabelValues(name)}
}

func (m *Metrics) countProblem(code wire.Code) {
	m.counts.errors.Add(1)
	m.problems.WithLabelValues(string(code)).Inc()
}

func (a *API) showMetrics(c *call) error {
	if c.receiveFrom(">"); c.err != nil { // they name queues
		return c.err
	}
	families, err := a.metrics.registry.Gather()
	if err != nil {
		return err
	}
	var text bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return err
		}
	}
	c.respond(http.StatusOK, []string{string(expfmt.NewFormat(expfmt.TypeTextPlain))}, text.Bytes())
	return nil
}
