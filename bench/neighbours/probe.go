package main

// The small queues are driven by a second process of this program, called the probe. In the load's own process their
// goroutines would wait behind thousands of others, and that wait would be blamed on the nodes.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/load"
)

const (
	probeURLVariable   = "NEIGHBOURS_PROBE_URL"
	probeTokenVariable = "NEIGHBOURS_PROBE_TOKEN"

	warmUp = 100 * time.Millisecond
)

// smallLoad is the traffic of a small queue. It has payloads that
// are just large enough to count against a node's limit on bodies in flight. Its many
// clients let pushes start on time although earlier ones are held up.
var smallLoad = load.Load{Workload: load.PushLockDelete, Clients: 64, Receivers: 4, Batch: 1, Size: 5000, Rate: 50}

// smallProjects are the heavy load's project, and another.
var smallProjects = [...]string{wire.DefaultProject, "other"}

// A smallQueue is what the users of one small queue saw. Latencies are the 99th percentile, in milliseconds.
type smallQueue struct {
	Push, Arrival float64
	Error         string
}

type smallQueues [len(smallProjects)]smallQueue

// probe uses the small queues through one node for as long as work takes.
func probe(ctx context.Context, url, token string, work func() error) (seen smallQueues, err error) {
	program, err := os.Executable()
	if err != nil {
		return seen, err
	}
	command := exec.CommandContext(ctx, program)
	command.Env = append(os.Environ(), probeURLVariable+"="+url, probeTokenVariable+"="+token)
	command.Stderr = os.Stderr
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, command.Start()); err != nil {
		return seen, err
	}
	_, err = io.ReadFull(output, make([]byte, 1))
	if err == nil {
		err = work()
	}
	if failure := errors.Join(input.Close(), json.UnmarshalRead(output, &seen), command.Wait()); failure != nil {
		err = errors.Join(err, fmt.Errorf("the probe: %w", failure))
	}
	return seen, err
}

// serveProbe writes an empty line once the small queues are in use, and what they saw once its input has ended.
func serveProbe(ctx context.Context, url, token string) error {
	var seen smallQueues
	var starting, running sync.WaitGroup
	ended := make(chan struct{})
	for i, project := range smallProjects {
		starting.Add(1)
		started := sync.OnceFunc(starting.Done)
		running.Go(func() {
			defer started()
			config := client.Config{URLs: []string{url}, Token: token, Project: project, NoMerging: true}
			result, err := useSmallQueue(ctx, config, func(context.Context, func() int64) error {
				started()
				<-ended
				return nil
			})
			seen[i] = (smallQueue{Push: result.Call.P99, Arrival: result.EndToEnd.P99})
			if err != nil {
				seen[i].Error = err.Error()
			}
		})
	}
	starting.Wait()
	fmt.Println()
	_, err := io.Copy(io.Discard, os.Stdin)
	close(ended)
	running.Wait()
	return errors.Join(err, json.MarshalWrite(os.Stdout, seen))
}

func useSmallQueue(
	ctx context.Context, config client.Config, disturb func(context.Context, func() int64) error,
) (load.Result, error) {
	target, err := load.NewTarget(config)
	if err != nil {
		return load.Result{}, err
	}
	queue := &strictQueue{Queue: target}
	result, err := load.Run(ctx, load.Config{Load: smallLoad, Queue: queue, WarmUp: warmUp, Disturb: disturb})
	if failure := queue.failure.Load(); failure != nil {
		err = errors.Join(err, fmt.Errorf("a push failed: %w", *failure))
	}
	return result, errors.Join(err, target.Close())
}

// A strictQueue remembers a push that failed, which package load would otherwise allow in a disturbed run.
type strictQueue struct {
	load.Queue
	failure atomic.Pointer[error]
}

func (q *strictQueue) Producer(ctx context.Context) (load.Put, error) {
	put, err := q.Queue.Producer(ctx)
	return func(ctx context.Context, payloads [][]byte) error {
		err := put(ctx, payloads)
		if err != nil {
			q.failure.CompareAndSwap(nil, &err)
		}
		return err
	}, err
}
