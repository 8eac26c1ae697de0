package server

import (
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/server/metrics"
)

// Metrics are one node's, for Prometheus and for the cluster's status.
type Metrics struct {
	// Connections counts the open connections, and RefusedConnections those refused. Whoever listens keeps both.
	Connections        atomic.Int64
	RefusedConnections atomic.Uint64

	series *metrics.Metrics
}

// NewMetrics comes before the node, which reports its commits to them.
func NewMetrics(version string) *Metrics { return &Metrics{series: metrics.New(version)} }

// ObserveCommit records one log entry.
func (m *Metrics) ObserveCommit(took time.Duration, commands, bytes int) {
	m.series.ObserveCommit(took, commands, bytes)
}

// ObserveSync records one write of the log.
func (m *Metrics) ObserveSync(took time.Duration) { m.series.ObserveSync(took) }

// Counters encodes this node's part of the cluster's status.
func (m *Metrics) Counters() []byte { return m.series.Counters() }
