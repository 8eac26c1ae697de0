package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/busq/busq/api/client"
)

// The row cancel starts runningJobs jobs on one worker, and cancels some of them in turn. Its figure is the longest time,
// in milliseconds, from just before a cancel until the handler noticed it.
const (
	runningJobs   = 1000
	cancelledJobs = 10
	// settleTime passes between the start of the last job and the first cancel, and cancelPause between cancels.
	settleTime  = time.Second
	cancelPause = 100 * time.Millisecond
)

// handlerEvents carries the ids of the jobs whose handlers have started, and of those that have been told to stop.
type handlerEvents struct{ started, told chan string }

// timeCancels runs the row cancel. work runs a worker until its context ends.
func (t trial) timeCancels(ctx context.Context, work func(context.Context, handlerEvents) error) (_ float64, err error) {
	if err := t.fill(ctx, runningJobs); err != nil {
		return 0, err
	}
	events := handlerEvents{started: make(chan string, runningJobs), told: make(chan string, runningJobs)}
	ctx, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		defer stop()
		ended <- work(ctx, events)
	}()
	defer func() {
		stop()
		err = errors.Join(err, <-ended)
	}()

	ids := make([]string, runningJobs)
	for i := range ids {
		select {
		case ids[i] = <-events.started:
		case <-ctx.Done():
			return 0, fmt.Errorf("only %d jobs started", i)
		}
	}
	time.Sleep(settleTime)
	var longest time.Duration
	for _, id := range ids[:cancelledJobs] {
		startedAt := time.Now()
		if _, err := t.client.Cancel(ctx, id); err != nil {
			return 0, err
		}
		select {
		case told := <-events.told:
			if told != id {
				return 0, fmt.Errorf("job %s was cancelled, but job %s was told to stop", id, told)
			}
		case <-ctx.Done():
			return 0, fmt.Errorf("job %s was never told to stop", id)
		}
		longest = max(longest, time.Since(startedAt))
		time.Sleep(cancelPause)
	}
	return longest.Seconds() * 1000, nil
}

func (t trial) workUntilCancelled(ctx context.Context, events handlerEvents) error {
	options := client.WorkOptions{Concurrency: runningJobs, Drain: time.Millisecond}
	return t.client.Work(ctx, t.subject, options, func(ctx context.Context, m client.Message) error {
		events.started <- m.ID
		<-ctx.Done()
		events.told <- m.ID
		return ctx.Err()
	})
}

// runCommandsUntilCancelled is workUntilCancelled for 'busq work'.
func (b *bench) runCommandsUntilCancelled(ctx context.Context, subject string, events handlerEvents) error {
	const script = `trap 'echo told $BUSQ_MESSAGE_ID; exit 1' TERM; echo started $BUSQ_MESSAGE_ID; sleep 120 & wait`
	command := exec.CommandContext(ctx, b.binary, "work", subject, "--concurrency", strconv.Itoa(runningJobs), "--drain", "1ms",
		"--", "sh", "-c", script)
	command.Env = append(os.Environ(), "BUSQ_URL="+b.url, "BUSQ_TOKEN="+b.token)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	output, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		switch event, id, _ := strings.Cut(lines.Text(), " "); event {
		case "started":
			events.started <- id
		case "told":
			events.told <- id
		}
	}
	if err := command.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
