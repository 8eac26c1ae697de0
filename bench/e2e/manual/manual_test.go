// Package manual has the tests that keep the manual true.
package manual

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/mosquitto"
	"github.com/busq/busq/bench/harness/rest"
	"github.com/busq/busq/raft/porttest"
)

const (
	root           = "../../../"
	readme         = root + "README.md"
	defaultAddress = "127.0.0.1:7420"
	pageTimeout    = 3 * time.Minute
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInSlug  = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func pages() []string {
	found, _ := filepath.Glob(root + "docs/*.md")
	internals, _ := filepath.Glob(root + "docs/internals/*.md")
	return append(append(found, internals...), readme, root+"docs/deploy/README.md")
}

// makeRun starts a node as the README says to, but on a free port and with its data in the given folder.
func makeRun(ctx context.Context, t *testing.T, folder string) (address string) {
	addresses, err := porttest.FreeAddresses(1)
	must(t, err)
	// The program is built already, and other tests are running it.
	command := exec.Command("make", "-C", root, "--old-file=build", "run")
	command.Env = append(withoutBusq(), "BUSQ_LISTEN="+addresses[0], "BUSQ_DATA="+filepath.Join(folder, "busq-data"))
	node, err := harness.Launch(command, filepath.Join(folder, "node.log"))
	must(t, err)
	t.Cleanup(node.Kill)
	api := rest.New("")
	defer api.Close()
	must(t, node.Await(ctx, func() error { return api.Do(ctx, "http://"+addresses[0], rest.Get("/readyz"), nil) }))
	return addresses[0]
}

func withoutBusq() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "BUSQ_") })
}

// withFreePorts replaces the ports of the second node and of the broker that a page starts.
func withFreePorts(t *testing.T, script string) string {
	ports := []string{"7520", "18830"}
	addresses, err := porttest.FreeAddresses(len(ports))
	must(t, err)
	for i, port := range ports {
		_, free, _ := strings.Cut(addresses[i], ":")
		script = regexp.MustCompile(`\b`+port+`\b`).ReplaceAllString(script, free)
	}
	return script
}

// needMosquitto skips a test where the broker or its clients are missing, except in CI.
func needMosquitto(t *testing.T) {
	_, noBroker := mosquitto.Program()
	_, noClients := exec.LookPath("mosquitto_pub")
	if err := errors.Join(noBroker, noClients); err != nil && os.Getenv("CI") == "" {
		t.Skip("did not run:", err)
	}
}

// Each page's sh blocks run in order, in one shell, against a fresh node. Blocks marked console are only shown.
func TestTheCommandsOfEachPageRun(t *testing.T) {
	harness.SkipIfShort(t)
	program, err := harness.Binary()
	must(t, err)
	for _, page := range pages() {
		var script string
		for _, block := range shellBlock.FindAllStringSubmatch(read(t, page), -1) {
			script += block[1]
		}
		if script == "" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			if strings.Contains(script, "mosquitto") {
				needMosquitto(t)
			}
			ctx, cancel := context.WithTimeout(t.Context(), pageTimeout)
			defer cancel()
			folder := t.TempDir()
			address := makeRun(ctx, t, folder)
			shell := exec.CommandContext(ctx, "bash", "-euxo", "pipefail", "-c",
				withFreePorts(t, strings.ReplaceAll(script, defaultAddress, address)))
			// A page that fails would leave its background commands running.
			shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			defer func() {
				if shell.Process != nil {
					_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // It fails if nothing is left.
				}
			}()
			shell.Dir = folder
			shell.WaitDelay = time.Second
			shell.Env = append(withoutBusq(), "PATH="+filepath.Dir(program)+":"+os.Getenv("PATH")+":/usr/sbin")
			if page != readme { // The README itself tells the reader to set these variables.
				token := strings.TrimSpace(read(t, filepath.Join(folder, "busq-data", "admin-token")))
				// `make cluster` prints three URLs. One node stands for all, at a third of the cost.
				urls := strings.Join(slices.Repeat([]string{"http://" + address}, 3), ",")
				shell.Env = append(shell.Env, "BUSQ_URL="+urls, "BUSQ_TOKEN="+token)
			}
			output, err := shell.CombinedOutput()
			// Plain curl succeeds on an error's answer, so look for one as well.
			if err != nil || strings.Contains(string(output), `"code":`) {
				t.Fatalf("%v\n%s", err, output)
			}
		})
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, found := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := filepath.Join(filepath.Dir(page), found[1])
			anchor := found[2]
			if found[1] == "" {
				target = page
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading %s", page, target, anchor)
			}
		}
	}
}

func anchors(text string) (all []string) {
	for _, title := range heading.FindAllStringSubmatch(text, -1) {
		all = append(all, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return all
}
