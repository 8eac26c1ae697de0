// Package health has what a node measures of itself, and the report in which it tells the others.
package health

import (
	"time"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/raft/internal/membership"
)

// A Report is what a node tells each of the others, several times a second.
type Report struct {
	ID           membership.ID
	URL, Version string
	// Format is the newest format that the sender's binary reads.
	Format    uint64
	StartedAt int64
	// HasCluster means that the sender belongs to a cluster. Formed means that the cluster has had several voters.
	HasCluster, Formed bool

	Term uint64
	// Leading means that the sender leads in Term. Serving means that its state is also up to date.
	Leading, Serving bool
	// Leaderless means that the sender knows that Term has no living leader.
	Leaderless          bool
	LastIndex, LastTerm uint64
	Applied             uint64
	CaughtUp            bool
	// Leaving means that the sender is shutting down, or that its disk hangs.
	Leaving bool

	// Wall is the sender's wall clock. Time is its cluster time, or zero if it has none yet.
	Wall, Time int64
	// Skew is how far cluster time is ahead of the wall clocks, as far as the sender knows.
	Skew int64

	DiskUsed, DiskFree uint64
	DiskFull           bool

	// The sender has seen the node with the id Receiver hold every entry up to KnownIndex.
	Receiver   membership.ID
	KnownIndex uint64

	// NotMember means that the sender has caught up, and that the receiver is not among the cluster's members.
	NotMember bool

	// ReceivedAt is set by the receiver, by its monotonic clock. It is not sent.
	ReceivedAt time.Duration
}

func (r *Report) Fields(c *pack.Codec) {
	pack.String(c, &r.ID)
	pack.String(c, &r.URL)
	pack.String(c, &r.Version)
	pack.String(c, &r.Receiver)
	for _, flag := range [...]*bool{&r.HasCluster, &r.Formed, &r.Leading, &r.Serving, &r.Leaderless, &r.CaughtUp, &r.Leaving, &r.DiskFull} {
		pack.Bool(c, flag)
	}
	numbers := [...]*uint64{&r.Format, &r.Term, &r.LastIndex, &r.LastTerm, &r.Applied, &r.DiskUsed, &r.DiskFree, &r.KnownIndex}
	for _, number := range numbers {
		pack.Uint(c, number)
	}
	for _, unixMilli := range [...]*int64{&r.StartedAt, &r.Wall, &r.Time} {
		pack.Int(c, unixMilli)
	}
	if c.Since(2, r.NotMember) {
		pack.Bool(c, &r.NotMember)
	}
	if c.Since(3, r.Skew != 0) {
		pack.Int(c, &r.Skew)
	}
}

// Ahead orders logs as Raft's elections do, and equal ones by name.
func (r *Report) Ahead(other *Report) bool {
	switch {
	case r.LastTerm != other.LastTerm:
		return r.LastTerm > other.LastTerm
	case r.LastIndex != other.LastIndex:
		return r.LastIndex > other.LastIndex
	default:
		return r.ID < other.ID
	}
}

// catchUpWindow is how far behind the leader a node may be and count as caught up.
const catchUpWindow = 3 * time.Second

// CatchUp works out how recent a state of the leader's this node has reached.
type CatchUp struct {
	target   uint64
	targetAt time.Duration
	// reachedAt is when the leader had the last target that this node has met, or zero.
	reachedAt time.Duration
}

func (p *CatchUp) CaughtUp(applied uint64) bool {
	if applied >= p.target {
		p.reachedAt = p.targetAt
	}
	return p.reachedAt != 0 && Monotonic()-p.reachedAt < catchUpWindow
}

// SetTarget keeps an earlier target until it is met, or a busy leader could never be caught.
func (p *CatchUp) SetTarget(applied, leaderApplied uint64) {
	p.CaughtUp(applied)
	if applied >= p.target || Monotonic()-p.targetAt > catchUpWindow {
		p.target, p.targetAt = leaderApplied, Monotonic()
	}
}
