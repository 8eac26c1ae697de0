// Package state is the queue's state machine: commands in, stored records,
// results and effects out.
//
// Applying is a pure function of the stored state, the command and the time in
// its log entry. It reads no clock, draws no random number and ranges over no
// map, so every node that replays the log holds the same bytes, however the
// entries were batched and wherever it restarted. Caches only save reads.
//
// A command does bounded work. It first lets the queues that it touches catch up,
// as far as its budget goes: it applies the deadlines that have passed, and continues
// any purge. If that is not far enough for what the command has to do, it changes
// nothing else and answers Again.
//
// Messages are stored in blocks (block.go), and keys.go lists every table. Each
// command is a type with an apply method, which works through a step (step.go).
package state

import (
	"sync"
	"sync/atomic"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/queue/state/stats"
)

// These are the sizes of the caches, in estimated bytes for each of their two generations.
const (
	queueCacheBytes  = 4 << 20
	blockCacheBytes  = 3 << 20
	bodyCacheBytes   = 2 << 20
	entityCacheBytes = 8 << 20
	familyCacheBytes = 1 << 20
)

// A Machine applies commands. One goroutine calls Open, Apply and Flush; any
// may call Settings and Read.
type Machine struct {
	// Hears, if set, reports whether anyone subscribes to a subject. If nobody does, the machine need not read the
	// payloads of delayed messages in order to announce them.
	Hears func(project, subject string) bool
	// HearsValues, if set, reports whether anyone on this node subscribes to a queue's retained values.
	HearsValues func(project, subject string) bool
	// Follows, if set, reports whether any call on this node waits for one of a project's messages to change.
	Follows func(project string) bool
	// Stats, if set, is told what happens in each queue; see statistics.go.
	Stats *stats.Table

	projects map[string]*project
	queues   cache[queueName, *queue]
	blocks   cache[blockName, *block]
	bodies   cache[blockName, body]
	entities cache[entityName, *entity]
	families cache[blockName, *family]

	// These records have changed since the last Flush, which writes each of them once.
	changedProjects []*project
	changedQueues   []*queue
	changedBlocks   []*block
	changedEntities []*entity
	changedFamilies []*family

	// inlineCopyWork, unless it is zero, takes the place of maxInlineCopyWork. Tests set it, to make small pushes wide.
	inlineCopyWork int

	// current is the command that is being applied. It is large, so every command reuses it.
	current step
	// key and value are buffers that every write reuses.
	key, value []byte

	// upgrades is the format in force less one, so that its zero value means format 1.
	upgrades    atomic.Int64
	staleSearch staleSearch
	settings    atomic.Pointer[Settings]
	policies    sync.Map // project name to *policySet
	bindings    sync.Map // project name to *bindingRouter
	keyRuns     sync.Map // project name to *loadedRuns
	sharing     sharing
}

type queueName struct{ project, subject string }

type blockName struct {
	project string
	number  uint64
}

// Open drops everything cached and starts from the stored state. It reads one
// record per project, and its bindings, and nothing that grows with queues or messages.
func (m *Machine) Open(stored log.Reader) error {
	m.projects = map[string]*project{}
	m.queues = cache[queueName, *queue]{limit: queueCacheBytes}
	m.blocks = cache[blockName, *block]{limit: blockCacheBytes}
	m.bodies = cache[blockName, body]{limit: bodyCacheBytes}
	m.entities = cache[entityName, *entity]{limit: entityCacheBytes}
	m.families = cache[blockName, *family]{limit: familyCacheBytes}
	m.policies.Clear()
	m.bindings.Clear()
	m.keyRuns.Clear()

	settings := defaultSettings
	if value, ok := stored.Get(settingsKey); ok {
		if err := pack.Decode(value, &settings); err != nil {
			return err
		}
	}
	m.settings.Store(&settings)

	for p := range eachProject(stored) {
		m.projects[p.name] = p
		if p.hasBindings {
			m.loadBindings(stored, p.name)
		}
	}
	return nil
}

// Settings returns the cluster's settings as last applied.
func (m *Machine) Settings() Settings { return *m.settings.Load() }

// Apply runs one encoded command at cluster time now. The result's messages, ids and
// effects are filled in only if wanted is set, which spares followers from reading
// payloads. The stored state is the same either way. A result that is not wanted is
// valid only until the next Apply.
func (m *Machine) Apply(tx *log.Tx, now int64, command []byte, wanted bool) (*Result, error) {
	var decoded envelope
	if err := pack.Decode(command, &decoded); err != nil {
		return nil, err
	}
	s := &m.current
	*s = step{Machine: m, Stamp: decoded.stamp, tx: tx, now: now, wantResult: wanted, touched: s.touched[:0]}
	s.execute(decoded.command)
	if wanted {
		return new(s.result), nil
	}
	return &s.result, nil
}

// Flush writes the records that commands have changed. It must run before tx
// commits.
func (m *Machine) Flush(tx *log.Tx) {
	m.endSharing(tx)
	m.sharing.inEntry = false
	m.changedBlocks = drain(m.changedBlocks, func(b *block) { m.writeBlock(tx, b) })
	m.changedEntities = drain(m.changedEntities, func(e *entity) { m.writeEntity(tx, e) })
	m.changedFamilies = drain(m.changedFamilies, func(f *family) { m.writeFamily(tx, f) })
	m.flushQueues(tx)
	m.changedProjects = drain(m.changedProjects, func(p *project) {
		p.changed = false
		m.put(tx, projectKey(m.key[:0], p.name), p)
	})
	m.queues.age()
	m.blocks.age()
	m.bodies.age()
	m.entities.age()
	m.families.age()
}

func (m *Machine) flushQueues(tx *log.Tx) {
	m.changedQueues = drain(m.changedQueues, func(q *queue) { m.writeQueue(tx, q) })
}

// put stores a record, and keeps the buffers for the next write.
func (m *Machine) put(tx *log.Tx, key []byte, record pack.Record) {
	m.key = key
	m.value = pack.Append(m.value[:0], record)
	tx.Set(key, m.value)
}

// drain visits each item and returns the emptied list for reuse.
func drain[T any](items []T, visit func(T)) []T {
	for _, item := range items {
		visit(item)
	}
	clear(items)
	return items[:0]
}

// load fills record from the value at key, and reports whether there was one.
func load(stored log.Reader, key []byte, record pack.Record) bool {
	value, ok := stored.Get(key)
	if ok {
		mustDecode(value, record)
	}
	return ok
}

// mustDecode reads a record that this package wrote. The store detects damage, and a
// data folder of a newer format is refused when it is opened, so a failure here is a bug.
func mustDecode(value []byte, record pack.Record) {
	if err := pack.Decode(value, record); err != nil {
		panic(err)
	}
}
