// Package workload is what the clients do during a fault run.
//
// A Lane is a few clients that race for a few seconds on subjects of their own, and keep a history for package check.
// Lanes are small and many, because the search for a linearization is exponential in the calls of unknown outcome. The
// Ledger is the opposite: one client and one deep queue, whose messages live through many faults.
package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	// raceSpan is how long a lane's clients go on starting calls.
	raceSpan = 4 * time.Second
	// maxUnknowns is the most calls of unknown outcome in a history that is judged by a search for an order.
	maxUnknowns = 3
)

// errHistoryFull is what a step returns to stop its client, once the history is as large as its judge can handle.
var errHistoryFull = errors.New("the history is full")

var clockOrigin = time.Now()

// Now reads the monotonic clock that all histories use.
func Now() time.Duration { return time.Since(clockOrigin) }

// A Target is a cluster as its clients know it.
type Target struct {
	API  *rest.Client
	URLs []string
	// Upgraded means that this build's format is in force. Otherwise the last release's format is, and the format may
	// rise at any moment, so that a lane can only rely on what both formats promise.
	Upgraded bool
}

// A script is the part of a lane that differs between kinds.
type script interface {
	// race works until the history is long enough or ctx ends, which may cut any call short.
	race(ctx context.Context) error
	// finish completes the history. It is called when the cluster is whole again.
	finish(ctx context.Context) error
}

// A Kind is a kind of lane.
type Kind struct {
	Name  string
	start func(*Lane) (script, check.History)
}

// Queues is the kind of lane that uses every plain queue operation.
var Queues = Kind{Name: "queues", start: newQueuePair}

var jobsKind = Kind{Name: "jobs", start: newJobs}

// Features lists the kinds of lane that each use one feature, in the order in which a run takes them.
var Features = []Kind{
	jobsKind,
	{Name: "trees", start: newTrees},
	{Name: "attempts", start: newAttempts},
	{Name: "copies", start: newCopies},
	{Name: "rate", start: newRate},
	{Name: "moves", start: newMoves},
	jobsKind,
	{Name: "schedule", start: newSchedule},
	{Name: "retained", start: newRetained},
	{Name: "sqs", start: newStandardSQS},
	jobsKind,
	{Name: "sqs fifo", start: newFIFOSQS},
	{Name: "deaths", start: newDeaths},
	{Name: "replacements", start: newReplacements},
	{Name: "isolation", start: newIsolation},
	{Name: "rotation", start: newRotation},
}

// A Lane is a few clients and their history.
type Lane struct {
	Name, Kind string
	// History is complete after Finish.
	History check.History

	script script
	target Target
	random *rand.Rand
	serial atomic.Int64
	// prefix and suffix turn the short name of one of the lane's queues into its subject.
	prefix, suffix string
	// leftovers are the paths that Finish deletes, such as the lane's policies and bindings.
	leftovers []string
	// mu guards the history while the clients race.
	mu sync.Mutex
}

// NewLane returns a lane whose subjects start with name. No other lane may have the same name.
func NewLane(kind Kind, target Target, name string, random *rand.Rand) *Lane {
	l := &Lane{Name: name, Kind: kind.Name, target: target, random: random, prefix: name + "."}
	l.script, l.History = kind.start(l)
	return l
}

func (l *Lane) String() string { return fmt.Sprintf("%s (%s)", l.Name, l.Kind) }

// Run makes calls for a few seconds, or until ctx ends. It returns an error for an answer that no fault explains.
func (l *Lane) Run(ctx context.Context) error {
	if err := l.script.race(ctx); err != nil && !errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%v: %w", l, err)
	}
	return nil
}

// Finish reads what the lane's queues hold, which the judges need, and then removes everything that the lane made.
func (l *Lane) Finish(ctx context.Context) error {
	if err := l.script.finish(ctx); err != nil {
		return fmt.Errorf("%v: %w", l, err)
	}
	if err := l.cleanUp(ctx); err != nil {
		return fmt.Errorf("cleaning up after %v: %w", l, err)
	}
	return nil
}

func (l *Lane) cleanUp(ctx context.Context) error {
	var page wire.QueuePage
	if err := l.retry(ctx, rest.Get("/v1/queues?pattern="+l.Name+".*"), &page); err != nil {
		return err
	}
	for _, queue := range page.Queues {
		l.leftovers = append(l.leftovers, "/v1/queues/"+queue.Subject+"?state=all")
	}
	for _, path := range l.leftovers {
		if err := l.retry(ctx, rest.Delete(path), nil); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lane) subject(queue string) string { return l.prefix + queue + l.suffix }
func (l *Lane) path(queue string) string    { return "/v1/queues/" + l.subject(queue) }

// unique returns a new name for a message, a lock or an idempotency key.
func (l *Lane) unique(prefix string) string { return fmt.Sprint(prefix, l.serial.Add(1)) }

// keyed gives a request a new idempotency key.
func (l *Lane) keyed(request rest.Request) rest.Request {
	request.Key = l.unique(l.Name + "-")
	return request
}

// retry repeats a request until some node gives a final answer.
func (l *Lane) retry(ctx context.Context, request rest.Request, answer any) error {
	return l.target.API.Retry(ctx, l.target.URLs, request, answer)
}

func (l *Lane) setPolicy(ctx context.Context, queue string, policy wire.Policy) error {
	return l.putRule(ctx, "/v1/policies/"+l.subject(queue), policy)
}

// bind has a queue store a copy of every push to the given subjects.
func (l *Lane) bind(ctx context.Context, queue string, from ...string) error {
	return l.putRule(ctx, "/v1/bindings/"+l.subject(queue), wire.BindingSpec{From: from})
}

func (l *Lane) putRule(ctx context.Context, path string, rule any) error {
	l.leftovers = append(l.leftovers, path)
	return l.retry(ctx, rest.Put(path, rule), nil)
}

// record appends an item to a list in the lane's history.
func record[T any](l *Lane, list *[]T, item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*list = append(*list, item)
}

// A step is one turn of a client.
type step func(context.Context, *client) error

// race gives each step to a client of its own, which repeats it with pauses of up to pace.
func (l *Lane) race(ctx context.Context, pace time.Duration, steps ...step) error {
	end := time.Now().Add(raceSpan)
	failures := make([]error, len(steps))
	var clients sync.WaitGroup
	for i, step := range steps {
		c := l.newClient()
		clients.Go(func() { failures[i] = c.repeat(ctx, step, pace, end) })
	}
	clients.Wait()
	return errors.Join(failures...)
}

func (c *client) repeat(ctx context.Context, step step, pace time.Duration, end time.Time) error {
	for {
		pause := time.Duration(c.random.Int64N(int64(pace)))
		if harness.Sleep(ctx, pause) != nil || time.Now().After(end) {
			return nil
		}
		err := step(ctx, c)
		switch {
		case err == nil:
		case errors.Is(err, errHistoryFull), errors.Is(err, ctx.Err()):
			return nil
		default:
			return err
		}
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }
