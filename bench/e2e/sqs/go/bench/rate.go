package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	sqstest "github.com/busq/busq/bench/e2e/sqs/go"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/load"
	"github.com/busq/busq/raft/porttest"
)

// A row is one API under load, with what each round measured.
type row struct {
	name    string
	api     queueAPI
	servers []*harness.Process
	warmUp  time.Duration

	queue            string
	rates, cpuMicros []float64
}

// rate pushes, receives and deletes in batches. The APIs take turns, so that a noisy moment harms them alike.
func rate(ctx context.Context, o options) error {
	s, err := startSite(ctx, o.nodes)
	if err != nil {
		return err
	}
	defer s.Close()
	rows := []*row{
		{name: "busq, native", api: s.native, servers: s.processes(), warmUp: o.round / 2},
		{name: "busq, SQS", api: s.sqs, servers: s.processes(), warmUp: o.round / 2},
	}
	if o.elasticMQ != "" {
		dir, err := os.MkdirTemp("", "elasticmq-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		peer, peerAPI, err := startElasticMQ(ctx, o.elasticMQ, dir)
		defer peer.Kill()
		if err != nil {
			return err
		}
		rows = append(rows, &row{
			name: "ElasticMQ (one node, in memory)", api: peerAPI, servers: []*harness.Process{peer}, warmUp: o.warmUp,
		})
	}
	for i, r := range rows {
		r.queue, err = r.api.create(ctx, fmt.Sprint("rate-", i))
		if err != nil {
			return err
		}
		if _, err := r.load(ctx, o.workers, r.warmUp); err != nil {
			return err
		}
	}
	for range o.rounds {
		for _, r := range rows {
			if err := r.measure(ctx, o); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
	}

	fmt.Printf("Push, receive and delete %d bytes in batches of %d, with %d callers. "+
		"busq syncs on %d nodes. Medians of %d rounds of %s.\n\n",
		len(payload), batchSize, o.workers, o.nodes, o.rounds, o.round)
	fmt.Println("| API | messages a second | range | of native | servers' CPU a message |\n| --- | --- | --- | --- | --- |")
	for _, r := range rows {
		median := load.Median(r.rates)
		fmt.Printf("| %s | %.0f | %.0f to %.0f | %.0f%% | %.0f µs |\n",
			r.name, median, slices.Min(r.rates), slices.Max(r.rates), 100*median/load.Median(rows[0].rates),
			load.Median(r.cpuMicros))
	}
	return nil
}

func (r *row) measure(ctx context.Context, o options) error {
	before, err := r.cpu()
	if err != nil {
		return err
	}
	start := time.Now()
	messages, err := r.load(ctx, o.workers, o.round)
	if err != nil {
		return err
	}
	r.rates = append(r.rates, float64(messages)/time.Since(start).Seconds())
	after, err := r.cpu()
	r.cpuMicros = append(r.cpuMicros, float64((after-before).Microseconds())/float64(messages))
	return err
}

func (r *row) cpu() (time.Duration, error) {
	var total time.Duration
	for _, server := range r.servers {
		usage, err := server.Usage()
		if err != nil {
			return 0, err
		}
		total += usage.CPU
	}
	return total, nil
}

// load returns how many messages went through. Each worker deletes as many as it pushed, so the queue ends empty.
func (r *row) load(ctx context.Context, workers int, length time.Duration) (int64, error) {
	var messages atomic.Int64
	end := time.Now().Add(length)
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error {
			for time.Now().Before(end) {
				if err := r.cycle(ctx); err != nil {
					return err
				}
				messages.Add(batchSize)
			}
			return nil
		})
	}
	err := group.Wait()
	return messages.Load(), err
}

func (r *row) cycle(ctx context.Context) error {
	if err := r.api.push(ctx, r.queue, batchSize); err != nil {
		return err
	}
	for left := batchSize; left > 0; {
		receipts, err := r.api.receive(ctx, r.queue, left)
		if err != nil {
			return err
		}
		if len(receipts) == 0 {
			return fmt.Errorf("%d messages were pushed and never came", left)
		}
		if err := r.api.delete(ctx, r.queue, receipts); err != nil {
			return err
		}
		left -= len(receipts)
	}
	return nil
}

func startElasticMQ(ctx context.Context, jars, dir string) (*harness.Process, queueAPI, error) {
	free, err := porttest.FreeAddresses(1)
	if err != nil {
		return nil, nil, err
	}
	host, port, _ := strings.Cut(free[0], ":")
	process, err := harness.Launch(exec.Command("java",
		"-Drest-sqs.bind-hostname="+host, "-Drest-sqs.bind-port="+port, "-Dnode-address.host="+host, "-Dnode-address.port="+port,
		"-Drest-stats.enabled=false", "-cp", filepath.Join(jars, "*"), "org.elasticmq.server.Main",
	), filepath.Join(dir, "log"))
	if err != nil {
		return nil, nil, err
	}
	api := newSQSAPI(sqstest.Endpoint{URL: "http://" + free[0], AccessKeyID: "unchecked", SecretAccessKey: "unchecked"})
	return process, api, process.Await(ctx, func() error {
		_, err := api.create(ctx, "ready")
		return err
	})
}
