package process

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
)

// GuardCommand is the hidden command of this program that runs Guard.
const GuardCommand = "guard-jobs"

// A guard is a second copy of this program, which kills the running jobs if this one is killed. It is told of each job
// through a pipe, in lines of a marker and a session, and the end of that pipe tells it that this program has ended.
type guard struct {
	process *exec.Cmd
	orders  io.WriteCloser
}

// jobEnded stands in an order in place of the session, and says that the job no longer needs guarding.
const jobEnded = -1

func startGuard() (*guard, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	process := exec.Command(self, GuardCommand)
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	orders, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &guard{process: process, orders: orders}, process.Start()
}

// watch tells the guard of a job. It may be called concurrently, since a pipe takes a short line in one piece. If
// someone has killed the guard, jobs go on without it.
func (g *guard) watch(marker string, session int) { fmt.Fprintln(g.orders, marker, session) }

func (g *guard) forget(marker string) { g.watch(marker, jobEnded) }

func (g *guard) stop() {
	g.orders.Close()
	_ = g.process.Wait() // No job is running, so it does not matter how the guard ends.
}

// Guard is the body of the guard process. It reads orders until they end, and then kills the jobs that still run.
func Guard(orders io.Reader) {
	// A service manager signals all of a service's processes, and the guard must outlast the worker.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	sessions := map[string]int{}
	reader := bufio.NewReader(orders)
	for {
		var marker string
		var session int
		if _, err := fmt.Fscanln(reader, &marker, &session); err != nil {
			break
		}
		sessions[marker] = session
		if session == jobEnded {
			delete(sessions, marker)
		}
	}
	var killing sync.WaitGroup
	for marker, session := range sessions {
		processes := newTree(marker)
		processes.session = session
		killing.Go(processes.kill)
	}
	killing.Wait()
}
