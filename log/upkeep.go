package log

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	upkeepInterval  = 200 * time.Millisecond
	reclaimInterval = 2 * time.Second
	// maxReplay bounds a start after a crash. Bytes alone do not: many small queues are slow to fill a memtable.
	maxReplay = 400 * time.Millisecond
	// A busy node reclaims seldom, since most of what it deletes never reached the
	// disk. A quiet one has nothing better to do.
	busyGarbageBytes  = 256 << 20
	quietGarbageBytes = 4 << 20
	// quietEntries in a reclaimInterval are ticks and stray calls, not load.
	quietEntries = 20
)

// upkeep flushes the state, truncates the log and gives back disk.
type upkeep struct {
	*Folder
	flushWanted chan struct{}
	usedBytes   atomic.Uint64
	stateBytes  atomic.Int64
	cancel      context.CancelFunc
	running     sync.WaitGroup
}

func startUpkeep(f *Folder) *upkeep {
	ctx, cancel := context.WithCancel(context.Background())
	u := &upkeep{Folder: f, flushWanted: make(chan struct{}, 1), cancel: cancel}
	u.running.Go(func() { u.truncate(ctx) })
	u.running.Go(func() { u.reclaim(ctx) })
	return u
}

func (u *upkeep) stop() {
	u.cancel()
	u.running.Wait()
}

// Flush asks for the state to be put on the disk soon. It does not wait.
func (f *Folder) Flush() {
	select {
	case f.upkeep.flushWanted <- struct{}{}:
	default:
	}
}

func (u *upkeep) truncate(ctx context.Context) {
	ticks := time.NewTicker(upkeepInterval)
	defer ticks.Stop()
	// A start sets the clock by the stored skew, before it replays the log.
	var flushedSkew int64
	for {
		flush := true
		select {
		case <-ticks.C:
			flush = u.Log.cutDue() || time.Duration(u.unflushedWork.Load()) >= maxReplay || u.State.Position().Skew != flushedSkew
		case <-u.flushWanted:
		case <-ctx.Done():
			return
		}
		var err error
		if applied := u.State.Position(); flush {
			flushedSkew = applied.Skew
			if err = u.State.flush(); err == nil && u.Log.cutDue() {
				err = u.Log.cut(applied.Index)
			}
		}
		if err == nil {
			err = u.Log.truncate(context.WithoutCancel(ctx), u.stateBytes.Load())
		}
		if err != nil {
			_ = u.fail(err)
			return
		}
	}
}

// measure notes the size of the folder, and about how large an archive of the state would be.
func (u *upkeep) measure() {
	g := u.State.acquire()
	defer u.State.release(g)
	state := g.Metrics()
	u.usedBytes.Store(state.DiskSpaceUsage() + u.Log.db.Metrics().DiskSpaceUsage())
	u.stateBytes.Store(state.Total().TablesSize + int64(state.BlobFiles.ReferencedValueSize))
}

func (u *upkeep) reclaim(ctx context.Context) {
	if err := u.State.recallGarbage(); err != nil {
		u.Logger.Warn("deleted data from before this start may stay on the disk for longer", "error", err)
	}
	for before := uint64(0); u.err() == nil; {
		u.measure()
		select {
		case <-time.After(reclaimInterval):
		case <-ctx.Done():
			return
		}
		least, now := int64(busyGarbageBytes), u.State.Position().Index
		if now-before <= quietEntries {
			least = quietGarbageBytes
		}
		if err := u.State.reclaim(ctx, least); err != nil && ctx.Err() == nil {
			u.Logger.Warn("disk could not be reclaimed", "error", err)
		}
		before = now
	}
}
