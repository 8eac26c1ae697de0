// Package digest lets nodes compare their states at one position in the log.
package digest

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/busq/busq/log"
)

const (
	// snapshotLifetime is how long a node keeps its state at a verified position, for whoever asked to come for its digest.
	snapshotLifetime = 15 * time.Second
	maxSnapshots     = 16
)

// Snapshots holds the state as it stood at each recent verify command. A digest
// reads all of it, so none is made until asked for, and a replay makes none.
type Snapshots struct {
	mutex   sync.Mutex
	byIndex map[uint64]*snapshot
}

type snapshot struct {
	reading sync.Mutex
	state   *log.Snapshot // nil once released
	digest  string
}

func (s *snapshot) release() {
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.state != nil {
		s.state.Close()
		s.state = nil
	}
}

func (s *Snapshots) Add(index uint64, state *log.Snapshot) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.byIndex == nil {
		s.byIndex = map[uint64]*snapshot{}
	}
	if len(s.byIndex) >= maxSnapshots {
		oldest := slices.Min(slices.Collect(maps.Keys(s.byIndex)))
		go s.byIndex[oldest].release()
		delete(s.byIndex, oldest)
	}
	snapshot := &snapshot{state: state}
	s.byIndex[index] = snapshot
	time.AfterFunc(snapshotLifetime, snapshot.release)
}

func (s *Snapshots) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, snapshot := range s.byIndex {
		snapshot.release()
	}
}

// At returns the digest at an index, or "" if that snapshot was never taken or has gone.
func (s *Snapshots) At(index uint64) string {
	s.mutex.Lock()
	snapshot := s.byIndex[index]
	s.mutex.Unlock()
	if snapshot == nil {
		return ""
	}
	defer snapshot.release()
	snapshot.reading.Lock()
	defer snapshot.reading.Unlock()
	if snapshot.state != nil {
		snapshot.digest = snapshot.state.Digest()
	}
	return snapshot.digest
}
