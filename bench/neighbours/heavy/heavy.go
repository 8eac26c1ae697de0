// Package heavy holds loads that are heavy but ordinary, and that must leave a cluster's other queues alone.
//
// A load prepares its queues, puts its strain on them, and counts every message that was acknowledged or handed out. It uses
// only subjects under "heavy". It shares the machine with the nodes, so it scans large answers and does not decode them.
package heavy

import (
	"context"
	"errors"
	"fmt"

	"github.com/busq/busq/bench/harness/rest"
)

// A Load is one kind of heavy use.
type Load struct {
	Name string
	// Title describes the load at full scale.
	Title string
	// ThroughFollower says that the load should call a follower, and not the leader.
	ThroughFollower bool
	// StallsLastRelease says that the last release may hold an election under the load, or lacks one of its calls.
	StallsLastRelease bool

	// prepare fills the queues, and returns the heavy part.
	prepare func(context.Context, *session) (strain step, err error)
}

type step = func(context.Context) error

// Loads lists every load.
var Loads = []Load{
	{
		Name: "takes", Title: "200 takes of 8 MiB at once, through a follower", ThroughFollower: true,
		prepare: fullAnswers("take", 200),
	},
	{
		Name: "locks", Title: "100 locks of 8 MiB at once, through a follower", ThroughFollower: true,
		prepare: fullAnswers("lock", 100),
	},
	{Name: "slow-readers", Title: "9 slow readers of 8 MiB", prepare: slowReaders},
	{Name: "uploaders", Title: "48 uploaders of 8 MiB", prepare: uploaders(48)},
	{Name: "all-ask", Title: "1,000 connections that lock or peek 8 MiB", prepare: allAsk},
	{Name: "all-upload", Title: "1,000 connections that upload 8 MiB", prepare: uploaders(1000)},
	{Name: "purge", Title: "a purge of 200,000, with 400 producers", prepare: busyPurge},
	{Name: "delays", Title: "200,000 delays end together", prepare: delays},
	{Name: "lapses", Title: "200,000 locks lapse together", prepare: lapses},
	{Name: "expiries", Title: "200,000 messages expire together", prepare: expiries},
	{Name: "singles", Title: "locking 20,000 that were pushed singly", prepare: singles},
	{Name: "subscribers", Title: "5,000 subscribers hear batches of 100", prepare: subscribers},
	{Name: "unmatched", Title: "empty locks beside 100,000 other queues", prepare: unmatchedLocks},
	{Name: "blocked", Title: "empty locks on 50,000 blocked, ordered queues", prepare: blockedLocks},
	{Name: "paging", Title: "paging 100,000 queues under a pattern", prepare: paging},
	{Name: "events", Title: "a quiet pattern's events, among 100,000", prepare: quietEvents},
	{Name: "policies", Title: "policy changes beside 2,000 waiting locks", prepare: policyChanges},
	{Name: "largest", Title: "48 callers push and take payloads of 4 MiB", prepare: largestPayloads},
	{Name: "move", Title: "a move of 1,000,000", prepare: move},
	{Name: "export", Title: "an export of 1,000,000", prepare: export},
	{Name: "import", Title: "an import of 1,000,000", prepare: importAll},
	{
		Name: "histories", Title: "1,000 histories of 1,000 events are read at once, through a follower",
		ThroughFollower: true, StallsLastRelease: true, prepare: longHistories,
	},
	{
		Name: "scattered", Title: "1,000,000 delays end over 30 s, and are worked", StallsLastRelease: true,
		prepare: scatteredDelays,
	},
	{Name: "redrive", Title: "a redrive of 600,000 with distinct entities", StallsLastRelease: true, prepare: largeRedrive},
	{Name: "cancel", Title: "a cancel of a parent with 1,000,000 children", StallsLastRelease: true, prepare: cancelTree},
	{Name: "replace", Title: "pushes that replace in 9,999 bound queues", StallsLastRelease: true, prepare: boundReplacements},
}

// Config says where a load runs, and how large it is.
type Config struct {
	// URL is the node that the load calls. Token is an admin's.
	URL, Token string
	// Project must be one in which no load has run, since a push whose caller hung up may be stored late.
	Project string
	// Scale multiplies the load's counts and durations. It is above 0, and at most 1.
	Scale float64
	// Watch, if set, must run strain, which is the heavy part of the load, without the preparation and the audit.
	Watch func(ctx context.Context, strain func(context.Context) error) error
	// CleanUp removes the load's messages, policies and subscriptions afterwards.
	CleanUp bool
}

// Result is what became of a load.
type Result struct {
	// Acknowledged counts pushed messages. Lost are those that were neither given to a caller nor found afterwards,
	// and Surplus those that were found too often.
	Acknowledged, Lost, Surplus int64
	// Refused counts the answers that asked for a call to be repeated, which it was.
	Refused int64
	// Failed counts the calls of the heavy part that ended with any other error, and Failure is the first such error.
	Failed  int64
	Failure error
	Figures []Figure
}

// A Figure is a measurement that belongs to one load.
type Figure struct {
	Name, Unit string
	Value      float64
}

// Err reports lost or surplus messages and failed calls.
func (r Result) Err() (err error) {
	if r.Lost > 0 {
		err = fmt.Errorf("%d of %d acknowledged messages were lost", r.Lost, r.Acknowledged)
	}
	if r.Surplus > 0 {
		err = fmt.Errorf("%d more messages were found than had been pushed", r.Surplus)
	}
	if r.Failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d calls failed, the first with: %w", r.Failed, r.Failure))
	}
	return err
}

// Run applies the load. An error means that it could not be carried out; what it found is in the result.
func (l Load) Run(ctx context.Context, config Config) (Result, error) {
	s := &session{Config: config, api: rest.New(config.Token)}
	defer s.api.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer s.background.Wait()
	defer cancel()
	strain, err := l.prepare(ctx, s)
	if err != nil {
		return Result{}, fmt.Errorf("preparing: %w", err)
	}
	if config.Watch != nil {
		err = config.Watch(ctx, strain)
	} else {
		err = strain(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	result, err := s.audit(ctx)
	if err == nil && config.CleanUp {
		err = s.cleanUp(ctx)
	}
	return result, err
}

func (l Load) String() string { return l.Name }
