package machine

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

const defaultCapacity = 1 << 40

// A Disk is how a machine's storage misbehaves. Its faults last across restarts, until they are healed.
type Disk struct {
	// Wrap, if set before a start, goes between the node and its files.
	Wrap func(vfs.FS) vfs.FS

	capacity atomic.Uint64

	mu    sync.Mutex
	hooks []*Hook
}

// A Hook runs before each operation on a file, and an error from it is the operation's. Its context ends when the
// machine stops.
type Hook func(ctx context.Context, op errorfs.Op) error

// Syncs selects the operations that make data durable.
func Syncs(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
}

// Writes selects the operations that need space.
func Writes(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt || op.Kind == errorfs.OpCreate
}

// Intercept adds a hook, and returns what removes it.
func (d *Disk) Intercept(hook Hook) (heal func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hooks = append(slices.Clip(d.hooks), &hook)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.hooks = slices.DeleteFunc(slices.Clone(d.hooks), func(h *Hook) bool { return h == &hook })
	}
}

// Fail makes the selected operations fail with an error such as syscall.EIO.
func (d *Disk) Fail(selected func(errorfs.Op) bool, cause error) (heal func()) {
	return d.Intercept(func(_ context.Context, op errorfs.Op) error {
		if selected(op) {
			return &fs.PathError{Op: "access", Path: op.Path, Err: cause}
		}
		return nil
	})
}

// Hang makes syncs wait until the disk is healed.
func (d *Disk) Hang() (heal func()) {
	woken := make(chan struct{})
	remove := d.Intercept(func(ctx context.Context, op errorfs.Op) error {
		if Syncs(op) {
			select {
			case <-woken:
			case <-ctx.Done():
			}
		}
		return nil
	})
	return func() { remove(); close(woken) }
}

// Resize sets the capacity from which the disk reports its free space. Zero is ample.
func (d *Disk) Resize(bytes uint64) { d.capacity.Store(bytes) }

func (d *Disk) mount(powered context.Context, files *vfs.MemFS) vfs.FS {
	var mounted vfs.FS = measured{FS: files, disk: d}
	if d.Wrap != nil {
		mounted = d.Wrap(mounted)
	}
	return errorfs.Wrap(mounted, errorfs.InjectorFunc(func(op errorfs.Op) error {
		d.mu.Lock()
		hooks := d.hooks
		d.mu.Unlock()
		for _, hook := range hooks {
			if powered.Err() != nil {
				break // The machine has stopped, so its old node may wind down without faults.
			}
			if err := (*hook)(powered, op); err != nil {
				return err
			}
		}
		return nil
	}))
}

// A measured file system reports as free the part of the capacity that its files do not use.
type measured struct {
	vfs.FS
	disk *Disk
}

func (m measured) GetDiskUsage(string) (vfs.DiskUsage, error) {
	usage := vfs.DiskUsage{TotalBytes: cmp.Or(m.disk.capacity.Load(), defaultCapacity)}
	for _, size := range sizes(m.FS, dataFolder) {
		usage.UsedBytes += uint64(size)
	}
	usage.AvailBytes = usage.TotalBytes - min(usage.TotalBytes, usage.UsedBytes)
	return usage, nil
}

// sizes lists the files under a folder with their sizes. It ignores errors,
// which only mean that the node removed a file meanwhile.
func sizes(files vfs.FS, folder string) map[string]int64 {
	found := map[string]int64{}
	names, _ := files.List(folder)
	for _, name := range names {
		path := files.PathJoin(folder, name)
		if info, err := files.Stat(path); err == nil && info.IsDir() {
			maps.Copy(found, sizes(files, path))
		} else if err == nil {
			found[path] = info.Size()
		}
	}
	return found
}
