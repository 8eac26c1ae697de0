package raft

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft/internal/health"
	"github.com/busq/busq/raft/internal/membership"
	"github.com/busq/busq/raft/peer"
)

const (
	maxMembers = 9
	// unknownIncarnation is the incarnation of a member that has been added but has not shown up.
	unknownIncarnation = "unmet"
)

// vet admits only members to the channels that carry users' data.
func (n *Node) vet(channel peer.Channel, remote peer.Identity) error {
	isMember := slices.ContainsFunc(n.targets(), func(t peer.Target) bool { return t.Name == remote.Name })
	if isMember || channel != peer.Bus && channel != peer.Calls {
		return nil
	}
	return fmt.Errorf("%s is not a member of the cluster that %s knows; add it with `busq cluster add`", remote.Name, n.config.Name)
}

// targets are the nodes to keep links to: the members, and until this node is a
// member of a formed cluster, those in --peers as well.
func (n *Node) targets() (targets []peer.Target) {
	members := n.members()
	for _, server := range members {
		id := membership.ID(server.ID)
		targets = append(targets, peer.Target{Name: id.Name(), Address: n.dialAddress(id, server.Address)})
	}
	if !n.formed() || !members.Has(n.id) {
		for _, seed := range n.config.Peers {
			targets = append(targets, peer.Target{Name: seed.Name, Address: seed.Address})
		}
	}
	return targets
}

// reconcileMembers takes one step at a time toward every member being a voter under
// its present incarnation.
func (t *term) reconcileMembers() {
	for t.ctx.Err() == nil {
		heard := t.node.reports.updated.Next()
		if stepped, err := t.reconcileStep(); err != nil || !stepped {
			select {
			case <-heard:
			case <-t.ctx.Done():
			}
		}
	}
}

func (t *term) reconcileStep() (stepped bool, err error) {
	n := t.node
	n.changingMembers.Lock()
	defer n.changingMembers.Unlock()
	members := n.members()
	if !n.formed() {
		missing, ready := n.missingSeed(members)
		if !ready {
			return false, nil
		}
		if latest, heard := n.reports.latest(missing.Name); heard {
			return true, t.addLearner(latest.ID, missing.Address)
		}
	}
	for _, server := range members {
		id := membership.ID(server.ID)
		latest, heard := n.reports.latest(id.Name())
		address := n.dialAddress(id, server.Address)
		switch {
		case !heard:
		case latest.ID != id && !members.Has(latest.ID):
			return true, t.addLearner(latest.ID, address)
		case latest.ID != id:
			n.config.Logger.Info("removing a node's previous incarnation", "member", id.Name())
			return true, t.awaitChange(t.raft.RemoveServer(server.ID, 0, health.StallLimit))
		case membership.AddressIn(server.Address) == "" && address != "": // it founded the cluster as a lone node
			return true, t.awaitChange(t.raft.AddVoter(server.ID, membership.ServerAddress(id, address), 0, health.StallLimit))
		case server.Suffrage != hashicorp.Voter && latest.CaughtUp && len(members.Named(id.Name())) == 1:
			n.config.Logger.Info("a learner has caught up, and now votes", "member", id.Name())
			return true, t.awaitChange(t.raft.AddVoter(server.ID, server.Address, 0, health.StallLimit))
		}
	}
	return false, nil
}

// missingSeed returns a node in --peers that is not yet a member, if there is one. ready is false until all such nodes
// can be reached.
func (n *Node) missingSeed(members membership.Servers) (missing Peer, ready bool) {
	for _, seed := range slices.Backward(n.config.Peers) {
		if len(members.Named(seed.Name)) > 0 {
			continue
		}
		if latest, heard := n.reports.latest(seed.Name); !heard || latest.Formed {
			return Peer{}, false
		}
		missing = seed
	}
	return missing, true
}

func (t *term) addLearner(id membership.ID, address string) error {
	t.node.config.Logger.Info("adding a learner", "member", id.Name(), "address", address)
	return t.awaitChange(t.raft.AddNonvoter(hashicorp.ServerID(id), membership.ServerAddress(id, address), 0, health.StallLimit))
}

func (t *term) awaitChange(future hashicorp.Future) error {
	defer t.node.wakeSupervisor()
	return t.awaitResult(future)
}

type memberChange struct {
	Peer
	Remove bool
}

// AddMember adds a node as a learner, which votes once it is running and has
// caught up. For a member, it changes the stored address.
func (n *Node) AddMember(ctx context.Context, name, address string) error {
	added := Peer{Name: name, Address: address}
	if err := added.check(); err != nil {
		return problem.Refuse(problem.CodeInvalidRequest, "%v", err)
	}
	_, err := n.forwarder.changeMembers(ctx, memberChange{Peer: added}, 0)
	return err
}

// RemoveMember removes a node, unless those left could not form a majority now.
func (n *Node) RemoveMember(ctx context.Context, name string) error {
	removal := memberChange{Peer: Peer{Name: name}, Remove: true}
	_, err := n.forwarder.changeMembers(ctx, removal, 0)
	if errors.Is(err, ErrOutcomeUnknown) {
		// A leader that has removed itself drops its links, perhaps before its answer has left. The next one knows.
		_, again := n.forwarder.changeMembers(ctx, removal, 0)
		if refusal, refused := errors.AsType[*problem.Refusal](again); again == nil || refused && refusal.Code == problem.CodeNotFound {
			return nil
		}
	}
	return err
}

func (n *Node) serveMemberChange(_ context.Context, call memberChange, _ time.Duration) (struct{}, error) {
	n.changingMembers.Lock()
	defer n.changingMembers.Unlock()
	t := n.term.Load()
	switch {
	case t == nil:
		return struct{}{}, ErrNotLeader
	case call.Remove:
		return struct{}{}, t.remove(call.Name)
	default:
		return struct{}{}, t.add(call.Peer)
	}
}

func (t *term) add(added Peer) error {
	n := t.node
	members := n.members()
	if len(n.config.Peers) == 0 {
		return problem.Refuse(problem.CodeInvalidRequest, "a lone node has no peer port; restart it with --peers beside the new nodes")
	}
	for _, server := range members {
		if id := membership.ID(server.ID); id.Name() != added.Name && membership.AddressIn(server.Address) == added.Address {
			return problem.Refuse(problem.CodeInvalidRequest, "%s is the address of %s; give each node its own", added.Address, id.Name())
		}
	}
	if same := members.Named(added.Name); len(same) > 0 {
		return t.addLearner(membership.ID(same[len(same)-1].ID), added.Address) // a voter stays one
	}
	if len(members) >= maxMembers {
		return problem.Refuse(problem.CodeInvalidRequest, "a cluster has at most %d members; remove one first", maxMembers)
	}
	return t.addLearner(membership.NewID(added.Name, unknownIncarnation), added.Address)
}

func (t *term) remove(name string) error {
	n := t.node
	members := n.members()
	leaving := members.Named(name)
	if len(leaving) == 0 {
		return problem.Refuse(problem.CodeNotFound, "the cluster has no node %.63q", name)
	}
	staying := slices.DeleteFunc(slices.Clone(members), func(server hashicorp.Server) bool { return slices.Contains(leaving, server) })
	if reachable := len(n.reports.voters(staying)); reachable < staying.Quorum() {
		return problem.Refuse(problem.CodeInvalidRequest,
			"without %s, %d of %d voters could be reached, which is no majority; bring the others back or add a node first",
			name, reachable, staying.Voters())
	}
	n.config.Logger.Info("removing a member", "member", name)
	for _, server := range leaving {
		if err := t.awaitChange(t.raft.RemoveServer(server.ID, 0, health.StallLimit)); err != nil {
			return err
		}
	}
	return nil
}

// dialAddress prefers --peers to what the cluster has stored, so that addresses
// can be changed without a quorum.
func (n *Node) dialAddress(id membership.ID, stored hashicorp.ServerAddress) string {
	if seed, listed := n.config.seed(id.Name()); listed {
		return seed.Address
	}
	return membership.AddressIn(stored)
}

// members returns the latest members that this node has heard of, committed or not.
func (n *Node) members() membership.Servers {
	if r := n.raft.Load(); r != nil {
		return r.GetConfiguration().Configuration().Servers
	}
	return nil
}

// formed reports whether the cluster may serve calls.
func (n *Node) formed() bool {
	applied := n.fsm.config.Load()
	return applied.Formed || len(n.config.Peers) <= 1 && len(applied.Servers) == 1
}
