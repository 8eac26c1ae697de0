package raft

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft/internal/wake"
)

// The format in force is part of the state, and a command raises it. Machines take their behaviour from the state and
// never from the binary, so nodes of two releases apply one log to the same bytes. The leader raises the format by
// itself, as soon as every member reports that it knows the newest.
//
// Format 1 is only replayed. Its log's tail cannot be migrated offline, because only Raft knows which entries are
// committed. So a leader applies that tail by format 1's rules, and raises the format before it serves a call.

// A clusterChange is a command that raises the format or the skew. Neither ever falls, so it can be repeated.
type clusterChange struct {
	format int
	skew   int64
}

func (change *clusterChange) Fields(c *pack.Codec) {
	c.Since(2, true)
	pack.Int(c, &change.format)
	pack.Int(c, &change.skew)
}

func (change clusterChange) command() command {
	return command{kind: kindCluster, data: pack.Encode(&change)}
}

func (t *term) proposeChange(ctx context.Context, change clusterChange) error {
	_, _, err := t.propose(ctx, change.command())
	return err
}

func (f *fsm) applyChange(position *log.Position, data []byte) error {
	var change clusterChange
	if err := pack.Decode(data, &change); err != nil {
		return err
	}
	if change.format > pack.MaxVersion {
		return fmt.Errorf("the upgrade to format %d: %w", change.format, pack.ErrTooNew)
	}
	if change.format > position.Format() {
		position.Upgrades = change.format - pack.Version
		f.node.config.Logger.Info("a new format is in force", "format", change.format)
	}
	position.Skew = max(position.Skew, change.skew)
	return f.node.folder.RaiseFormat(position.Format())
}

// Format returns the format in force, as far as this node has applied the log.
func (n *Node) Format() int { return n.folder.State.Position().Format() }

// Need returns the refusal upgrade_needed unless a format is in force. A leader asks before it proposes anything
// that older binaries could not apply.
func (n *Node) Need(format int) error {
	if n.Format() < format {
		return upgradeNeeded(format)
	}
	return nil
}

func upgradeNeeded(format int) error {
	return problem.Refuse(problem.CodeUpgradeNeeded,
		"this needs format %d, which comes into force once every node runs this release; "+
			"`busq cluster upgrade` names those that do not", format)
}

// inFirstFormat reports whether this node holds a state of format 1, from which it serves no call. A node that has
// applied nothing yet holds no state at all.
func (n *Node) inFirstFormat() bool {
	position := n.folder.State.Position()
	return position.Index > 0 && position.Format() < pack.OldestServed
}

const firstFormatAdvice = "the cluster's data is in format 1, which only a leader of this release raises; " +
	"restart the other nodes with this release"

// greetingFormat is the format that a peer must know to connect. It keeps out binaries that know only format 1.
func (n *Node) greetingFormat() int { return max(n.Format(), pack.OldestServed) }

// formatOf returns the newest format that both this node and a peer are known to read.
func (n *Node) formatOf(name string) int {
	latest, _ := n.reports.latest(name)
	return min(max(int(latest.Format), n.greetingFormat()), n.config.MaxFormat)
}

// upgradeBlockers describes each member that may not read this binary's newest format.
func (n *Node) upgradeBlockers() (blockers []string) {
	members := n.members()
	for _, name := range n.memberNames() {
		latest, heard := n.reports.latest(name)
		switch {
		case !heard || !members.Has(latest.ID):
			blockers = append(blockers, name+" is unreachable")
		case int(latest.Format) < n.config.MaxFormat:
			blockers = append(blockers, fmt.Sprintf("%s runs an older busq (%s)", name, cmp.Or(latest.Version, "of no version")))
		}
	}
	return blockers
}

// raiseFormat puts this binary's newest format in force, or returns the refusal upgrade_blocked.
func (t *term) raiseFormat(ctx context.Context) error {
	n := t.node
	n.changingMembers.Lock() // so that nobody joins between the check and the command
	defer n.changingMembers.Unlock()
	if n.Format() >= n.config.MaxFormat {
		return nil
	}
	if blockers := n.upgradeBlockers(); len(blockers) > 0 {
		return n.refuseUpgrade(blockers)
	}
	return t.proposeChange(ctx, clusterChange{format: n.config.MaxFormat})
}

// leaveFirstFormat raises a state of format 1 as far as the members allow. Every node that can connect knows format 2.
func (t *term) leaveFirstFormat() error {
	if !t.node.inFirstFormat() || t.raiseFormat(t.ctx) == nil {
		return nil
	}
	return t.proposeChange(t.ctx, clusterChange{format: pack.OldestServed})
}

// raiseFormatWhenKnown returns once the newest format is in force, or the term is over.
func (t *term) raiseFormatWhenKnown() {
	for t.raiseFormat(t.ctx) != nil {
		if !wake.Sleep(t.ctx, reportInterval) {
			return
		}
	}
}

type upgradeCall struct{}

func (upgradeCall) Repeatable() bool { return true }

type upgraded struct {
	Format int
	Index  uint64
}

// Upgrade returns the newest format once it is in force. Otherwise its error names the members that hold it back.
func (n *Node) Upgrade(ctx context.Context) (format int, err error) {
	done, err := n.forwarder.upgrade(ctx, upgradeCall{}, 0)
	if err != nil {
		return 0, err
	}
	if done.Format < n.config.MaxFormat {
		// A leader of the last release is content with its own newest format.
		return 0, n.refuseUpgrade(n.upgradeBlockers())
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = n.WaitApplied(ctx, done.Index) // The wait only lets this node's status show the new format.
	return done.Format, nil
}

func (n *Node) refuseUpgrade(blockers []string) error {
	return problem.Refuse(problem.CodeUpgradeBlocked, "every member must be running a busq that knows format %d, but %s",
		n.config.MaxFormat, cmp.Or(strings.Join(blockers, ", and "), "the leader did not when it was asked"))
}

func (n *Node) serveUpgrade(ctx context.Context, _ upgradeCall, _ time.Duration) (upgraded, error) {
	t := n.term.Load()
	if t == nil {
		return upgraded{}, ErrNotLeader
	}
	if err := t.raiseFormat(ctx); err != nil {
		return upgraded{}, err
	}
	return upgraded{Format: n.Format(), Index: n.Applied()}, nil
}
