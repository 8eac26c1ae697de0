package state

import (
	"bytes"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/limits"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// A checkpoint is a value that a token stores together with a batch, and only if the checkpoint still has the version that
// the token read. A program that copies messages from elsewhere notes there how far it has got. The note and the messages are
// one change, and it never expires, so the program stores each message once however long it was away.

// A CheckpointName identifies a checkpoint within a project. Each token has names of its own.
type CheckpointName struct{ TokenID, Name string }

func (n CheckpointName) key(project string) key {
	return newKey(project, tableCheckpoint).name(n.TokenID).text(n.Name)
}

// A Checkpoint is a checkpoint as callers see it. Its Version is zero if it does not exist.
type Checkpoint struct {
	CheckpointName
	Version uint64
	Value   []byte
	// IDs are the ids of the batch that was stored with this version.
	IDs []string
	// By is the name of the token, and UpdatedAt is when it stored this version.
	By        string
	UpdatedAt int64
	// Bytes is what the checkpoint counts toward its project's quota.
	Bytes int64
}

type checkpointRecord struct {
	version   uint64
	value     []byte
	ids       idList
	by        string
	updatedAt int64
}

func (r *checkpointRecord) Fields(c *pack.Codec) {
	if c.Since(3, true) {
		pack.Uint(c, &r.version)
		pack.Bytes(c, &r.value)
		r.ids.Fields(c)
		pack.String(c, &r.by)
		pack.Int(c, &r.updatedAt)
	}
}

// checkpointOverheadBytes stands for a checkpoint's key and its other fields in the project's quota.
const checkpointOverheadBytes = 256

// bytes returns what the record counts toward its project's quota. That is zero if the checkpoint does not exist.
func (r *checkpointRecord) bytes() int64 {
	if r.version == 0 {
		return 0
	}
	return int64(len(r.value) + checkpointOverheadBytes)
}

// SetCheckpoint stores a checkpoint's next version, if it still has the version that the caller read. It is a command of its
// own, and also a part of a Push.
type SetCheckpoint struct {
	CheckpointName
	// Version is the version that the caller read, or zero if there was none. The new version is one higher.
	Version uint64
	Value   []byte
	// Delete removes the checkpoint instead, whatever its version.
	Delete bool
}

func (*SetCheckpoint) kind() commandKind { return kindSetCheckpoint }

// Fields lists the fields in the log.
func (w *SetCheckpoint) Fields(c *pack.Codec) {
	if c.Since(3, true) {
		pack.String(c, &w.TokenID)
		pack.String(c, &w.Name)
		pack.Uint(c, &w.Version)
		pack.Bytes(c, &w.Value)
		pack.Bool(c, &w.Delete)
	}
}

func (w *SetCheckpoint) apply(s *step) {
	if w.Delete {
		s.deleteRecord(tableCheckpoint, w.key(s.Project))
		return
	}
	w.storeWith(s, func() (idList, bool) { return nil, true })
}

// storeWith stores the checkpoint together with the messages that storeMessages stores, or else neither.
func (w *SetCheckpoint) storeWith(s *step, storeMessages func() (ids idList, stored bool)) {
	at := w.key(s.Project)
	var last checkpointRecord
	load(s.tx, at, &last)
	next := checkpointRecord{version: w.Version + 1, value: w.Value, by: s.By, updatedAt: s.now}
	growth := next.bytes() - last.bytes()
	switch {
	case last.version != w.Version:
		s.refuse(problem.CodeChanged, "checkpoint %q has version %d, not %d, so nothing was stored; read it again",
			w.Name, last.version, w.Version)
	case last.version == 0 && countCheckpoints(s.tx, s.Project, w.TokenID) >= limits.MaxCheckpoints:
		s.refuse(problem.CodeTooLarge, "a token may have %d checkpoints in a project; delete one", limits.MaxCheckpoints)
	default:
		s.result.Refusal = s.project.checkGrowth(growth)
	}
	if s.result.Refusal != nil {
		return
	}
	// The charge comes first, so that the messages must fit beside the checkpoint.
	s.chargeRecord(at, growth)
	ids, stored := storeMessages()
	if !stored {
		s.chargeRecord(at, -growth)
		return
	}
	next.ids = ids
	s.put(s.tx, at, &next)
}

// storeCheckpointed is store for a push that has a checkpoint.
func (p *Push) storeCheckpointed(s *step) (answer keyRecord, stored bool) {
	p.Checkpoint.storeWith(s, func() (idList, bool) {
		answer, stored = p.store(s, p.Messages)
		return answer.ids, stored
	})
	return answer, stored
}

func countCheckpoints(stored log.Reader, project, tokenID string) (count int) {
	prefix := newKey(project, tableCheckpoint).name(tokenID)
	it := stored.Range(prefix, prefix.end())
	defer it.Close()
	for ok := it.First(); ok; ok = it.Next() {
		count++
	}
	return count
}

// Checkpoint returns one checkpoint.
func (v *View) Checkpoint(name CheckpointName) Checkpoint {
	var r checkpointRecord
	load(v.stored, name.key(v.name), &r)
	checkpoint := r.describe(name)
	checkpoint.Value = bytes.Clone(r.value)
	checkpoint.IDs = v.project().formatIDs(r.ids)
	return checkpoint
}

func (r *checkpointRecord) describe(name CheckpointName) Checkpoint {
	return Checkpoint{CheckpointName: name, Version: r.version, By: r.by, UpdatedAt: r.updatedAt, Bytes: r.bytes()}
}

// Checkpoints returns up to limit of the project's checkpoints that sort after a name, without their values and ids.
func (v *View) Checkpoints(after CheckpointName, limit int) (checkpoints []Checkpoint) {
	prefix := newKey(v.name, tableCheckpoint)
	it := v.stored.Range(after.key(v.name).tag(0), prefix.end())
	defer it.Close()
	for ok := it.First(); ok && len(checkpoints) < limit; ok = it.Next() {
		var r checkpointRecord
		mustDecode(it.Value(), &r)
		tokenID, name, _ := bytes.Cut(it.Key()[len(prefix):], []byte{0})
		checkpoints = append(checkpoints, r.describe(CheckpointName{TokenID: string(tokenID), Name: string(name)}))
	}
	return checkpoints
}
