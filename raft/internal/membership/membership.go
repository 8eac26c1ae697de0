// Package membership has a node's id, and the list of a cluster's members as Raft and the state hold it.
package membership

import (
	"slices"
	"strings"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// An ID is a node's name and its folder's incarnation, so that a node that has
// lost its folder gets a new id, which has no vote.
type ID string

func NewID(name, incarnation string) ID { return ID(name + "/" + incarnation) }

func (id ID) Name() string {
	name, _, _ := strings.Cut(string(id), "/")
	return name
}

func (id ID) Incarnation() string {
	_, incarnation, _ := strings.Cut(string(id), "/")
	return incarnation
}

// ServerAddress is the address that hashicorp/raft stores for a member. It includes the id because the library refuses
// equal addresses, and a rebuilt node has the address of its former incarnation until that is removed.
func ServerAddress(id ID, address string) hashicorp.ServerAddress {
	return hashicorp.ServerAddress(string(id) + "@" + address)
}

func AddressIn(stored hashicorp.ServerAddress) string {
	_, address, _ := strings.Cut(string(stored), "@")
	return address
}

// Servers are a cluster's members.
type Servers []hashicorp.Server

func (s Servers) Voters() (count int) {
	for _, server := range s {
		if server.Suffrage == hashicorp.Voter {
			count++
		}
	}
	return count
}

func (s Servers) Quorum() int { return s.Voters()/2 + 1 }

func (s Servers) Has(id ID) bool {
	return slices.ContainsFunc(s, func(server hashicorp.Server) bool { return ID(server.ID) == id })
}

func (s Servers) Votes(id ID) bool {
	return slices.ContainsFunc(s, func(server hashicorp.Server) bool {
		return ID(server.ID) == id && server.Suffrage == hashicorp.Voter
	})
}

// Named returns a node's incarnations, the latest last.
func (s Servers) Named(name string) Servers {
	return slices.DeleteFunc(slices.Clone(s), func(server hashicorp.Server) bool { return ID(server.ID).Name() != name })
}

// Key is where the state stores the Config.
var Key = []byte{1}

// BootstrapNote marks the entry that makes a node the only member of a new cluster.
const BootstrapNote = "founding"

// A Config is the members as of the last entry applied.
type Config struct {
	Servers Servers
	Index   uint64
	// Formed means that the cluster has had all its first members as voters.
	Formed bool
}

func (r *Config) Fields(c *pack.Codec) {
	pack.List(c, &r.Servers, func(c *pack.Codec, server *hashicorp.Server) {
		pack.Int(c, &server.Suffrage)
		pack.String(c, &server.ID)
		pack.String(c, &server.Address)
	})
	pack.Uint(c, &r.Index)
	pack.Bool(c, &r.Formed)
}

func Read(state log.Reader) (*Config, error) {
	r := new(Config)
	if value, found := state.Get(Key); found {
		return r, pack.Decode(value, r)
	}
	return r, nil
}

// After returns the members once a change has been applied. A cluster has formed when all its members vote, because
// its founder adds every learner before it promotes any.
func (r *Config) After(change *hashicorp.Log) *Config {
	members := Servers(hashicorp.DecodeConfiguration(change.Data).Servers)
	formed := r.Formed || len(members) > 1 && members.Voters() == len(members)
	return &Config{Servers: members, Index: change.Index, Formed: formed && string(change.Extensions) != BootstrapNote}
}
