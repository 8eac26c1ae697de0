package runbook

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// mentions lists what matches a pattern in the files under docs that match a glob.
func (s *site) mentions(pattern string, globs ...string) (found []string) {
	s.Helper()
	for _, glob := range globs {
		paths, err := filepath.Glob(filepath.Join("..", "..", "..", "docs", glob))
		s.check(err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			s.check(err)
			found = append(found, regexp.MustCompile(pattern).FindAllString(string(text), -1)...)
		}
	}
	if len(found) == 0 {
		s.Fatalf("nothing in %s matches %s", globs, pattern)
	}
	return found
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	s := startSite(t, 1)
	url := s.Nodes[0].URL + "/metrics"
	monitor := s.busq("token", "issue", "prometheus", "--role", "monitor")
	s.awaitAnswer(url, "", http.StatusUnauthorized, "")
	scrape := s.awaitAnswer(url, monitor, http.StatusOK, `busq_queue_messages{project="default",state="ready",subject="kept"} 2`)
	for _, name := range s.mentions(`\bbusq_[a-z_]+`, "operations.md", "deploy/alerts.yml", "deploy/grafana.json") {
		if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(scrape) {
			t.Errorf("the docs name the metric %s, which a node does not have", name)
		}
	}
	for _, selector := range s.mentions(`\bbusq_[a-z_]+\{[^}]*`, "deploy/alerts.yml", "deploy/grafana.json") {
		checkLabels(t, strings.ReplaceAll(selector, `\"`, `"`), scrape)
	}
	dashboard, err := os.ReadFile(filepath.Join("..", "..", "..", "docs", "deploy", "grafana.json"))
	if err != nil || !json.Valid(dashboard) {
		t.Errorf("the dashboard cannot be read as JSON (%v)", err)
	}
}

// checkLabels requires that a scrape has each label that a PromQL selector names, with each value that it names.
func checkLabels(t *testing.T, selector, scrape string) {
	t.Helper()
	name, matchers, _ := strings.Cut(selector, "{")
	for _, matcher := range regexp.MustCompile(`(\w+)=~?"([^"]*)"`).FindAllStringSubmatch(matchers, -1) {
		label, values := matcher[1], matcher[2]
		if label == "job" { // Prometheus adds this one.
			continue
		}
		if strings.HasPrefix(values, "$") { // This is a variable of the dashboard.
			values = `[^"]+`
		}
		for value := range strings.SplitSeq(values, "|") {
			if !regexp.MustCompile(`(?m)^` + name + `\{.*\b` + label + `="` + value + `"`).MatchString(scrape) {
				t.Errorf("the docs select %s by %s=%q, which a node does not have", name, label, value)
			}
		}
	}
}

func TestLogs(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	for _, node := range s.Nodes {
		node.Flags = []string{"--log-format", "json", "--log-level", "debug"}
	}
	s.check(s.Start(s.ctx))
	const payload = "for the receiver alone"
	s.busq("push", "kept", `"`+payload+`"`)
	for _, node := range s.Nodes {
		s.stop(node)
		s.contains("the log of "+node.ID, node.Log(), `"msg":"serving"`)
		for line := range strings.Lines(node.Log()) {
			var record struct{ Time, Level, Msg string }
			if json.Unmarshal([]byte(line), &record) != nil || record.Time == "" || record.Level == "" || record.Msg == "" {
				t.Errorf("%s logged what is not a record: %s", node.ID, line)
			}
			if strings.Contains(line, payload) || strings.Contains(line, s.token) {
				t.Errorf("%s logged a payload or a token: %s", node.ID, line)
			}
		}
	}
}

func TestProfiling(t *testing.T) {
	t.Parallel()
	s := startSite(t, 1)
	profiles := s.Nodes[0].URL + "/v1/profiles/"
	for _, name := range []string{"cpu?seconds=1", "heap"} {
		archive, err := gzip.NewReader(strings.NewReader(s.awaitAnswer(profiles+name, s.token, http.StatusOK, "")))
		s.check(err)
		profile, err := io.ReadAll(archive)
		s.check(err)
		s.contains("the profile "+name, string(profile), "count")
	}
	s.awaitAnswer(profiles+"goroutine?debug=2", s.token, http.StatusOK, "main.main()")
	s.awaitAnswer(profiles+"heap", s.busq("token", "issue", "dashboard", "--role", "monitor"), http.StatusForbidden, "")
}

// A variable that busq does not know is ignored, so a misspelled one would go unnoticed.
func TestDeploymentsSetOnlyVariablesThatExist(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	help := s.busq("serve", "--help") + s.busq("push", "--help") + s.busq("mqtt", "--help")
	for _, name := range s.mentions(`\bBUSQ_[A-Z_]+`, "operations.md", "deploy/*.*", "deploy/Dockerfile", "deploy/site/*") {
		if !regexp.MustCompile(`\b` + name + `\b`).MatchString(help) {
			t.Errorf("the docs name %s, which busq does not read", name)
		}
	}
}
