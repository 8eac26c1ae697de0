package main

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Each job starts a child that ignores SIGTERM and holds a named pipe open, so the pipe's end is the child's.
func TestAJobsChildrenDoNotOutliveItsLock(t *testing.T) {
	t.Parallel()
	const child = `cat >/dev/null; (trap "" TERM HUP; exec 3>"$0"; echo started >&3; touch "$0.open"; exec sleep 120) >/dev/null 2>&1 &`
	for name, c := range map[string]struct {
		rest   string
		signal syscall.Signal
	}{
		"the drain ends":       {"wait", syscall.SIGTERM},
		"the terminal closes":  {"wait", syscall.SIGHUP},
		"the worker is killed": {"wait", syscall.SIGKILL},
		"the job fails":        {`until [ -e "$0.open" ]; do sleep 0.01; done; exit 1`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, path := variables(), filepath.Join(t.TempDir(), "pipe")
			outputOf(t, busq(t, env, "push", "q", "1"))
			worker := busq(t, env, "work", "q", "--count", "1", "--drain", "1ms", "--", "sh", "-c", child+c.rest, path)
			if err := syscall.Mkfifo(path, 0o600); err != nil {
				t.Fatal(err)
			}
			if err := worker.Start(); err != nil {
				t.Fatal(err)
			}
			pipe, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer pipe.Close()
			_, _ = bufio.NewReader(pipe).ReadString('\n')
			_ = worker.Process.Signal(c.signal)
			if err := worker.Wait(); err != nil && c.signal != syscall.SIGKILL {
				t.Errorf("the worker: %v", err)
			}
			ended := make(chan struct{})
			go func() {
				_, _ = io.Copy(io.Discard, pipe)
				close(ended)
			}()
			select {
			case <-ended:
			case <-time.After(patience / 4):
				t.Fatal("the child is still running")
			}
			if left := outputOf(t, busq(t, env, "queue", "peek", "q", "--json")); c.signal != syscall.SIGKILL && !strings.Contains(left, `"state":"ready"`) {
				t.Errorf("the message was not given back: %s", left)
			}
		})
	}
}
