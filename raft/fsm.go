package raft

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/raft/internal/digest"
	"github.com/busq/busq/raft/internal/health"
	"github.com/busq/busq/raft/internal/membership"
	"github.com/busq/busq/raft/internal/wake"
)

// An entry is what one record of the log holds: every command that was waiting
// when it was proposed. One with none is a barrier.
type entry struct {
	time     int64
	commands []command
}

type command struct {
	kind Kind
	data []byte
}

func (e *entry) Fields(c *pack.Codec) {
	pack.Int(c, &e.time)
	pack.Records(c, &e.commands)
}

func (m *command) Fields(c *pack.Codec) {
	pack.Uint(c, &m.kind)
	pack.Bytes(c, &m.data)
}

// An fsm applies committed entries. The library calls it from one goroutine, and
// cannot be told of an error: one ends the node and that goroutine.
type fsm struct {
	node     *Node
	machines [kindCount]Machine
	config   atomic.Pointer[membership.Config]
	applied  atomic.Uint64
	advanced wake.Signal
	applying health.StallMeter
	digests  digest.Snapshots
	// writing is held while the state changes. dropped means that it is gone, until a snapshot replaces it.
	writing sync.Mutex
	dropped atomic.Bool
	// proposed is the batch that this node's proposer waits for. The goroutine that swaps it for nil must answer it.
	proposed atomic.Pointer[batch]
}

func newFSM(n *Node) *fsm {
	f := &fsm{node: n}
	f.config.Store(new(membership.Config))
	return f
}

func (f *fsm) open() (err error) {
	f.node.View(func(state log.Reader) {
		var stored *membership.Config
		stored, err = membership.Read(state)
		f.config.Store(stored)
		for _, machine := range f.machines {
			if machine != nil {
				err = errors.Join(err, machine.Open(state))
			}
		}
	})
	f.publish()
	return err
}

func (f *fsm) publish() {
	position := f.node.folder.State.Position()
	f.node.clock.Applied(position.Time, position.Skew)
	f.applied.Store(position.Index)
	f.advanced.Broadcast()
}

func (f *fsm) must(index uint64, err error) {
	if err != nil {
		f.node.fail(fmt.Errorf("applying entry %d: %w", index, err))
		runtime.Goexit()
	}
}

func (f *fsm) Apply(l *hashicorp.Log) any { return f.ApplyBatch([]*hashicorp.Log{l})[0] }

func (f *fsm) ApplyBatch(logs []*hashicorp.Log) []any {
	f.writing.Lock()
	defer f.writing.Unlock()
	if f.dropped.Load() {
		return make([]any, len(logs)) // the snapshot holds them
	}
	f.applying.Begin()
	defer f.applying.End()
	for rest := logs; len(rest) > 0; {
		rest = f.commit(rest)
	}
	return make([]any, len(logs))
}

// commit applies entries in one write, and returns those that must wait for the
// next because the state is to be verified where it then stands.
func (f *fsm) commit(logs []*hashicorp.Log) (rest []*hashicorp.Log) {
	var (
		position = f.node.folder.State.Position()
		members  = f.config.Load()
		own      *batch
		verify   bool
	)
	f.node.folder.State.Update(func(tx *log.Tx) {
		rest = logs
		for ; len(rest) > 0 && !verify; rest = rest[1:] {
			l := rest[0]
			if l.Index <= position.Index {
				continue
			}
			position.Index, position.Term = l.Index, l.Term
			if l.Type == hashicorp.LogConfiguration {
				members = members.After(l)
				tx.Set(membership.Key, pack.Encode(members))
				continue
			}
			var mine *batch
			if b := f.proposed.Load(); b != nil && b.is(l.Data) && f.proposed.CompareAndSwap(b, nil) {
				mine, own = b, b
			}
			verify = f.applyEntry(tx, &position, l.Data, mine)
		}
		for _, machine := range f.machines {
			if machine != nil {
				machine.Flush(tx)
			}
		}
		tx.Advance(position)
	})
	if verify {
		f.digests.Add(position.Index, f.node.folder.State.Snapshot())
	}
	for _, machine := range f.machines {
		if machine != nil {
			machine.Committed()
		}
	}
	if f.config.Swap(members) != members {
		f.node.wakeSupervisor()
	}
	f.publish()
	if own != nil {
		own.answer(nil)
	}
	return rest
}

func (f *fsm) applyEntry(tx *log.Tx, position *log.Position, data []byte, own *batch) (verify bool) {
	var e entry
	if own != nil {
		e = own.entry
	} else {
		f.must(position.Index, pack.Decode(data, &e))
	}
	position.Time = max(position.Time, e.time)
	// A change of the cluster takes effect from the next entry.
	at := Entry{Index: position.Index, Time: position.Time, Format: position.Format(), Skew: position.Skew, Local: own != nil}
	if own != nil {
		own.at = at
	}
	for _, c := range e.commands {
		var result any
		var err error
		switch {
		case c.kind == kindVerify:
			verify = true
			result = at.Index
		case c.kind == kindCluster:
			err = f.applyChange(position, c.data)
		case c.kind < kindCount && f.machines[c.kind] != nil:
			result, err = f.machines[c.kind].Apply(tx, at, c.data)
		default:
			err = fmt.Errorf("a command of kind %d: %w", c.kind, pack.ErrTooNew)
		}
		f.must(at.Index, err)
		if own != nil {
			own.results = append(own.results, result)
		}
	}
	return verify
}
