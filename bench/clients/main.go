// Command clients times the calls of every client on one node, beside BullMQ on a Redis that syncs every write. It prints a
// Markdown table. `make bench-clients` installs what it needs, except redis-server, and runs it.
//
// Each figure is from one process with default settings and the documented calls. The programs beside this file time the
// Python and JavaScript clients, BullMQ and Node-RED. Each is given a system, a row and a number of seconds, and prints
// one number.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/load"
)

// trialPatience is how much longer than its own length a run may take, with its start, its warm-up and its backlog.
const trialPatience = time.Minute

// A row is one kind of call. Its figure is in messages a second, unless its title gives a unit.
type row struct{ name, title string }

func (r row) String() string { return r.name }

var rows = []row{
	{name: "push-serial", title: "push, one at a time"},
	{name: "push-50", title: "push, 50 at once"},
	{name: "work-1", title: "a worker, concurrency 1"},
	{name: "work-50", title: "a worker, concurrency 50"},
	{name: "push-batch", title: "push, batches of 100"},
	{name: "push-bytes", title: "push bytes, one at a time"},
	{name: "push-large", title: "push 100 KiB, one at a time"},
	{name: "send", title: "send, one at a time"},
	{name: "send-50", title: "send, 50 at once"},
	{name: "request", title: "request, one at a time"},
	{name: "request-50", title: "request, 50 at once"},
	{name: "subscribe", title: "send and hear, 50 senders"},
	{name: "cancel", title: "longest time for a cancel to reach one of 1,000 running handlers, in ms"},
}

// A bench holds the settings and the servers that every trial shares.
type bench struct {
	*runner.Runner
	rows    []row
	systems []system
	length  time.Duration
	rounds  int

	scripts, python, redisServer string

	binary, url, token, redisURL string
}

func main() { runner.Main(measureClients) }

func measureClients(ctx context.Context, r *runner.Runner) (err error) {
	b := &bench{Runner: r, rows: rows, systems: systems}
	runner.Choose(r, "rows", rows, &b.rows)
	runner.Choose(r, "systems", systems, &b.systems)
	seconds := r.Flags.Float64("seconds", 1, "how long each run lasts")
	r.Flags.IntVar(&b.rounds, "rounds", 1, "how many runs make a median")
	r.Flags.StringVar(&b.scripts, "scripts", "bench/clients", "the folder of node.mjs, node-red.mjs and python.py")
	r.Flags.StringVar(&b.python, "python", ".tools/bench-clients/venv/bin/python", "a Python that has busq and BullMQ")
	r.Flags.StringVar(&b.redisServer, "redis-server", "redis-server", "the Redis program")
	if err := r.Parse(); err != nil {
		return err
	}
	b.length = time.Duration(*seconds * float64(time.Second))
	if b.length <= 0 || b.rounds < 1 {
		return errors.New("-seconds and -rounds must be positive")
	}

	b.binary, err = r.Binary()
	if err != nil {
		return err
	}
	cluster, err := harness.Start(ctx, harness.Config{Binary: b.binary, Parent: r.Data})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	b.url = cluster.Nodes[0].URL
	b.token = cluster.AdminToken
	if slices.ContainsFunc(b.systems, func(s system) bool { return s.rivals != "" }) {
		folder, err := os.MkdirTemp(r.Data, "busq-redis-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		redis, url, err := startRedis(ctx, b.redisServer, folder)
		if err != nil {
			return err
		}
		defer redis.Kill()
		b.redisURL = url
	}
	b.report(ctx)
	return nil
}

// report prints each row as soon as it has been measured.
func (b *bench) report(ctx context.Context) {
	fmt.Fprintln(b.Out, "Messages a second, on one node. A payload is 256 bytes unless its row says otherwise.\n"+
		"A ratio is to BullMQ in the same language. The command line starts a process for each single message.")
	columns := []string{""}
	for _, s := range b.systems {
		columns = append(columns, s.title)
	}
	table := runner.NewTable(b.Out, columns...)
	for _, r := range b.rows {
		rates := b.measure(ctx, r)
		cells := []string{r.title}
		for _, s := range b.systems {
			cells = append(cells, b.cell(s, r, rates))
		}
		table.Row(cells...)
	}
}

// measure returns the median rate of each system that ran the row, by its name.
func (b *bench) measure(ctx context.Context, r row) map[string]float64 {
	runs := map[string][]float64{}
	for round := range b.rounds {
		for _, s := range runner.InTurn(round, b.systems) {
			if !s.runs(r) {
				continue
			}
			// The runner keeps a failed trial's error.
			_ = b.Trial(ctx, r.name+" "+s.name, 3*b.length+trialPatience, func(ctx context.Context) error {
				rate, err := s.measure(ctx, b, r.name)
				if err == nil {
					runs[s.name] = append(runs[s.name], rate)
				}
				return err
			})
		}
	}
	rates := map[string]float64{}
	for name, rate := range runs {
		rates[name] = load.Median(rate)
	}
	return rates
}

// cell writes a system's rate, and its ratio to BullMQ's in the same language.
func (b *bench) cell(s system, r row, rates map[string]float64) string {
	rate, measured := rates[s.name]
	if !s.runs(r) {
		return ""
	}
	if !measured {
		return "failed"
	}
	for _, other := range b.systems {
		if other.rivals == s.name && rates[other.name] > 0 {
			return fmt.Sprintf("%s (%.2f x)", runner.Number(rate), rate/rates[other.name])
		}
	}
	return runner.Number(rate)
}
