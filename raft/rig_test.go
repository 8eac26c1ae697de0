package raft

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/problem"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never:", what)
		}
	}
}

// A set is a machine that stores each command once, numbered in order of arrival.
type set struct {
	size atomic.Uint64
	// paused holds applying up for as long as it is locked.
	paused sync.RWMutex
	// slowToFlush widens the gap between applying an entry and committing it.
	slowToFlush atomic.Bool
}

var sizeKey = []byte("size")

func (s *set) Open(state log.Reader) error {
	s.size.Store(0)
	if value, found := state.Get(sizeKey); found {
		s.size.Store(binary.BigEndian.Uint64(value))
	}
	return nil
}

func (s *set) Apply(tx *log.Tx, _ Entry, command []byte) (any, error) {
	s.paused.RLock()
	defer s.paused.RUnlock()
	hash := sha256.Sum256(command)
	key := append([]byte("k"), hash[:]...)
	if value, found := tx.Get(key); found {
		return binary.BigEndian.Uint64(value), nil
	}
	tx.Set(key, append(binary.BigEndian.AppendUint64(nil, s.size.Add(1)), command...))
	return s.size.Load(), nil
}

func (s *set) Flush(tx *log.Tx) {
	if s.slowToFlush.Load() {
		time.Sleep(100 * time.Millisecond)
	}
	tx.Set(sizeKey, binary.BigEndian.AppendUint64(nil, s.size.Load()))
}

func (s *set) Committed() {}

// A logBuffer keeps what a node logs.
type logBuffer struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) has(words string) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return strings.Contains(b.text.String(), words)
}

type addCall struct{ Item string }

func (addCall) Repeatable() bool { return true }

type testNode struct {
	*Node
	settings Config
	disk     *vfs.MemFS
	set      set
	add      Handler[addCall, uint64]
	fatal    chan error
	logs     logBuffer
	// prepare may register more routes.
	prepare func(*Node)
	// wrap may put something between the node and its disk.
	wrap func(vfs.FS) vfs.FS
}

// A rig's nodes get a new port at each start, and find each other's by name.
type rig struct {
	t     *testing.T
	nodes []*testNode
	ports sync.Map
}

func newRig(t *testing.T, size int, tune func(*testNode)) *rig {
	t.Parallel()
	return newSoleRig(t, size, tune)
}

// newSoleRig is for a test that is heavy enough to start elections in those beside it.
func newSoleRig(t *testing.T, size int, tune func(*testNode)) *rig {
	r := &rig{t: t}
	var peers []Peer
	for i := 1; i <= size; i++ {
		peers = append(peers, Peer{fmt.Sprint("n", i), fmt.Sprintf("n%d:1", i)})
	}
	for _, p := range peers {
		r.addNode(p.Name, peers, tune)
	}
	for _, n := range r.nodes {
		must(t, r.start(n))
	}
	r.ready(r.nodes...)
	return r
}

func (r *rig) addNode(name string, peers []Peer, tune func(*testNode)) *testNode {
	n := &testNode{
		disk:     vfs.NewCrashableMem(),
		settings: Config{Name: name, Dir: "/data", Peers: peers, Secrets: []string{"secret"}, Dial: r.dial},
	}
	if tune != nil {
		tune(n)
	}
	r.nodes = append(r.nodes, n)
	return n
}

func (r *rig) dial(ctx context.Context, address string) (net.Conn, error) {
	port, _ := r.ports.Load(address)
	if port == nil {
		return nil, syscall.ECONNREFUSED
	}
	return new(net.Dialer).DialContext(ctx, "tcp", port.(string))
}

func (r *rig) start(n *testNode) (err error) {
	config := n.settings
	fatal := make(chan error, 1)
	config.FS = n.disk
	config.Fatal = func(err error) { fatal <- err }
	n.fatal = fatal
	config.Logger = slog.New(slog.NewTextHandler(&n.logs, nil))
	if n.wrap != nil {
		config.FS = n.wrap(n.disk)
	}
	if len(config.Peers) > 0 {
		config.PeerListener, err = net.Listen("tcp", "127.0.0.1:0")
		must(r.t, err)
		r.ports.Store(config.Name+":1", config.PeerListener.Addr().String())
	}
	node, err := New(config)
	if err != nil {
		return err
	}
	r.t.Cleanup(func() { _ = node.Close() })
	n.Node = node
	node.Register(KindQueue, &n.set)
	n.add = Route(node, "add", func(ctx context.Context, call addCall, _ time.Duration) (uint64, error) {
		result, err := node.Propose(ctx, KindQueue, []byte(call.Item))
		number, _ := result.(uint64)
		return number, err
	})
	if n.prepare != nil {
		n.prepare(node)
	}
	return node.Start()
}

// stop is a loss of power: the node keeps only what it had synced.
func (r *rig) stop(n *testNode) {
	r.ports.Delete(n.settings.Name + ":1")
	_ = n.endpoint.Close()
	crashed := n.disk.CrashClone(vfs.CrashCloneCfg{})
	_ = n.Close()
	n.disk = crashed
}

func (r *rig) ready(nodes ...*testNode) {
	r.t.Helper()
	for _, n := range nodes {
		eventually(r.t, n.settings.Name+" is ready", func() bool { return n.Readiness().Ready })
	}
}

func (r *rig) expectDamaged(n *testNode) {
	r.t.Helper()
	eventually(r.t, n.settings.Name+" gives up", func() bool { return len(n.fatal) > 0 })
	if err := <-n.fatal; !errors.Is(err, log.ErrDamaged) {
		r.t.Fatal(err)
	}
}

func (r *rig) roles() (leader *testNode, followers []*testNode) {
	r.t.Helper()
	eventually(r.t, "a leader", func() bool {
		leader = nil
		followers = nil
		for _, n := range r.nodes {
			if n.Leading() {
				leader = n
			} else {
				followers = append(followers, n)
			}
		}
		return leader != nil
	})
	return leader, followers
}

func (r *rig) put(n *testNode, item string) (number uint64) {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("the cluster takes %.40q", item), func() bool {
		var err error
		number, err = n.add(r.t.Context(), addCall{item}, 0)
		return err == nil
	})
	return number
}

// change repeats a change of members that an election cut short.
func (r *rig) change(try func() error) {
	r.t.Helper()
	eventually(r.t, "the members change", func() bool {
		err := try()
		refusal, _ := errors.AsType[*problem.Refusal](err)
		return err == nil || refusal != nil && refusal.Code == problem.CodeNotFound
	})
}

func (r *rig) expectEqual(n *testNode, members int, size uint64) {
	r.t.Helper()
	var verified Verified
	eventually(r.t, "every member gives a digest", func() bool {
		verified, _ = n.Verify(r.t.Context())
		return len(verified.Digests) == members && len(verified.Missing) == 0
	})
	if !verified.Equal || n.set.size.Load() != size {
		r.t.Fatalf("%d items, want %d; %+v", n.set.size.Load(), size, verified)
	}
}

// skipIfShort is for a test that must wait out one of the node's real timeouts, or write enough to need a snapshot.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes several seconds")
	}
}
