package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/raft/porttest"
)

// patience bounds a wait for something that is sure to happen, on a machine that may be busy.
const patience = time.Minute

var (
	// shared is the cluster of every test that needs no nodes of its own. Each test works in a project of its own.
	shared   *servertest.Cluster
	projects atomic.Int64
)

type suite struct{ *testing.M }

func (s suite) Run() int {
	flag.Parse()
	if testing.Short() {
		return s.M.Run()
	}
	var err error
	shared, err = servertest.New(3)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer shared.Close()
	return s.M.Run()
}

func TestMain(m *testing.M) { testscript.Main(suite{M: m}, map[string]func(){"busq": main}) }

// runsTheProgram marks a test that starts real processes. It runs in parallel with others, and not with -short.
func runsTheProgram(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts real processes")
	}
	t.Parallel()
}

// variables returns the environment that points a command at a new project of the shared cluster.
func variables() []string {
	return []string{
		"BUSQ_URL=" + strings.Join(shared.URLs(), ","),
		"BUSQ_TOKEN=" + shared.AdminToken,
		fmt.Sprint("BUSQ_PROJECT=p", projects.Add(1)),
		"GORACE=atexit_sleep_ms=0",
	}
}

func TestScripts(t *testing.T) {
	runsTheProgram(t)
	runScripts(t, "testdata/scripts", func(*testscript.Env) error { return nil })
}

func runScripts(t *testing.T, folder string, setUp func(*testscript.Env) error) {
	if testing.Short() {
		t.Skip("it starts real processes")
	}
	testscript.Run(t, testscript.Params{
		Dir: folder,
		Setup: func(env *testscript.Env) error {
			addresses, err := porttest.FreeAddresses(1)
			if err == nil {
				// ADDRESS is for a script that starts a node.
				env.Vars = append(append(env.Vars, variables()...), "ADDRESS="+addresses[0])
			}
			return errors.Join(err, setUp(env))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "capture": capture, "await": await},
	})
}

// status N COMMAND... runs a command and requires that exit status.
func status(ts *testscript.TestScript, _ bool, arguments []string) {
	got := 0
	err := ts.Exec(arguments[1], arguments[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != arguments[0] {
		ts.Fatalf("exit status %d, want %s", got, arguments[0])
	}
}

// capture NAME FILE REGEXP sets a variable to the first group of the first match.
func capture(ts *testscript.TestScript, _ bool, arguments []string) {
	match := regexp.MustCompile("(?m)" + arguments[2]).FindStringSubmatch(ts.ReadFile(arguments[1]))
	if match == nil {
		ts.Fatalf("no match for %s in %s", arguments[2], arguments[1])
	}
	ts.Setenv(arguments[0], match[1])
}

// await FILE REGEXP waits for a background command to write something.
func await(ts *testscript.TestScript, _ bool, arguments []string) {
	ts.Check(eventually(func() error {
		text, err := os.ReadFile(ts.MkAbs(arguments[0]))
		if err == nil && !regexp.MustCompile("(?m)"+arguments[1]).Match(text) {
			err = fmt.Errorf("no match for %s in:\n%s", arguments[1], text)
		}
		return err
	}))
}

// eventually repeats a check of another process until it passes, or patience runs out.
func eventually(check func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := check()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
