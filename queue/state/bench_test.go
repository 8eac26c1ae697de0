package state

import (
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
				r.entries, r.effects = nil, nil
			}
			r.restart()
			b.ResetTimer()
			for range b.N {
				r.do(&HandOut{Subjects: []string{"jobs"}, Max: 100, Lease: time.Minute})
			}
		})
	}
}
