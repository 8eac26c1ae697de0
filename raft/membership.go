package raft

import (
	"slices"
	"strings"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// A nodeID is a node's name and its folder's incarnation, so that a node that has
// lost its folder is a stranger with no vote.
type nodeID string

func newNodeID(name, incarnation string) nodeID { return nodeID(name + "/" + incarnation) }

func (id nodeID) name() string {
	name, _, _ := strings.Cut(string(id), "/")
	return name
}

func (id nodeID) incarnation() string {
	_, incarnation, _ := strings.Cut(string(id), "/")
	return incarnation
}

// serverAddress includes the id because the library wants addresses to differ,
// and a node shares its own with its former self until that is removed.
func serverAddress(id nodeID, address string) hashicorp.ServerAddress {
	return hashicorp.ServerAddress(string(id) + "@" + address)
}

func addressIn(stored hashicorp.ServerAddress) string {
	_, address, _ := strings.Cut(string(stored), "@")
	return address
}

// dialAddress prefers --peers to what the cluster has stored, so that addresses
// can be changed without a quorum.
func (n *Node) dialAddress(id nodeID, stored hashicorp.ServerAddress) string {
	if seed, listed := n.config.seed(id.name()); listed {
		return seed.Address
	}
	return addressIn(stored)
}

// servers are a cluster's members.
type servers []hashicorp.Server

// members returns the latest members that this node has heard of, committed or not.
func (n *Node) members() servers {
	if r := n.raft.Load(); r != nil {
		return r.GetConfiguration().Configuration().Servers
	}
	return nil
}

func (s servers) voters() (count int) {
	for _, server := range s {
		if server.Suffrage == hashicorp.Voter {
			count++
		}
	}
	return count
}

func (s servers) quorum() int { return s.voters()/2 + 1 }

func (s servers) has(id nodeID) bool {
	return slices.ContainsFunc(s, func(server hashicorp.Server) bool { return nodeID(server.ID) == id })
}

func (s servers) votes(id nodeID) bool {
	return slices.ContainsFunc(s, func(server hashicorp.Server) bool {
		return nodeID(server.ID) == id && server.Suffrage == hashicorp.Voter
	})
}

// named returns a node's incarnations, the latest last.
func (s servers) named(name string) servers {
	return slices.DeleteFunc(slices.Clone(s), func(server hashicorp.Server) bool { return nodeID(server.ID).name() != name })
}

var memberConfigKey = []byte{1}

// bootstrapNote marks the entry that makes a node the only member of a new cluster.
const bootstrapNote = "founding"

// A memberConfig is the members as of the last entry applied.
type memberConfig struct {
	servers servers
	index   uint64
	// formed means that the cluster has had all its first members as voters.
	formed bool
}

func (r *memberConfig) Fields(c *pack.Codec) {
	pack.List(c, &r.servers, func(c *pack.Codec, server *hashicorp.Server) {
		pack.Int(c, &server.Suffrage)
		pack.String(c, &server.ID)
		pack.String(c, &server.Address)
	})
	pack.Uint(c, &r.index)
	pack.Bool(c, &r.formed)
}

func readMemberConfig(state log.Reader) (*memberConfig, error) {
	r := new(memberConfig)
	if value, found := state.Get(memberConfigKey); found {
		return r, pack.Decode(value, r)
	}
	return r, nil
}

// after relies on a founder adding every learner before it promotes any.
func (r *memberConfig) after(change *hashicorp.Log) *memberConfig {
	members := servers(hashicorp.DecodeConfiguration(change.Data).Servers)
	formed := r.formed || len(members) > 1 && members.voters() == len(members)
	return &memberConfig{servers: members, index: change.Index, formed: formed && string(change.Extensions) != bootstrapNote}
}

// formed reports whether the cluster may serve calls.
func (n *Node) formed() bool {
	applied := n.fsm.config.Load()
	return applied.formed || len(n.config.Peers) <= 1 && len(applied.servers) == 1
}
