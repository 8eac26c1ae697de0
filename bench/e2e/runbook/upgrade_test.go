package runbook

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

// startReleasedSite is startSite on the last release. The operator's own program is this build.
func startReleasedSite(t *testing.T, nodes int) (s *site, released string) {
	released = harness.ReleasedTest(t)
	s = newSite(t, nodes)
	for _, node := range s.Nodes {
		node.Binary = released
	}
	s.check(s.Start(s.ctx))
	s.push(1, 2)
	return s, released
}

// install restarts nodes in turn on another program.
func (s *site) install(program string, nodes ...*harness.Node) {
	s.Helper()
	for _, node := range nodes {
		s.stop(node)
		node.Binary = program
		s.start(node)
	}
}

// with returns the site as an operator with another program sees it.
func (s *site) with(program string) *site {
	other := *s
	other.program = program
	return &other
}

func (s *site) awaitStatus(saying string) {
	s.Helper()
	s.await(func() error {
		status, err := s.command("cluster", "status").CombinedOutput()
		if err == nil && !strings.Contains(string(status), saying) {
			err = errors.New("the status is\n" + string(status))
		}
		return err
	})
}

func (s *site) readFolder(folder string) map[string]string {
	s.Helper()
	files := map[string]string{}
	s.check(filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !entry.IsDir() {
			data, err = os.ReadFile(path)
		}
		files[path] = string(data)
		return err
	}))
	return files
}

func TestUpgrade(t *testing.T) {
	t.Parallel()
	s, released := startReleasedSite(t, 3)
	token := s.busq("token", "issue", "billing", "--role", "service")
	receipt := s.lock()
	backup := s.backUp()
	s.underLoad(func() {
		s.install(s.program, s.Nodes[:2]...)
		s.awaitVoters("n1", "n2", "n3")
		s.install(released, s.Nodes[:2]...)
		s.awaitVoters("n1", "n2", "n3")

		s.install(s.program, s.Nodes[:2]...)
		s.refused("n3", "cluster", "upgrade")
		s.awaitStatus("Format 2 is in force.")
		s.install(s.program, s.Nodes[2])
		s.awaitStatus("Format 3 is in force.")
		s.busq("cluster", "upgrade")
	})
	s.awaitVoters("n1", "n2", "n3")
	s.token = token
	s.busq("delete", receipt)
	s.holds(2)

	back := newSite(t, 1).with(released)
	back.Nodes[0].Binary = released
	back.busq("restore", "--data", back.Nodes[0].Data, backup)
	back.start(back.Nodes[0])
	back.holds(1, 2)
}

// pausedSchedule is a call that needs format 3.
var pausedSchedule = rest.Put("/v1/schedules/nightly",
	[]byte(`{"every": "24h", "paused": true, "message": {"subject": "reports", "payload": 1}}`))

func TestACallThatNeedsTheUpgradeChangesNothing(t *testing.T) {
	t.Parallel()
	s, _ := startReleasedSite(t, 3)
	api := rest.New(s.token)
	defer api.Close()
	s.install(s.program, s.Nodes[:2]...)
	// The call goes to this build, whichever release the leader runs.
	upgraded := s.URLs()[:2]
	if err := api.Retry(s.ctx, upgraded, pausedSchedule, nil); rest.Code(err) != wire.CodeUpgradeNeeded {
		t.Fatalf("the call gave %v", err)
	}
	if err := api.Retry(s.ctx, upgraded, rest.Get(pausedSchedule.Path), nil); rest.Code(err) != wire.CodeNotFound {
		t.Fatalf("a read of the refused schedule gave %v", err)
	}

	s.install(s.program, s.Nodes[2])
	s.awaitStatus("Format 3 is in force.")
	s.check(api.Retry(s.ctx, upgraded, pausedSchedule, nil))
}

func TestTheLastReleaseRefusesWhatIsUpgradedAndChangesNothing(t *testing.T) {
	t.Parallel()
	released := harness.ReleasedTest(t)
	s := startSite(t, 3)
	backup := s.backUp()
	restored := filepath.Join(t.TempDir(), "data")
	s.with(released).refused("newer busq", "restore", "--data", restored, backup)
	if _, err := os.Stat(restored); !errors.Is(err, fs.ErrNotExist) {
		t.Error("the refused restore made a folder")
	}

	node := s.Nodes[2]
	s.awaitVoters("n1", "n2", "n3")
	s.stop(node)
	before := s.readFolder(node.Data)
	logged := len(node.Log())
	node.Binary = released
	s.refusesToStart(node, "written by a newer busq; upgrade this node")
	s.with(released).refused("newer busq", "recover", "--data", node.Data)
	if said := strings.TrimSpace(node.Log()[logged:]); strings.Contains(said, "\n") {
		t.Errorf("it said more than one thing:\n%s", said)
	}
	if !maps.Equal(before, s.readFolder(node.Data)) {
		t.Fatal("the folder has changed")
	}

	s.check(node.Empty())
	s.check(node.Start())
	s.awaitLog(s.leader(), "peer connection refused", "runs an older busq")
	s.install(s.program, node)
	s.awaitVoters("n1", "n2", "n3")
	s.holds(1, 2)
}
