package raft

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/raft/internal/membership"
)

// bootstrap makes this node the only member of its cluster, with an entry after all
// that it holds. A crash midway only repeats it. A cluster that holds nothing starts at the given format.
func (n *Node) bootstrap(format int) error {
	err := n.folder.Identify(func(id *log.Identity) { id.Cluster, id.Founding = cmp.Or(id.Cluster, log.NewID()), true })
	if err != nil {
		return err
	}
	index, term := n.store.lastEntry()
	term = max(term, n.store.Vote().Term) + 1
	seed, _ := n.config.seed(n.config.Name)
	self := hashicorp.Server{ID: hashicorp.ServerID(n.id), Address: membership.ServerAddress(n.id, seed.Address)}
	alone := hashicorp.Configuration{Servers: membership.Servers{self}}
	if err := n.store.SetVote(log.Vote{Term: term}); err != nil {
		return err
	}
	entries := []*hashicorp.Log{{
		Index: index + 1, Term: term, Type: hashicorp.LogConfiguration,
		Data: hashicorp.EncodeConfiguration(alone), Extensions: []byte(membership.BootstrapNote),
	}}
	if index == 0 {
		upgrade := entry{commands: []command{clusterChange{format: format}.command()}}
		entries = append(entries, &hashicorp.Log{Index: 2, Term: term, Type: hashicorp.LogCommand, Data: pack.Encode(&upgrade)})
	}
	if err := n.store.StoreLogs(entries); err != nil {
		return err
	}
	n.config.Logger.Info("bootstrapped a cluster", "cluster", n.ClusterID())
	return n.folder.Identify(func(id *log.Identity) { id.Founding = false })
}

// bootstrapAtStart founds a cluster without waiting for peers, if the node is alone or its folder was restored or recovered.
func (n *Node) bootstrapAtStart() error {
	id, alone := n.folder.Identity(), len(n.config.Peers) <= 1
	switch last, _ := n.store.lastEntry(); {
	case id.Founding && last == 0 && !alone:
		// A crash came before the first entry. The format depends on the peers, so begin again.
		return n.folder.Identify(func(id *log.Identity) { id.Cluster, id.Founding = "", false })
	case id.Founding, id.Cluster == "" && !id.Rebuilt && alone:
		return n.bootstrap(n.config.MaxFormat)
	default:
		return nil
	}
}

// bootstrapIfDue founds a cluster if every listed node is there and empty, and this
// one has the lowest id. An empty folder alone is never a reason: the others may
// hold a cluster that this node has forgotten.
func (n *Node) bootstrapIfDue() {
	if id := n.folder.Identity(); id.Cluster != "" || id.Rebuilt {
		return
	}
	format := n.config.MaxFormat
	for _, seed := range n.config.Peers {
		latest, heard := n.reports.latest(seed.Name)
		if !heard || latest.HasCluster || seed.Name < n.config.Name {
			return
		}
		format = min(format, int(latest.Format))
	}
	n.enterCluster(func() error { return n.bootstrap(format) })
}

// join binds an empty node to the cluster of the leader that has called it.
func (n *Node) join(clusterID string) {
	n.enterCluster(func() error {
		n.config.Logger.Info("joining a cluster", "cluster", clusterID)
		return n.folder.Identify(func(id *log.Identity) { id.Cluster = clusterID })
	})
}

// enterCluster records the node's cluster and starts hashicorp/raft. It does nothing if the node has a cluster already.
func (n *Node) enterCluster(setCluster func() error) {
	n.changingMembers.Lock()
	defer n.changingMembers.Unlock()
	if n.ClusterID() != "" {
		return
	}
	err := setCluster()
	if err == nil {
		err = n.startRaft()
	}
	if err != nil {
		n.fail(err)
	}
}

// checkAlone keeps a member from being started without the means to reach the others.
func (n *Node) checkAlone() error {
	if len(n.config.Peers) > 0 {
		return nil
	}
	members := n.fsm.config.Load().Servers
	_, last := n.store.Span()
	for index := n.Applied() + 1; index <= last; index++ {
		entry, err := n.store.Get(index)
		if err != nil {
			return err
		}
		if hashicorp.LogType(entry.Type) == hashicorp.LogConfiguration {
			members = hashicorp.DecodeConfiguration(entry.Data).Servers
		}
	}
	if members.Voters() == 1 && members.Votes(n.id) {
		return nil
	}
	return fmt.Errorf("%s belongs to a member of a cluster: start it with --peers, "+
		"or, if the others are lost for good, run `busq recover` on it", n.config.Dir)
}

// Restore unpacks a backup into a new folder, whose node will found a new cluster.
func Restore(dir string, archive io.ReadSeeker) error {
	return log.Restore(log.Options{Dir: dir}, archive)
}

// Recover makes a stopped node's folder that of a new cluster of one. It keeps
// every entry that the node holds, since any may have been acknowledged.
func Recover(dir string) error {
	options := log.Options{Dir: dir, Salvage: true}
	if !log.Exists(options) {
		return fmt.Errorf("%s holds no busq data", dir)
	}
	folder, err := log.Open(options)
	if err != nil {
		return err
	}
	if _, last := folder.Log.Span(); last == 0 && folder.State.Position().Index == 0 {
		return errors.Join(fmt.Errorf("%s is empty: its node had not yet received anything; recover another", dir), folder.Close())
	}
	return errors.Join(folder.StartNewCluster(), folder.Close())
}
