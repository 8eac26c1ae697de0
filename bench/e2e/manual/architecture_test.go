package manual

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/busq/busq/"

var (
	folderRow = regexp.MustCompile("(?m)^\\| `([a-z/]+)` \\|.*\\|(.*)\\|$")
	quoted    = regexp.MustCompile("`([^`]+)`")
)

// importTable has, for each folder in the architecture page's table, the other folders that it may import.
type importTable map[string][]string

func readImportTable(t *testing.T) importTable {
	_, text, _ := strings.Cut(read(t, root+"docs/internals/architecture.md"), "| folder | its job | imports |")
	text, _, _ = strings.Cut(text, "\n\n")
	table := importTable{}
	for _, row := range folderRow.FindAllStringSubmatch(text, -1) {
		table[row[1]] = nil
		for _, folder := range quoted.FindAllStringSubmatch(row[2], -1) {
			table[row[1]] = append(table[row[1]], folder[1])
		}
	}
	return table
}

// rowOf returns the longest folder in the table that holds a package.
func (table importTable) rowOf(t *testing.T, path string) (row string) {
	for folder := range table {
		if within(path, folder+"/") && len(folder) > len(row) {
			row = folder
		}
	}
	if row == "" {
		t.Fatalf("the table has no row for %s", path)
	}
	return row
}

// eachImport visits the imports between busq's own packages, from the given fields of `go list`.
func eachImport(t *testing.T, fields string, visit func(importer, imported string)) {
	for _, line := range list(t, "-f", "{{.ImportPath}} "+fields, module+"...") {
		names := strings.Fields(line)
		for _, name := range names[1:] {
			if imported, ours := strings.CutPrefix(name, "/"); ours {
				visit(names[0][1:], imported)
			}
		}
	}
}

func list(t *testing.T, arguments ...string) []string {
	output, err := exec.Command("go", append([]string{"list"}, arguments...)...).Output()
	must(t, err)
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(output), module, "/")), "\n")
}

func within(path, folder string) bool { return strings.HasPrefix(path+"/", folder) }

func TestImportsPointOneWay(t *testing.T) {
	table := readImportTable(t)
	eachImport(t, `{{join .Imports " "}}`, func(importer, imported string) {
		from, to := table.rowOf(t, importer), table.rowOf(t, imported)
		if from != to && !slices.Contains(table[from], to) {
			t.Errorf("%s imports %s", importer, imported)
		}
	})
}

func TestOnlyTheTestsOfBenchImportItsHarness(t *testing.T) {
	eachImport(t, `{{join .TestImports " "}} {{join .XTestImports " "}}`, func(importer, imported string) {
		if within(imported, "bench/") && imported != "bench/load" && !within(importer, "bench/") {
			t.Errorf("the tests of %s import %s", importer, imported)
		}
	})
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
