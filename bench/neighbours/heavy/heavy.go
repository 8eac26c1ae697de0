// Package heavy holds loads that are heavy but ordinary, and that must leave a cluster's other queues alone.
//
// A load prepares its queues, presses on them, and counts every message that was acknowledged or handed out. It uses
// only subjects under "heavy". It shares the machine with the nodes, so it scans large answers and does not decode them.
package heavy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// A Load is one kind of heavy use.
type Load struct {
	Name string
	// Title describes the load at full scale.
	Title string
	// ThroughFollower says that the load should call a follower, and not the leader.
	ThroughFollower bool

	// prepare fills the queues, and returns the heavy part.
	prepare func(context.Context, *trial) (press step, err error)
}

type step = func(context.Context) error

// Loads lists every load.
var Loads = []Load{
	{"takes", "200 takes of 8 MiB at once, through a follower", true, fullAnswers("take", 200)},
	{"locks", "100 locks of 8 MiB at once, through a follower", true, fullAnswers("lock", 100)},
	{"slow-readers", "9 slow readers of 8 MiB", false, slowReaders},
	{"uploaders", "48 uploaders of 8 MiB", false, uploaders(48)},
	{"all-ask", "1,000 connections that lock or peek 8 MiB", false, allAsk},
	{"all-upload", "1,000 connections that upload 8 MiB", false, uploaders(1000)},
	{"purge", "a purge of 200,000, with 400 producers", false, busyPurge},
	{"delays", "200,000 delays end together", false, delays},
	{"lapses", "200,000 locks lapse together", false, lapses},
	{"expiries", "200,000 messages expire together", false, expiries},
	{"singles", "locking 20,000 that were pushed singly", false, singles},
	{"subscribers", "5,000 subscribers hear batches of 100", false, subscribers},
	{"unmatched", "empty locks beside 100,000 other queues", false, unmatchedLocks},
	{"blocked", "empty locks on 50,000 blocked, ordered queues", false, blockedLocks},
	{"paging", "paging 100,000 queues under a pattern", false, paging},
	{"events", "a quiet pattern's events, among 100,000", false, quietEvents},
	{"policies", "policy changes beside 2,000 waiting locks", false, policyChanges},
	{"largest", "48 callers push and take payloads of 4 MiB", false, largestPayloads},
	{"move", "a move of 1,000,000", false, move},
	{"export", "an export of 1,000,000", false, export},
	{"import", "an import of 1,000,000", false, importAll},
}

// Config says where a load runs, and how large it is.
type Config struct {
	// URL is the node that the load calls. Token is an admin's.
	URL, Token string
	// Project must be one in which no load has run, since a push whose caller hung up may be stored late.
	Project string
	// Scale multiplies the load's counts and durations. It is above 0, and at most 1.
	Scale float64
	// Watch, if set, must run press, which is the heavy part of the load, without the preparation and the audit.
	Watch func(ctx context.Context, press func(context.Context) error) error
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
	// Limit is what Value must stay under, or 0.
	Limit float64
}

// Err reports lost or surplus messages and failed calls. It does not judge the figures, which depend on the machine.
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
	t := &trial{Config: config, transport: &http.Transport{MaxIdleConnsPerHost: maxIdleConnections}}
	defer t.transport.CloseIdleConnections()
	ctx, cancel := context.WithCancel(ctx)
	defer t.background.Wait()
	defer cancel()
	press, err := l.prepare(ctx, t)
	if err != nil {
		return Result{}, fmt.Errorf("preparing: %w", err)
	}
	if config.Watch != nil {
		err = config.Watch(ctx, press)
	} else {
		err = press(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	result, err := t.audit(ctx)
	if err == nil && config.CleanUp {
		err = t.cleanUp(ctx)
	}
	return result, err
}

// Choose returns the loads in a list of names with commas between them.
func Choose(list string) (chosen []Load, _ error) {
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(Loads, func(l Load) bool { return l.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of %s", name, Names())
		}
		chosen = append(chosen, Loads[i])
	}
	return chosen, nil
}

// Names lists every load, in the form that Choose takes.
func Names() string {
	var names []string
	for _, l := range Loads {
		names = append(names, l.Name)
	}
	return strings.Join(names, ",")
}
