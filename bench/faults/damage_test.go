package main

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

var damages = map[string]func(path string, data []byte) error{
	"a flipped bit": func(path string, data []byte) error {
		// A write-ahead log may be mostly padding, so aim at the middle of what is not.
		data[len(strings.TrimRight(string(data), "\x00"))/2] ^= 0x10
		return os.WriteFile(path, data, 0o600)
	},
	"truncation": func(path string, data []byte) error { return os.Truncate(path, int64(len(data)/2)) },
	"removal":    func(path string, _ []byte) error { return os.Remove(path) },
}

var numbers = regexp.MustCompile(`[0-9]+`)

// largestOfEachKind maps each kind of file in a data folder, such as log/N.sst, to its largest.
func (r *rig) largestOfEachKind(folder string) map[string]string {
	paths := map[string]string{}
	sizes := map[string]int64{}
	r.must(filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() || strings.Contains(path, "damaged-") {
			return err
		}
		if kind := numbers.ReplaceAllString(strings.TrimPrefix(path, folder), "N"); info.Size() > sizes[kind] ||
			paths[kind] == "" {
			paths[kind] = path
			sizes[kind] = info.Size()
		}
		return nil
	}))
	return paths
}

func TestARottenNodeRebuildsAndSpreadsNothing(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			r := startThree(t, processes)
			victim := r.nodes[0]
			victim.mayExit = true // The node may find the damage while it runs, and exit to rebuild.
			// Small entries, since Pebble's time to diagnose a bad checksum grows with the block.
			for range bulkMessages {
				r.push("bulk", 1, client.Draft{Meta: map[string]string{"noise": noise(2 << 10)}})
			}
			var ids []string
			// A clean stop leaves tables and blobs, and a kill leaves a write-ahead log with entries in it.
			fill := func() map[string]string {
				r.must(victim.process().Terminate(r.ctx))
				r.recover()
				ids = append(ids, r.push("q", 20, client.Draft{})...)
				r.must(r.verify(r.ctx))
				victim.Kill()
				return r.largestOfEachKind(victim.process().Data)
			}
			files := fill()
			for _, kind := range slices.Sorted(maps.Keys(files)) {
				if files == nil {
					files = fill()
				}
				data, err := os.ReadFile(files[kind])
				r.must(err)
				if len(data) == 0 && name != "removal" {
					continue
				}
				t.Log(kind)
				r.must(damage(files[kind], data))
				files = nil
				leader := r.leaderOf(r.others(victim))
				r.must(victim.Start())
				leader.Kill()
				r.recover()
				r.wantIDs("q", ids, victim)
			}
			r.wantCounts("bulk", wire.Counts{Ready: bulkMessages})
		})
	}
}
