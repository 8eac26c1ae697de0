// Package lanes works the features of format 2 during a fault run. A lane is a few clients that race on one feature
// for a few seconds, on subjects of their own, and keep a history for package judge.
package lanes

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/internal/judge"
	"github.com/busq/busq/bench/faults/workload"
	"github.com/busq/busq/bench/harness/rest"
)

// raceSpan is how long a lane's clients go on starting calls.
const raceSpan = 4 * time.Second

// A feature is the part of a lane that differs from the others.
type feature interface {
	judge.History
	// run works until it has done enough or ctx ends, which may cut any call short.
	run(ctx context.Context) error
	// finish completes the history, on a cluster that is whole.
	finish(ctx context.Context) error
}

var kinds = []struct {
	name  string
	start func(*Lane) feature
}{
	{"jobs", newJobs}, {"copies", newCopies}, {"rate", newRate}, {"jobs", newJobs}, {"moves", newMoves},
	{"schedule", newSchedule}, {"jobs", newJobs}, {"retained", newRetained}, {"sqs", newStandardSQS}, {"sqs fifo", newFIFOSQS},
}

// A Lane is one feature at work.
type Lane struct {
	Name, Kind string

	feature feature
	target  workload.Target
	random  *rand.Rand
	serial  atomic.Int64
	// prefix and suffix make a subject of the name of one of its queues.
	prefix, suffix string
	// rules are the paths of the policies and bindings that it has made.
	rules []string
	// mu guards the feature's history while clients race.
	mu sync.Mutex
}

// New returns a lane whose subjects are made from name, which no other lane may have. Its turn decides its kind.
func New(target workload.Target, name string, turn int, random *rand.Rand) *Lane {
	kind := kinds[turn%len(kinds)]
	l := &Lane{Name: name, Kind: kind.name, target: target, random: random, prefix: name + "."}
	l.feature = kind.start(l)
	return l
}

// History is complete after Finish.
func (l *Lane) History() judge.History { return l.feature }

// Run makes calls for a few seconds, or until ctx ends. An error is an answer that no fault explains.
func (l *Lane) Run(ctx context.Context) error {
	if err := l.feature.run(ctx); err != nil && !errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%s (%s): %w", l.Name, l.Kind, err)
	}
	return nil
}

// Finish reads what the lane's queues hold, and then removes all that it made.
func (l *Lane) Finish(ctx context.Context) error {
	var page wire.QueuePage
	err := l.feature.finish(ctx)
	if err == nil {
		err = l.insist(ctx, rest.Get("/v1/queues?pattern="+l.Name+".*"), &page)
	}
	for _, queue := range page.Queues {
		l.rules = append(l.rules, "/v1/queues/"+queue.Subject+"?state=all")
	}
	for i := 0; i < len(l.rules) && err == nil; i++ {
		err = l.insist(ctx, rest.Delete(l.rules[i]), nil)
	}
	if err != nil {
		return fmt.Errorf("%s (%s): %w", l.Name, l.Kind, err)
	}
	return nil
}

func (l *Lane) subject(queue string) string { return l.prefix + queue + l.suffix }
func (l *Lane) path(queue string) string    { return "/v1/queues/" + l.subject(queue) }

// unique returns a name for a message or a key.
func (l *Lane) unique(prefix string) string { return fmt.Sprint(prefix, l.serial.Add(1)) }

func (l *Lane) keyed(request rest.Request) rest.Request {
	request.Key = l.unique(l.Name + "-")
	return request
}

func (l *Lane) insist(ctx context.Context, request rest.Request, answer any) error {
	return l.target.API.Insist(ctx, l.target.URLs, request, answer)
}

// setRule makes one of the "policies" or "bindings" for a queue.
func (l *Lane) setRule(ctx context.Context, kind, queue string, rule any) error {
	path := "/v1/" + kind + "/" + l.subject(queue)
	l.rules = append(l.rules, path)
	return l.insist(ctx, rest.Request{Method: http.MethodPut, Path: path, Body: rule}, nil)
}

func record[T any](l *Lane, list *[]T, item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*list = append(*list, item)
}

// A step is one turn of a client.
type step func(context.Context, *client) error

// race gives each step to a client, which repeats it with pauses of up to pace.
func (l *Lane) race(ctx context.Context, pace time.Duration, steps ...step) error {
	end, failures := time.Now().Add(raceSpan), make([]error, len(steps))
	var clients sync.WaitGroup
	for i, step := range steps {
		c := l.newClient()
		clients.Go(func() {
			for failures[i] == nil && workload.Sleep(ctx, time.Duration(c.random.Int64N(int64(pace)))) && time.Now().Before(end) {
				if err := step(ctx, c); !errors.Is(err, ctx.Err()) {
					failures[i] = err
				}
			}
		})
	}
	clients.Wait()
	return errors.Join(failures...)
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }
