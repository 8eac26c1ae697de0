package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

const (
	pollInterval = 10 * time.Millisecond
	logTailBytes = 8 << 10
)

// Process is a child that leads its own process group, so that a signal also reaches what it started.
type Process struct {
	pid     int
	logPath string
	exited  chan struct{}
	result  error // result is set before exited closes.
	paused  bool
	stopped bool // stopped means that the process was told to end, so that its end is expected.
}

// Launch starts a command, with its output appended to the file at logPath.
func Launch(command *exec.Cmd, logPath string) (*Process, error) {
	output, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	command.Stdout = output
	command.Stderr = output
	command.SysProcAttr = childAttributes()
	p := &Process{logPath: logPath, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends, so this goroutine keeps that thread until then.
		runtime.LockOSThread()
		err := command.Start()
		started <- err
		if err == nil {
			p.result = command.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.pid = command.Process.Pid
	return p, nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.pid }

// Running reports whether the process has started and not ended. A paused process is running.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Kill sends SIGKILL and waits for the end. It does nothing to a process that is not running.
func (p *Process) Kill() {
	if p == nil {
		return
	}
	p.stopped = true
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// Terminate sends SIGTERM and waits for the end. The error is nil if the exit status was 0.
func (p *Process) Terminate(ctx context.Context) error {
	p.signal(syscall.SIGTERM)
	return p.Wait(ctx)
}

// Wait waits for the process to end. The error is nil if the exit status was 0.
func (p *Process) Wait(ctx context.Context) error {
	p.stopped = true
	select {
	case <-p.exited:
		return p.result
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Pause freezes the process: its ports stay open and nothing answers on them.
func (p *Process) Pause() {
	p.paused = true
	p.signal(syscall.SIGSTOP)
}

// Resume undoes Pause.
func (p *Process) Resume() {
	p.paused = false
	p.signal(syscall.SIGCONT)
}

func (p *Process) signal(signal syscall.Signal) {
	if p.Running() {
		_ = syscall.Kill(-p.pid, signal) // It fails only if the process has just ended.
	}
}

// Log returns all that was written to the process's log file, by earlier runs too.
func (p *Process) Log() string {
	if p == nil {
		return ""
	}
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (p *Process) logTail() string {
	text := p.Log()
	return text[max(0, len(text)-logTailBytes):]
}

// Await is like the function Await, but gives up when the process ends and adds the end of its log to the error.
func (p *Process) Await(ctx context.Context, check func() error) error {
	var ended error
	err := Await(ctx, func() error {
		if !p.Running() {
			ended = errors.Join(errors.New("the process has ended"), p.result)
			return nil
		}
		return check()
	})
	err = errors.Join(err, ended)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, p.logTail())
	}
	return nil
}

// Await calls check until it returns nil. If ctx ends first, the error includes the last one from check.
func Await(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}

// Sleep waits for the duration. It returns the context's error if ctx has ended by then, or as soon as it ends.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err()
}
