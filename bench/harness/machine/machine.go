// Package machine runs a node inside this process, on hardware that can be made to fail.
//
// Killing a process cannot show whether it synced, since the page cache survives it. A Machine's disk is Pebble's
// crashable file system, which forgets what was not synced. Each start gets its own copy of what survived and its own
// cable, so whatever the previous node still does while it winds down reaches nobody.
package machine

import (
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/raft"
)

const (
	dataFolder = "/data"
	// retainBytes is small, so that a node that was away soon needs a snapshot.
	retainBytes = 1 << 20
)

// A Machine is one node's hardware. Its methods are safe for concurrent use.
type Machine struct {
	Disk Disk

	config server.Config
	skew   atomic.Int64

	mu     sync.Mutex
	files  *vfs.MemFS
	random *rand.Rand
	cable  *cable // cable is nil while the machine is off.
	err    error
}

// New returns a machine that is off and has an empty disk. The config needs a Logger. The seed decides which
// unsynced blocks survive.
func New(config server.Config, seed uint64) *Machine {
	config.Data = dataFolder
	return &Machine{config: config, files: vfs.NewCrashableMem(), random: rand.New(rand.NewPCG(seed, 0))}
}

// Start switches the machine on. Like a process, the node then starts in the background, and may give up.
func (m *Machine) Start() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cable != nil {
		return errors.New("the machine is already on")
	}
	config := m.config
	cable := newCable()
	var peers net.Listener
	config.Listener, err = cable.listen(config.Listen)
	if err == nil && config.Peers != "" {
		peers, err = cable.listen(config.PeerListen)
	}
	if err != nil {
		cable.pull()
		return err
	}
	files := m.Disk.mount(cable.plugged, m.files)
	config.Tune = func(c *raft.Config) {
		c.FS = files
		c.PeerListener = peers
		c.Dial = cable.dial
		c.RetainBytes = retainBytes
		c.Clock = func() time.Time { return time.Now().Round(0).Add(time.Duration(m.skew.Load())) }
	}
	m.cable = cable
	m.err = nil
	go m.serve(config, cable)
	return nil
}

func (m *Machine) serve(config server.Config, cable *cable) {
	node, err := server.Start(config)
	if err == nil {
		defer node.Kill()
		select {
		case <-node.Done():
			err = node.Err()
		case <-cable.plugged.Done():
			return
		}
	}
	config.Logger.Error("the node exits", "error", err)
	m.halt(cable, 100, err) // When only the process ends, all that was not synced survives in the page cache.
}

// halt stops the machine. If only is not nil, halt does so only while that cable is the current one.
func (m *Machine) halt(only *cable, survivingPercent int, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cable == nil || only != nil && only != m.cable {
		return
	}
	// The cable goes first: nothing that is synced after the copy may be acknowledged.
	m.cable.pull()
	m.files = m.files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: survivingPercent, RNG: m.random})
	m.cable.unplug()
	m.cable = nil
	m.err = cause
}

// LosePower stops the machine. Each block that was not synced has the given chance to have reached the disk anyway.
func (m *Machine) LosePower(survivingPercent int) { m.halt(nil, survivingPercent, nil) }

// Kill is a power loss that spares nothing unsynced.
func (m *Machine) Kill() { m.LosePower(0) }

// Empty stops the machine and gives it a new disk.
func (m *Machine) Empty() error {
	m.Kill()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files = vfs.NewCrashableMem()
	return nil
}

// Running reports whether the machine is on and its node has not given up.
func (m *Machine) Running() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cable != nil
}

// Err says why the node gave up, if it did.
func (m *Machine) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.err
}

// SetClock puts the wall clock ahead of the true time, or behind it.
func (m *Machine) SetClock(ahead time.Duration) { m.skew.Store(int64(ahead)) }

// Files lists the files in the data folder, by path, with their sizes.
func (m *Machine) Files() map[string]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return sizes(m.files, dataFolder)
}
