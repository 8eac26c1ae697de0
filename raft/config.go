package raft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// Config describes one node.
type Config struct {
	// Name is the node's id among its peers.
	Name string
	// Dir is the data folder.
	Dir string
	// Peers seeds the membership and includes this node, whose address there may
	// be a proxy's. Without it the node is a cluster of one.
	Peers []Peer
	// PeerListen is the peer port. It is opened only if there are Peers.
	PeerListen string
	// Secrets authenticate peers. The first is presented and all are accepted.
	Secrets []string
	// URL is where clients reach this node, and Version its release.
	URL, Version string
	// MinFreeDisk is the free space, in bytes, below which a disk counts as full.
	MinFreeDisk uint64
	// Logger may be nil.
	Logger *slog.Logger
	// ObserveCommit is told how long each entry took from proposal to answer, and
	// ObserveSync how long each write of the log took. Either may be nil.
	ObserveCommit func(took time.Duration, commands, bytes int)
	ObserveSync   func(took time.Duration)
	// Extra, if set, supplies this node's Member.Extra whenever any node is asked
	// for the cluster's status.
	Extra func() []byte
	// Fatal, if set, is called once when the node can no longer be trusted. It
	// may return, but must not call Close itself.
	Fatal func(error)

	// The fields below are for tests. Their zero values give the real disk, clock and network.

	FS           vfs.FS
	Clock        func() time.Time // the wall clock
	PeerListener net.Listener     // in place of PeerListen; closed with the node
	Dial         func(ctx context.Context, address string) (net.Conn, error)
	RetainBytes  int64 // how much of the log is kept for followers that lag
	MaxFormat    int   // the newest format that the node admits to knowing
	// ElectionTimeout replaces the default, which is too short for nodes that share a process on a busy machine.
	ElectionTimeout time.Duration
}

// A Peer is a node's name and the address at which the others dial it.
type Peer struct{ Name, Address string }

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("node id %q: use up to 63 letters, digits, '_', '.' and '-', starting with a letter or digit", name)
	}
	return nil
}

func (p Peer) check() error {
	if err := checkName(p.Name); err != nil {
		return err
	}
	host, port, err := net.SplitHostPort(p.Address)
	if number, _ := strconv.ParseUint(port, 10, 32); err != nil || host == "" || number == 0 || number > 65535 {
		return fmt.Errorf("the address %q of %s is not HOST:PORT", p.Address, p.Name)
	}
	return nil
}

// ParsePeers reads a list such as "n1=a:7421,n2=b:7421". Empty text is no list.
func ParsePeers(text string) ([]Peer, error) {
	var peers []Peer
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			continue
		}
		name, address, found := strings.Cut(item, "=")
		if !found {
			return nil, fmt.Errorf("--peers: %q is not ID=HOST:PORT", item)
		}
		peers = append(peers, Peer{Name: strings.TrimSpace(name), Address: strings.TrimSpace(address)})
	}
	return peers, checkPeers(peers)
}

func checkPeers(peers []Peer) error {
	for i, p := range peers {
		if err := p.check(); err != nil {
			return fmt.Errorf("--peers: %w", err)
		}
		for _, earlier := range peers[:i] {
			if earlier.Name == p.Name || earlier.Address == p.Address {
				return fmt.Errorf("--peers: %s=%s and %s=%s: each node needs its own id and address",
					earlier.Name, earlier.Address, p.Name, p.Address)
			}
		}
	}
	return nil
}

// complete checks the configuration and fills in its defaults.
func (c *Config) complete() error {
	if c.Dir == "" {
		return errors.New("a data folder is required")
	}
	if err := cmp.Or(checkName(c.Name), checkPeers(c.Peers)); err != nil {
		return err
	}
	if _, listed := c.seed(c.Name); !listed && len(c.Peers) > 0 {
		return fmt.Errorf("--peers does not list this node, %s; add it there or change --id", c.Name)
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if c.Clock == nil {
		c.Clock = time.Now
	}
	c.MaxFormat = cmp.Or(c.MaxFormat, pack.MaxVersion)
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, electionTimeout)
	return nil
}

func (c *Config) seed(name string) (Peer, bool) {
	if i := slices.IndexFunc(c.Peers, func(p Peer) bool { return p.Name == name }); i >= 0 {
		return c.Peers[i], true
	}
	return Peer{}, false
}

func (c *Config) storage(fatal func(error)) log.Options {
	return log.Options{
		Dir: c.Dir, FS: c.FS, Logger: c.Logger, Fatal: fatal,
		ObserveSync: c.ObserveSync, RetainBytes: c.RetainBytes, Rebuild: len(c.Peers) > 1,
	}
}
