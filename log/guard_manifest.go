package log

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// manifestGuard orders the steps by which Pebble changes to a new manifest, as it does at every start.
//
// Pebble makes the manifest, makes a marker that names it, removes the old marker, and only then syncs the folder.
// A file system may keep any of those without the others, and a power loss would leave a database that cannot open.
type manifestGuard struct {
	vfs.FS
	disk *disk
}

func (g manifestGuard) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !strings.HasPrefix(g.PathBase(name), "marker.") {
		return g.FS.Create(name, category)
	}
	folder := g.PathDir(name)
	if err := g.disk.syncFolder(folder); err != nil {
		return nil, err
	}
	marker, err := g.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	if err := g.disk.syncFolder(folder); err != nil {
		return nil, errors.Join(err, marker.Close())
	}
	return marker, nil
}
