package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/runner"
)

// transfer moves a backlog, exports it and imports it again, with the command line.
func transfer(ctx context.Context, t *trial) error {
	count := t.scaled(1_000_000)
	t.title = "a move, an export and an import of " + runner.Commas(count) + " messages"
	file, err := os.Create(t.cluster.Nodes[0].Data + ".jsonl")
	if err != nil {
		return err
	}
	defer file.Close()
	for _, step := range []func() error{
		func() error {
			return t.fill(ctx, bulkClients, messageRange{end: count, bytes: payloadBytes, subject: into("old")})
		},
		func() error { return t.reportCommand(ctx, nil, "move", "old", "--to", "new", "--state", "all") },
		func() error { return errors.Join(t.expectHeld(ctx, "old", 0), t.expectHeld(ctx, "new", count)) },
		func() error { return t.reportCommand(ctx, file, "export", "new") },
		func() error { _, err := t.client.Purge(ctx, "new", wire.StateAll); return err },
		func() error { return t.reportCommand(ctx, nil, "import", file.Name()) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return errors.Join(t.expectHeld(ctx, "new", count), t.reportMemory())
}

// reportCommand runs a subcommand of busq queue. It samples the peak memory while the command runs, since the figure
// that Linux gives for a child that has ended is at least its parent's.
func (t *trial) reportCommand(ctx context.Context, out io.Writer, arguments ...string) error {
	const interval = 10 * time.Millisecond
	var complaints strings.Builder
	command := exec.CommandContext(ctx, t.cluster.Nodes[0].Binary, append([]string{"queue"}, arguments...)...)
	command.Env = []string{"BUSQ_URL=" + strings.Join(t.cluster.URLs(), ","), "BUSQ_TOKEN=" + t.cluster.AdminToken}
	command.Stdout = out
	command.Stderr = &complaints
	startedAt := time.Now()
	if err := command.Start(); err != nil {
		return err
	}
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	for peak := int64(0); ; {
		if process, err := procfs.NewProc(command.Process.Pid); err == nil {
			status, _ := process.NewStatus() // The status is empty once the command has ended.
			peak = max(peak, int64(status.VmHWM))
		}
		select {
		case <-time.After(interval):
		case err := <-ended:
			if err != nil {
				return fmt.Errorf("busq queue %s: %w: %s", arguments[0], err, &complaints)
			}
			took := runner.Seconds(time.Since(startedAt))
			t.report("peak resident memory of busq queue "+arguments[0], runner.Mebibytes(peak)+", in "+took)
			return nil
		}
	}
}
