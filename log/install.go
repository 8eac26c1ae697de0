package log

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/cockroachdb/pebble/v2"
)

// A Staged state is on the disk beside the current one. There is one at a time.
type Staged struct {
	Position Position
	state    *State
	next     *generation // nil once installed or discarded
}

// Stage reads an archive into a new state.
func (f *Folder) Stage(archive io.Reader) (staged *Staged, err error) {
	s, number := f.State, f.Identity().generation+1
	if err := f.FS.RemoveAll(f.path(stateFolder(number))); err != nil {
		return nil, err
	}
	g, err := s.openGeneration(number, true)
	if err != nil {
		return nil, err
	}
	staged = &Staged{state: s, next: g}
	err = readArchive(archive, func(items chunk) error {
		batch := g.NewBatch()
		defer batch.Close()
		for i := 0; i < len(items); i += 2 {
			if err := batch.Set(items[i], items[i+1], nil); err != nil {
				return err
			}
		}
		return batch.Commit(pebble.NoSync)
	})
	if err == nil {
		staged.Position, err = readPosition(g)
	}
	if err == nil {
		err = errors.Join(s.flushPebble(g.DB), f.syncFolder(f.Dir))
	}
	if err != nil {
		staged.Discard()
		return nil, err
	}
	return staged, nil
}

// Reader reads the staged state, until it is installed or discarded.
func (s *Staged) Reader() Reader { return pebbleReader{s.state.disk, s.next} }

// Discard removes a staged state, unless it has been installed.
func (s *Staged) Discard() {
	if s.next != nil {
		s.next.superseded.Store(true)
		s.state.release(s.next)
		s.next = nil
	}
}

// Install makes a staged state the current one and empties the log. Nothing else
// may write to either meanwhile. One rename decides it; a crash after that leaves
// the old log, which Open recognizes and drops.
func (f *Folder) Install(staged *Staged) error {
	next, position := staged.next, staged.Position
	err := errors.Join(f.Log.Sync(), f.Log.highWater.lower(math.MaxUint64, position.Index), f.RaiseFormat(position.Format()))
	if err == nil {
		// Whether or not the rename fails, it may have happened, so both states must stay.
		staged.next = nil
		err = f.Identify(func(id *Identity) {
			id.generation = next.number
			if id.damage == stateDropped {
				id.damage = ""
			}
		})
		if err != nil {
			f.State.release(next)
		}
	}
	if err == nil {
		f.State.swap(next)
		f.State.position.Store(&position)
		err = errors.Join(f.Log.drop(0, position.Index), f.Log.highWater.raise(0, position.Index))
	}
	if err != nil {
		return f.fail(fmt.Errorf("installing a snapshot: %w", err))
	}
	return nil
}

// stateDropped is recorded as the folder's damage from DropState until Install.
const stateDropped = "the old state was dropped to make room for a copy from the leader, and the copy did not finish"

// DropState frees the disk of a state that a staged one is about to replace. Until Install, reads find nothing and
// nothing may be written. If the folder is closed before that, the next Open takes the folder for damaged, and rebuilds it.
func (f *Folder) DropState() error {
	if err := f.Identify(func(id *Identity) { id.damage = cmp.Or(id.damage, stateDropped) }); err != nil {
		return err
	}
	empty, err := f.State.openGeneration(0, true)
	if err != nil {
		return err
	}
	old := f.State.acquire()
	f.State.swap(empty)
	f.State.release(old)
	select {
	case <-old.closed:
		return nil
	case <-f.failed:
		return f.failure
	}
}

// DropDamaged removes what earlier rebuilds set aside, and reports whether there was any.
func (f *Folder) DropDamaged() (found bool, err error) {
	names, err := f.FS.List(f.Dir)
	for _, name := range names {
		if strings.HasPrefix(name, damagedPrefix) {
			found = true
			err = errors.Join(err, f.FS.RemoveAll(f.path(name)))
		}
	}
	return found, err
}

// Restore makes a folder from an archive, for a cluster that its node will found.
// It writes nothing until it has checked the whole archive.
func Restore(options Options, archive io.ReadSeeker) error {
	// After a fatal error, Pebble may never return.
	ended := make(chan error, 2)
	options.Fatal, options.failFast = func(err error) { ended <- err }, true
	go func() { ended <- restore(options, archive) }()
	return <-ended
}

func restore(options Options, archive io.ReadSeeker) error {
	if err := checkArchive(archive); err != nil {
		return err
	}
	if _, err := archive.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if Exists(options) {
		return fmt.Errorf("%s holds data already; restore into a new folder", options.Dir)
	}
	f, err := Open(options)
	if err != nil {
		return err
	}
	// Until the last step, a node started here must not take the folder for an empty one.
	err = f.Identify(func(id *Identity) { id.damage = "a restore did not finish; remove the folder and restore again" })
	var staged *Staged
	if err == nil {
		staged, err = f.Stage(bufio.NewReaderSize(archive, chunkBytes))
	}
	if err == nil {
		err = f.Install(staged)
	}
	if err == nil {
		err = f.StartNewCluster()
	}
	return errors.Join(err, f.Close())
}

// StartNewCluster gives the folder a new identity, in a new cluster of its own.
func (f *Folder) StartNewCluster() error {
	return f.Identify(func(id *Identity) {
		*id = Identity{Incarnation: NewID(), Cluster: NewID(), Founding: true, generation: id.generation, format: id.format}
	})
}

// Exists reports whether a folder holds a log or a state.
func Exists(options Options) bool {
	stores, _ := (&Folder{disk: newDisk(options)}).stores() // Open reports a folder that cannot be read
	return len(stores) > 0
}
