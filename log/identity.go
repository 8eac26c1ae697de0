package log

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/busq/busq/log/pack"
)

const (
	identityName   = "identity"
	maxDamageBytes = 1 << 10
)

// Identity says which node and cluster a folder belongs to.
type Identity struct {
	// Name is empty until a node first uses the folder.
	Name string
	// Incarnation is new whenever the folder starts empty, so that a node that has lost its log and its votes is
	// never mistaken for its former self.
	Incarnation string
	// Cluster is empty until the node founds or joins one.
	Cluster string
	// Founding means that the node has begun to found a cluster, but has yet to write the entry that makes it the only member.
	Founding bool
	// Rebuilt means that damaged data was set aside, so a cluster exists elsewhere.
	Rebuilt bool

	// generation numbers the current state's folder. It is zero while the log and the state are being created.
	generation uint64
	// damage describes a fault that was found while the node ran. The next Open reports it.
	damage string
	// format is the newest format that the folder may hold. Zero stands for format 1.
	format int
}

// Fields implements pack.Record.
func (id *Identity) Fields(c *pack.Codec) {
	pack.String(c, &id.Name)
	pack.String(c, &id.Incarnation)
	pack.String(c, &id.Cluster)
	pack.Bool(c, &id.Founding)
	pack.Bool(c, &id.Rebuilt)
	pack.Uint(c, &id.generation)
	pack.String(c, &id.damage)
	c.Since(id.format, true) // The record is written at the folder's format, so that an older binary refuses it.
	if c.Version() > pack.Version {
		pack.Int(c, &id.format)
	}
}

// RaiseFormat makes binaries that do not know a format refuse the folder. It must precede any use of that format.
func (f *Folder) RaiseFormat(format int) error {
	if format <= max(f.Identity().format, pack.Version) {
		return nil
	}
	return f.Identify(func(id *Identity) { id.format = format })
}

// NewID returns a name for an incarnation or a cluster.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// Identity returns the folder's identity.
func (f *Folder) Identity() Identity { return *f.identity.current.Load() }

// Identify changes the folder's identity, durably.
func (f *Folder) Identify(change func(*Identity)) error { return f.identity.update(change) }

type identityFile struct {
	*disk
	writing sync.Mutex
	current atomic.Pointer[Identity]
}

func (f *identityFile) load(expected bool) error {
	f.current.Store(new(Identity))
	f.recordDamage = func(reason string) {
		reason = strings.TrimPrefix(reason, ErrDamaged.Error()+": ")
		if err := f.update(func(id *Identity) { id.damage = reason[:min(len(reason), maxDamageBytes)] }); err != nil {
			f.Logger.Error("the damage could not be recorded; empty the data folder before starting again", "error", err)
		}
	}
	data, err := f.readChecksummed(identityName)
	if errors.Is(err, fs.ErrNotExist) && !expected {
		return f.update(func(id *Identity) { id.Incarnation = NewID() })
	}
	var id Identity
	if err == nil {
		err = pack.Decode(data, &id)
	}
	if errors.Is(err, pack.ErrTooNew) {
		return fmt.Errorf("this folder is of format %d, and this busq knows formats up to %d: %w",
			pack.VersionOf(data), pack.MaxVersion, pack.ErrTooNew)
	}
	if err == nil {
		f.current.Store(&id)
	}
	return classify("the identity file", err)
}

func (f *identityFile) update(change func(*Identity)) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	id := *f.current.Load()
	change(&id)
	if err := f.replaceFile(identityName, &id); err != nil {
		return err
	}
	f.current.Store(&id)
	return nil
}

// renew gives the node a new id, which its cluster does not know.
func (f *identityFile) renew() error {
	return f.update(func(id *Identity) {
		*id = Identity{Name: id.Name, Incarnation: NewID(), Cluster: id.Cluster, Rebuilt: true, format: id.format}
	})
}
