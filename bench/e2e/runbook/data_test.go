package runbook

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/busq/busq/bench/harness"
)

func (s *site) backUp() string {
	s.Helper()
	path := filepath.Join(s.TempDir(), "busq.backup")
	s.busq("backup", path)
	return path
}

func (s *site) lock() (receipt string) {
	s.Helper()
	var message struct{ Receipt string }
	s.check(json.Unmarshal([]byte(s.busq("lock", "kept", "--json")), &message))
	return message.Receipt
}

func TestBackUpAndRestore(t *testing.T) {
	t.Parallel()
	old := startSite(t, 3)
	token := old.busq("token", "issue", "billing", "--role", "service")
	receipt := old.lock()
	backup := old.backUp()
	later := old.push(3)
	old.Kill()

	s := newSite(t, 3)
	s.busq("restore", "--data", s.Nodes[1].Data, backup)
	s.check(s.Start(s.ctx))
	s.awaitVoters("n1", "n2", "n3")
	s.token = token
	s.refused("lock_lost", "extend", receipt, "--json")
	if id := s.push(4); slices.Equal(id, later) {
		t.Fatalf("the id %s was used again", id)
	}
	s.holds(1, 2, 4)
}

func TestABadRestoreWritesNothing(t *testing.T) {
	t.Parallel()
	s := startSite(t, 1)
	backup := s.backUp()
	whole, err := os.ReadFile(backup)
	s.check(err)
	for name, archive := range map[string][]byte{
		"empty":        nil,
		"cut short":    whole[:len(whole)-1],
		"first byte":   flipped(whole, 0),
		"middle byte":  flipped(whole, len(whole)/2),
		"last byte":    flipped(whole, len(whole)-1),
		"added to":     append(slices.Clone(whole), 'x'),
		"not a backup": []byte(`{"code": "unauthorized"}`),
	} {
		damaged := filepath.Join(t.TempDir(), "file")
		target := filepath.Join(t.TempDir(), "data")
		s.check(os.WriteFile(damaged, archive, 0o600))
		s.refused("not a whole busq backup", "restore", "--data", target, damaged)
		if _, err := os.Stat(target); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: the data folder was made", name)
		}
	}

	node := s.Nodes[0]
	s.push(3)
	s.stop(node)
	s.refused("holds data already", "restore", "--data", node.Data, backup)
	s.start(node)
	s.holds(1, 2, 3)
}

func flipped(data []byte, at int) []byte {
	data = slices.Clone(data)
	data[at] ^= 1
	return data
}

func TestRecoverFromALostMajority(t *testing.T) {
	t.Parallel()
	s := startSite(t, 3)
	receipt := s.lock()
	survivor := s.leader()
	for _, node := range s.Others(survivor) {
		s.check(node.Empty())
		s.check(node.Start())
	}
	// Emptied nodes make no majority, however many they are.
	s.awaitAnswer(survivor.URL+"/readyz", "", http.StatusServiceUnavailable, "")
	s.refused("another busq", "recover", "--data", survivor.Data)

	for _, node := range s.Others(survivor) {
		s.check(node.Empty())
	}
	s.stop(survivor)
	s.busq("recover", "--data", survivor.Data)
	s.check(s.Start(s.ctx))
	s.awaitVoters("n1", "n2", "n3")
	s.refused("lock_lost", "extend", receipt, "--json")
	s.push(3)
	s.holds(1, 2, 3)
}

// A minimum above the disk's size stands in for filling it. bench/faults fills one while the node runs.
func TestAFullDisk(t *testing.T) {
	t.Parallel()
	s := startSite(t, 1)
	s.push(3, 4)
	s.roll("BUSQ_MIN_FREE_DISK=1EiB")
	s.refused("disk_full", "push", "kept", "5", "--json")
	s.contains("the status", s.busq("cluster", "status"), "DISK FULL")
	s.awaitAnswer(s.Nodes[0].URL+"/metrics", s.token, http.StatusOK, "\nbusq_disk_full 1\n")

	s.contains("the list", s.busq("queue", "list"), "kept")
	s.busq("take", "kept")
	s.busq("delete", s.lock())
	s.holds(3, 4)
	s.busq("queue", "purge", "kept", "--state", "all", "--yes")
	s.busq("settings", "--history-retention", "1h")

	s.roll("BUSQ_MIN_FREE_DISK=1KiB")
	s.push(6)
	s.holds(6)
}

// damageTables overwrites the tables of a stopped node's state.
func (s *site) damageTables(node *harness.Node) {
	s.Helper()
	tables, err := filepath.Glob(filepath.Join(node.Data, "state-*", "*.sst"))
	s.check(err)
	if len(tables) == 0 {
		s.Fatalf("%s has no tables to damage", node.ID)
	}
	for _, table := range tables {
		s.check(os.WriteFile(table, []byte("rot"), 0o600))
	}
}

func TestDamageInACluster(t *testing.T) {
	t.Parallel()
	s := startSite(t, 3)
	node := s.leader()
	s.stop(node)
	s.damageTables(node)
	s.start(node)
	s.awaitLog(node, "the data folder is damaged")
	if aside, _ := filepath.Glob(filepath.Join(node.Data, "damaged-*", "state-*")); len(aside) != 1 {
		t.Fatalf("want the damaged state set aside, and found %v", aside)
	}
	s.awaitVoters("n1", "n2", "n3")
	s.holds(1, 2)
}

func TestDamageOnALoneNode(t *testing.T) {
	t.Parallel()
	s := startSite(t, 1)
	node := s.Nodes[0]
	backup := s.backUp()
	s.stop(node)
	s.damageTables(node)
	s.refusesToStart(node, "damaged", "restore")

	s.check(os.Rename(node.Data, node.Data+".damaged"))
	s.busq("restore", "--data", node.Data, backup)
	s.start(node)
	s.holds(1, 2)
}
