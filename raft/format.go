package raft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// The format in force is part of the state, and a command raises it. Machines take their behaviour from there and
// never from the binary, so nodes of two releases apply one log to the same bytes.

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

func (change clusterChange) command() command { return command{kindCluster, pack.Encode(&change)} }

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
	if inForce := n.Format(); inForce < format {
		return problem.Refuse(problem.CodeUpgradeNeeded, "this needs format %d, and the cluster is at format %d; once every node runs this release, run `busq cluster upgrade`", format, inForce)
	}
	return nil
}

// formatOf returns the newest format that a peer is known to read.
func (n *Node) formatOf(name string) int {
	latest, _ := n.reports.latest(name)
	return min(max(int(latest.Format), n.Format()), n.config.MaxFormat)
}

// upgradeBlockers describes each member that may not read this binary's newest format.
func (n *Node) upgradeBlockers() (blockers []string) {
	members := n.members()
	for _, name := range n.memberNames() {
		switch latest, heard := n.reports.latest(name); {
		case !heard || !members.Has(latest.ID):
			blockers = append(blockers, name+" is unreachable")
		case int(latest.Format) < n.config.MaxFormat:
			blockers = append(blockers, fmt.Sprintf("%s runs an older busq (%s)", name, cmp.Or(latest.Version, "of no version")))
		}
	}
	return blockers
}

func (n *Node) upgradeWaiting() bool {
	return n.Format() < n.config.MaxFormat && n.formed() && n.reports.caughtUp() && len(n.upgradeBlockers()) == 0
}

func (n *Node) refuseUpgrade(blockers []string) error {
	return problem.Refuse(problem.CodeUpgradeBlocked, "every member must be running a busq that knows format %d, but %s", n.config.MaxFormat, strings.Join(blockers, ", and "))
}

type upgradeCall struct{}

func (upgradeCall) Repeatable() bool { return true }

type upgraded struct {
	Format int
	Index  uint64
}

// Upgrade puts the newest format in force, once every member reads it, and returns that format.
func (n *Node) Upgrade(ctx context.Context) (format int, err error) {
	done, err := n.forwarder.upgrade(ctx, upgradeCall{}, 0)
	if errors.Is(err, errOldLeader) {
		return 0, n.refuseUpgrade(n.upgradeBlockers())
	}
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = n.WaitApplied(ctx, done.Index) // so that this node's status shows it; it stands either way
	}
	return done.Format, err
}

func (n *Node) serveUpgrade(ctx context.Context, _ upgradeCall, _ time.Duration) (upgraded, error) {
	n.changingMembers.Lock() // nobody joins between the check and the command
	defer n.changingMembers.Unlock()
	if n.Format() < n.config.MaxFormat {
		if blockers := n.upgradeBlockers(); len(blockers) > 0 {
			return upgraded{}, n.refuseUpgrade(blockers)
		}
		if err := n.term.Load().proposeChange(ctx, clusterChange{format: n.config.MaxFormat}); err != nil {
			return upgraded{}, err
		}
	}
	return upgraded{n.Format(), n.Applied()}, nil
}
