package raft

import (
	"time"

	"github.com/busq/busq/log/pack"
)

// A report is what a node tells each of the others, several times a second.
type report struct {
	id           nodeID
	url, version string
	// format is the newest that it reads.
	format    uint64
	startedAt int64
	// hasCluster means that it belongs to a cluster, and formed that the cluster has had several voters.
	hasCluster, formed bool

	term uint64
	// leading means that it leads in term, and serving that its state is up to date.
	leading, serving bool
	// leaderless means that it knows that term has no living leader.
	leaderless          bool
	lastIndex, lastTerm uint64
	applied             uint64
	caughtUp            bool
	// leaving means that it is shutting down, or that its disk hangs.
	leaving bool

	// time is zero if it does not have cluster time.
	wall, time int64

	diskUsed, diskFree uint64
	diskFull           bool

	// The receiver, under the id remembered, once held every entry up to knownIndex.
	receiver   nodeID
	knownIndex uint64

	// notMember is the word of a node that has caught up that the receiver is none of the cluster's members.
	notMember bool

	receivedAt time.Duration // not sent
}

func (r *report) Fields(c *pack.Codec) {
	pack.String(c, &r.id)
	pack.String(c, &r.url)
	pack.String(c, &r.version)
	pack.String(c, &r.receiver)
	for _, flag := range [...]*bool{&r.hasCluster, &r.formed, &r.leading, &r.serving, &r.leaderless, &r.caughtUp, &r.leaving, &r.diskFull} {
		pack.Bool(c, flag)
	}
	for _, number := range [...]*uint64{&r.format, &r.term, &r.lastIndex, &r.lastTerm, &r.applied, &r.diskUsed, &r.diskFree, &r.knownIndex} {
		pack.Uint(c, number)
	}
	for _, unixMilli := range [...]*int64{&r.startedAt, &r.wall, &r.time} {
		pack.Int(c, unixMilli)
	}
	if c.Since(2, r.notMember) {
		pack.Bool(c, &r.notMember)
	}
}

// ahead orders logs as Raft's elections do, and equal ones by name.
func (r *report) ahead(other *report) bool {
	switch {
	case r.lastTerm != other.lastTerm:
		return r.lastTerm > other.lastTerm
	case r.lastIndex != other.lastIndex:
		return r.lastIndex > other.lastIndex
	default:
		return r.id < other.id
	}
}

// catchUpWindow is how far behind the leader a node may be and count as caught up.
const catchUpWindow = 3 * time.Second

// catchUp works out how recent a state of the leader's this node has reached.
type catchUp struct {
	target   uint64
	targetAt time.Duration
	// reachedAt is when the leader had the last target that this node has met, or zero.
	reachedAt time.Duration
}

func (p *catchUp) caughtUp(applied uint64) bool {
	if applied >= p.target {
		p.reachedAt = p.targetAt
	}
	return p.reachedAt != 0 && monotonic()-p.reachedAt < catchUpWindow
}

// setTarget keeps an earlier target until it is met, or a busy leader could never be caught.
func (p *catchUp) setTarget(applied, leaderApplied uint64) {
	if p.caughtUp(applied); applied >= p.target || monotonic()-p.targetAt > catchUpWindow {
		p.target, p.targetAt = leaderApplied, monotonic()
	}
}
