// Command bench measures the SQS API beside the native one and ElasticMQ, on loopback. `make bench-sqs` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	sqstest "github.com/busq/busq/bench/e2e/sqs/go"
	"github.com/busq/busq/bench/harness"
)

const maxRunTime = 30 * time.Minute

type options struct {
	elasticMQ              string
	nodes, workers, rounds int
	warmUp, round          time.Duration
	waiting, queues        int
}

var trials = map[string]func(context.Context, options) error{"rate": rate, "waiting": waiting, "listing": listing}

func main() {
	var o options
	only := flag.String("only", "rate,waiting,listing", "the trials to run")
	flag.StringVar(&o.elasticMQ, "elasticmq", "", "the folder of ElasticMQ's jars; without it, ElasticMQ is left out")
	flag.IntVar(&o.nodes, "nodes", 3, "busq's nodes")
	flag.IntVar(&o.workers, "workers", 32, "callers at once")
	flag.IntVar(&o.rounds, "rounds", 5, "rounds for each API, in turns")
	flag.DurationVar(&o.round, "round", 4*time.Second, "the length of a round")
	flag.DurationVar(&o.warmUp, "warm-up", time.Minute, "how long Java may compile ElasticMQ under load before the rounds")
	flag.IntVar(&o.waiting, "waiting", 10_000, "calls that wait at once")
	flag.IntVar(&o.queues, "queues", 100_000, "queues to create and list")
	flag.Parse()
	if err := run(o, strings.Split(*only, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options, names []string) error {
	if min(o.nodes, o.workers, o.rounds, o.waiting, o.queues) < 1 || o.round <= 0 {
		return errors.New("every count, and -round, must be above 0")
	}
	for _, name := range names {
		if trials[name] == nil {
			return fmt.Errorf("-only: there is no trial %q; choose from rate, waiting and listing", name)
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, maxRunTime)
	defer cancel()
	for _, name := range names {
		if err := trials[name](ctx, o); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Println()
	}
	return nil
}

// A site is a fresh cluster, with a client of each API at its leader.
type site struct {
	*harness.Cluster
	leader *harness.Node
	native nativeAPI
	sqs    sqsAPI
}

func startSite(ctx context.Context, nodes int) (*site, error) {
	cluster, err := harness.Start(ctx, harness.Config{Nodes: nodes})
	if err != nil {
		return nil, err
	}
	leader, err := cluster.Leader(ctx)
	if err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	token, endpoint, err := sqstest.Service(ctx, cluster, leader)
	if err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	return &site{
		Cluster: cluster, leader: leader, native: nativeAPI{url: leader.URL, token: token}, sqs: newSQSAPI(endpoint),
	}, nil
}

func (s *site) processes() []*harness.Process {
	var processes []*harness.Process
	for _, node := range s.Nodes {
		processes = append(processes, node.Process)
	}
	return processes
}
