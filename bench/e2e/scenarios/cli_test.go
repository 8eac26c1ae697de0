package scenarios

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
)

// busq runs the command line as the stage's admin, and returns its exit status and all that it wrote.
func (s *stage) busq(url string, arguments ...string) (int, string) {
	program, err := harness.Binary()
	check(s.T, err)
	command := exec.CommandContext(s.Context(), program, arguments...)
	command.Env = []string{
		"BUSQ_URL=" + url, "BUSQ_TOKEN=" + s.cluster.AdminToken, "BUSQ_PROJECT=" + s.project, "BUSQ_RETRY_FOR=0",
	}
	output, _ := command.CombinedOutput()
	return command.ProcessState.ExitCode(), string(output)
}

func fileIsPushedPastTheLimitOnBodies(s *stage) {
	var lines strings.Builder
	for i := range 1200 {
		fmt.Fprintf(&lines, "[%d,%s]\n", i, text(2000))
	}
	path := filepath.Join(s.TempDir(), "jobs.jsonl")
	check(s.T, os.WriteFile(path, []byte(lines.String()), 0o600))
	push := func(url string, flags ...string) {
		status, output := s.busq(url, append([]string{"push", "q", "--file", path}, flags...)...)
		s.equal(output, status, 0)
	}
	drain := func(what string) {
		_, taken := s.busq(s.cluster.Nodes[0].URL, "take", "q", "--all")
		s.equal(what, taken == lines.String(), true)
	}
	push(s.front)
	drain("the file came through in order")
	for _, url := range []string{s.front, s.front, s.cluster.Nodes[0].URL} {
		push(url, "--key", "monday")
	}
	drain("under a key it came through once, by whichever way")
}

func cutBackupReplacesNothing(s *stage) {
	s.fill("q", 10, text(100_000))
	l := s.link()
	path := filepath.Join(s.TempDir(), "nightly.backup")
	status, output := s.busq(l.url, "backup", path)
	s.equal(output, status, 0)
	good, err := os.ReadFile(path)
	check(s.T, err)

	const backups = `/backup$`
	archive := func(content []byte) fault {
		return answerWith(http.StatusOK, "application/octet-stream", string(content))
	}
	damaged := bytes.Clone(good)
	damaged[len(damaged)/2]++
	const lastPartBytes = 10
	for name, m := range map[string]fault{
		"cut":                  cutAt(len(good)/2, false),
		"cut between parts":    archive(good[:len(good)-lastPartBytes]),
		"less its last byte":   archive(good[:len(good)-1]),
		"empty":                archive(nil),
		"damaged":              archive(damaged),
		"with more after it":   archive(append(bytes.Clone(good), 0)),
		"a page in its place":  answerWith(http.StatusOK, html, page),
		"nothing in its place": answerWith(http.StatusNoContent, html, ""),
	} {
		l.plan(backups, 1, m)
		status, output := s.busq(l.url, "backup", path, "--yes")
		kept, err := os.ReadFile(path)
		check(s.T, err)
		if status == 0 || !bytes.Equal(kept, good) || !strings.Contains(output, string(wire.CodeUnavailable)) {
			s.Errorf("%s: exit %d, and %d of %d bytes are left: %s", name, status, len(kept), len(good), output)
		}
	}
}
