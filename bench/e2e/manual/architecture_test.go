package manual

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/busq/busq/"

// mayImport is the table in architecture.md. The longest name that holds a package rules it, and an entry that ends
// in a slash allows a whole folder.
var mayImport = map[string][]string{
	"log":        {"log/"},
	"raft":       {"log/", "raft/"},
	"bus":        {"bus/", "log/pack", "log/problem", "api/wire"},
	"queue":      {"log/", "raft", "bus/", "queue/", "api/wire"},
	"api/wire":   {"log/problem"},
	"api/client": {"api/wire", "bus/subject"},
	"api":        {"log/", "raft/", "bus/", "queue/", "api/"},
	"bench":      {"api/", "raft/", "bench/"},
	"cmd":        {"api/", "bench/load", "bus/subject", "queue/timing", "raft", "cmd/"},
}

func list(t *testing.T, arguments ...string) []string {
	output, err := exec.Command("go", append([]string{"list"}, arguments...)...).Output()
	must(t, err)
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(output), module, "/")), "\n")
}

func within(path, folder string) bool { return strings.HasPrefix(path+"/", folder) }

func TestImportsPointOneWay(t *testing.T) {
	for _, line := range list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		names := strings.Fields(line)
		importer, rule := names[0][1:], ""
		for folder := range mayImport {
			if within(importer, folder+"/") && len(folder) > len(rule) {
				rule = folder
			}
		}
		for _, name := range names[1:] {
			imported, ours := strings.CutPrefix(name, "/")
			if ours && !slices.ContainsFunc(mayImport[rule], func(allowed string) bool {
				return imported == allowed || strings.HasSuffix(allowed, "/") && within(imported, allowed)
			}) {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
}

func TestPackagesStayFreeOfWhatTheyMustNotUse(t *testing.T) {
	for _, c := range []struct {
		name, field string
		banned      []string
	}{
		{"api/client", "Deps", []string{"github.com/gin-gonic/", "github.com/cockroachdb/", "github.com/hashicorp/", "github.com/prometheus/"}},
		{"cmd/busq", "Deps", []string{"/bench/faults/", "/bench/harness/"}},
		{"bus", "Deps", []string{"github.com/cockroachdb/", "github.com/hashicorp/"}},
		{"queue/state", "Imports", []string{"math/rand/", "crypto/rand/", "net/", "os/"}},
	} {
		for _, used := range list(t, "-f", `{{join .`+c.field+` "\n"}}`, module+c.name) {
			if slices.ContainsFunc(c.banned, func(folder string) bool { return within(used, folder) }) {
				t.Errorf("%s uses %s", c.name, used)
			}
		}
	}
}
