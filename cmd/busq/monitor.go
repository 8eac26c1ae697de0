package main

import (
	"context"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/busq/busq/cmd/busq/internal/relay"
)

// metricsFlag adds --metrics-listen to a command that relays messages.
func metricsFlag(flags *pflag.FlagSet) *string {
	return flags.String("metrics-listen", "", "serve Prometheus metrics at /metrics on this `ADDRESS`, such as 127.0.0.1:7430")
}

// startMonitor returns the log and the metrics of a command that relays messages. The log goes to standard error, as JSON
// with --json. The metrics are served on the address, unless that is empty, until stop is called.
func (a *app) startMonitor(ctx context.Context, address string) (monitor *relay.Monitor, stop func(), err error) {
	var handler slog.Handler = slog.NewTextHandler(a.notes, nil)
	if a.json {
		handler = slog.NewJSONHandler(a.notes, nil)
	}
	monitor = relay.NewMonitor(slog.New(handler))
	stop, err = monitor.Serve(ctx, address)
	return monitor, stop, err
}
