package process

import (
	"crypto/rand"
	"errors"
	"io"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

const (
	// killDelay is how long a job has to end after SIGTERM, before it gets SIGKILL.
	killDelay = 5 * time.Second
	// killPatience bounds the wait for processes that SIGKILL does not end, such as those of another user.
	killPatience = 2 * time.Second
	// treePollInterval is how often the process table is read while a job ends. Only a parent can wait for a process.
	treePollInterval = 50 * time.Millisecond
	// markerPrefix starts the name of the variable that marks the processes of one job.
	markerPrefix = "BUSQ_JOB_"
)

// A tree is all the processes of one job.
//
// A process group is not enough to find them, because timeout(1) and shells with job control make groups of their own.
// So the command leads a new session, and has a variable in its environment that no other job has. A process belongs
// to the tree if it is in that session, has that variable, or is a child of a process that belongs to the tree.
type tree struct {
	// marker is the job's own variable, as NAME=VALUE.
	marker string
	// session is the command's process id. It is zero until the command has started.
	session int
	// found holds the processes that earlier searches found. They stay in the tree when their parents end.
	found map[processID]bool
}

func newTree(marker string) *tree { return &tree{marker: marker, found: map[processID]bool{}} }

// runTree runs a job's command. Unless the command succeeds, none of the job's processes is left when it returns.
func runTree(command *exec.Cmd, guard *guard) error {
	// The name is what differs, so that a worker which is itself a job passes on its own marker too.
	processes := newTree(markerPrefix + rand.Text() + "=1")
	var killAt time.Time
	terminate := func() error {
		killAt = time.Now().Add(killDelay)
		processes.session = command.Process.Pid
		processes.signal(syscall.SIGTERM)
		return nil
	}
	command.Env = append(command.Env, processes.marker)
	// A session of its own also keeps the terminal's Ctrl-C from the command, so the worker decides when it stops.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.WaitDelay = killDelay
	command.Cancel = terminate

	// The guard can be told of the session only once the command runs, so the command's input waits until then.
	gate, opener := io.Pipe()
	command.Stdin = io.MultiReader(gate, command.Stdin)
	guard.watch(processes.marker, 0)
	defer guard.forget(processes.marker)
	if err := command.Start(); err != nil {
		return err
	}
	guard.watch(processes.marker, command.Process.Pid)
	opener.Close()

	err := command.Wait()
	if killAt.IsZero() {
		// ErrWaitDelay means that the command succeeded, and left something in the background that holds its output.
		if err == nil || errors.Is(err, exec.ErrWaitDelay) {
			return nil
		}
		_ = terminate()
	}
	for time.Now().Before(killAt) && len(processes.search()) > 0 {
		time.Sleep(treePollInterval)
	}
	processes.kill()
	return err
}

// kill sends SIGKILL until no process is left, since one may start another between a search and the signal.
func (t *tree) kill() {
	giveUpAt := time.Now().Add(killPatience)
	for t.signal(syscall.SIGKILL) > 0 && time.Now().Before(giveUpAt) {
		time.Sleep(treePollInterval)
	}
}

// signal sends a signal to each process of the tree, and returns how many there were.
func (t *tree) signal(signal syscall.Signal) int {
	pids := t.search()
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal) // It fails for a process that has just ended.
	}
	return len(pids)
}

// search returns the tree's running processes, in the form that kill(2) takes.
func (t *tree) search() []int {
	table, err := systemTable.current()
	if err != nil {
		// Without a process table, as where /proc is not mounted, only the command's process group can be reached.
		if t.session == 0 || syscall.Kill(-t.session, 0) != nil {
			return nil
		}
		return []int{-t.session}
	}
	members := slices.Clone(table.byMarker[t.marker])
	if t.session != 0 {
		members = append(members, table.bySession[t.session]...)
	}
	for earlier := range t.found {
		if table.running[earlier] {
			members = append(members, earlier)
		}
	}
	seen := map[processID]bool{}
	var pids []int
	for i := 0; i < len(members); i++ {
		if member := members[i]; !seen[member] {
			seen[member] = true
			t.found[member] = true
			pids = append(pids, member.pid)
			members = append(members, table.byParent[member.pid]...)
		}
	}
	return pids
}
