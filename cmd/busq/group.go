package main

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

const (
	// killDelay is how long a command has to end after SIGTERM.
	killDelay = 5 * time.Second
	// groupPollInterval is how often a process group is looked at, since its end cannot be waited for.
	groupPollInterval = 20 * time.Millisecond

	// guardScript kills a group if its input ends before a second line, as it does when this program is killed.
	guardScript = `trap "" HUP INT TERM; read -r group && ! read -r _ && kill -s KILL -- "-$group"`
)

// runGroup runs a command that leads a process group. Unless it succeeds, nothing of the group is left afterwards,
// since its message is about to go to another worker. What a success leaves in the background is its own affair.
func runGroup(process *exec.Cmd) error {
	var killAt time.Time
	terminate := func() error {
		killAt = time.Now().Add(killDelay)
		return syscall.Kill(-process.Process.Pid, syscall.SIGTERM)
	}
	process.SysProcAttr, process.WaitDelay, process.Cancel = childAttributes(), killDelay, terminate
	watch, dismiss := startGuard()
	defer dismiss()
	// The command is running before the guard can be told of it, so its input waits until then.
	gate, guarded := io.Pipe()
	process.Stdin = io.MultiReader(gate, process.Stdin)
	if err := process.Start(); err != nil {
		return err
	}
	group := process.Process.Pid
	watch(group)
	guarded.Close()

	err := process.Wait()
	if killAt.IsZero() {
		if err == nil || errors.Is(err, exec.ErrWaitDelay) {
			return nil
		}
		_ = terminate() // it fails if the group is gone already
	}
	for syscall.Kill(-group, 0) == nil {
		if time.Now().After(killAt) {
			_ = syscall.Kill(-group, syscall.SIGKILL)
			break
		}
		time.Sleep(groupPollInterval)
	}
	return err
}

// startGuard starts a shell that outlives this program. Where there is no shell, commands run unguarded.
func startGuard() (watch func(group int), dismiss func()) {
	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	orders, err := guard.StdinPipe()
	if err != nil || guard.Start() != nil {
		return func(int) {}, func() {}
	}
	watching := false
	watch = func(group int) {
		watching = true
		fmt.Fprintln(orders, group)
	}
	return watch, func() {
		if watching {
			fmt.Fprintln(orders)
		}
		orders.Close()
		_ = guard.Wait() // its status says only whether it had to act
	}
}
