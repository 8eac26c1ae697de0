package client

import (
	"context"
	"net/http"

	"github.com/busq/busq/api/wire"
)

// QueueStats returns a queue's figures for each minute of the last hour, oldest first. The node that answers has counted
// them since it started.
func (c *Client) QueueStats(ctx context.Context, subject string) (wire.QueueStats, error) {
	return fetch[wire.QueueStats](ctx, c, &call{
		method: http.MethodGet, path: "/v1/queues/" + subject + "/stats", invalid: checkSubject(subject), expect: `"minutes"`,
	})
}

// StatsOptions say which queues [Client.ListStats] returns.
type StatsOptions struct {
	// Minutes is how many minutes are summed, from 1 to 60, the present one included. Zero means 60.
	Minutes int
	// Sort names the figure whose highest values come first: pushed, done, failed, dead, expired, wait or run. The last
	// two mean the 99th percentile of that time. Empty means pushed.
	Sort string
	// Max is the most queues to return. Zero means 100.
	Max int
}

// ListStats ranks the recently active queues under a pattern; empty means all. It finds the slow or the failing ones.
func (c *Client) ListStats(ctx context.Context, pattern string, options StatsOptions) (wire.StatsList, error) {
	query := Page{Max: options.Max}.query().text("pattern", pattern).number("minutes", options.Minutes).text("sort", options.Sort)
	return fetch[wire.StatsList](ctx, c, &call{method: http.MethodGet, path: "/v1/stats", query: query, expect: `"queues"`})
}
