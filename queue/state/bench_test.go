package state

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/log"
)

// onDisk moves a rig to a real folder, whose reads cost what a node's do.
func (r *rig) onDisk(b *testing.B) *log.Folder {
	folder, err := log.Open(log.Options{Dir: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	r.store.Close()
	r.store = folder.State
	b.Cleanup(func() { _ = folder.Close(); r.store = log.OpenMemory() })
	r.restart()
	return folder
}

// BenchmarkLockBacklog locks 100 messages at a time from a backlog that was pushed in batches, or singly.
func BenchmarkLockBacklog(b *testing.B) {
	for name, spread := range map[string]time.Duration{"batches": 0, "singly": 1} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			r.onDisk(b)
			messages := drafts("jobs", 100, strings.Repeat("x", 256))
			for i := range messages {
				messages[i].Expiry = Never - time.Duration(i%2)*spread
			}
			for range b.N {
				r.do(&Push{Messages: messages})
				r.entries = nil
				r.effects = nil
			}
			r.restart()
			b.ResetTimer()
			for range b.N {
				r.do(&HandOut{Subjects: []string{"jobs"}, Max: 100, Lease: time.Minute})
			}
		})
	}
}

// BenchmarkCycle pushes, locks and deletes 100 messages at a time, behind a backlog.
func BenchmarkCycle(b *testing.B) {
	const batch, entities = 100, 10_000
	for name, rank := range map[string]func(*Draft, int){
		"plain":      func(*Draft, int) {},
		"priorities": func(d *Draft, n int) { d.Priority = uint8(n % Priorities) },
		"entities":   func(d *Draft, n int) { d.Entity = strconv.Itoa(n % entities) },
	} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			pushed := 0
			r.onDisk(b)
			push := func() {
				messages := drafts("jobs", batch, strings.Repeat("x", 256))
				for i := range messages {
					rank(&messages[i], pushed)
					pushed++
				}
				r.do(&Push{Messages: messages})
				r.entries = nil
				r.effects = nil
			}
			for pushed < 2*entities {
				push()
			}
			for b.Loop() {
				push()
				r.do(&Settle{
					Verb: Delete, Receipts: r.receipts(r.do(&HandOut{
						Subjects: []string{"jobs"}, Max: batch, Lease: time.Minute,
					}).Messages),
				})
			}
		})
	}
}
