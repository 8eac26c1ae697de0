package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/machine"
	"github.com/busq/busq/bench/harness/runner"
)

// restartUnderLoad keeps a follower down while the others are under full load, which goes on until it has caught up.
func restartUnderLoad(ctx context.Context, t *trial) error {
	const subject = "backlog"
	count := t.scaled(backlogMessages)
	away := time.Duration(t.scaled(int64(30 * time.Second)))
	t.title = fmt.Sprintf("a follower down for %v under full load, with %s messages", away, runner.Commas(count))
	if err := t.fill(ctx, bulkClients, messageRange{end: count, bytes: payloadBytes, subject: into(subject)}); err != nil {
		return err
	}
	leader, err := t.cluster.Leader(ctx)
	if err != nil {
		return err
	}
	follower := t.cluster.Others(leader)[0]
	logged := len(follower.Log())

	var pushed atomic.Int64
	var missedBytes int64
	var took time.Duration
	follower.Kill()
	if _, err := t.fullLoad(subject, &pushed).during(ctx, func(ctx context.Context) error {
		if err := harness.Sleep(ctx, away); err != nil {
			return err
		}
		startedAt := time.Now()
		missedBytes = pushed.Load() * payloadBytes
		err := follower.Restart(ctx)
		took = time.Since(startedAt)
		return err
	}); err != nil {
		return err
	}
	source := "the log"
	copied := strings.Contains(follower.Log()[logged:], "installed a snapshot")
	if copied {
		source = "a copy"
	}
	storedBytes := count * payloadBytes
	t.report("it catches up from", fmt.Sprintf("%s, having missed %s of payloads beside %s stored",
		source, runner.Mebibytes(missedBytes), runner.Mebibytes(storedBytes)))
	t.reportTime("ready again", took)
	return errors.Join(t.expectHeld(ctx, subject, count), t.expectEqual(ctx))
}

// tightDisk has a follower with no room for two states fall behind the log. Only root could give a process a small
// disk, so that node runs on a simulated machine, whose disk is in this program's memory.
func tightDisk(ctx context.Context, t *trial) error {
	const (
		minFreeDisk = 256 << 20
		logBytes    = 128 << 20
	)
	// With fewer messages the log takes so much of the disk that the free 30% would hold a second state.
	count := max(t.scaled(bulkyMessages), bulkyMessages/4)
	t.title = fmt.Sprintf("a follower whose disk is 70%% full of %s messages of 1 KiB", runner.Commas(count))
	if err := t.cluster.Empty(); err != nil {
		return err
	}
	node := t.cluster.Nodes[2]
	t.cluster.Nodes = t.cluster.Nodes[:2]
	logFile, err := os.Create(node.Data + ".log")
	if err != nil {
		return err
	}
	defer logFile.Close()
	tight := machine.New(server.Config{
		ID: node.ID, Listen: node.Address, PeerListen: node.PeerAddress, Peers: node.Peers,
		AdminTokens: []string{t.cluster.AdminToken}, ClusterSecrets: []string{t.cluster.ClusterSecret},
		MinFreeDisk: uint64(t.scaled(minFreeDisk)), Logger: slog.New(slog.NewTextHandler(logFile, nil)),
	}, 1)
	defer tight.Kill()
	if err := errors.Join(tight.Start(), t.cluster.Start(ctx)); err != nil {
		return err
	}
	if err := errors.Join(t.setHistory(ctx, 0), t.fill(ctx, bulkClients, bulky(0, count)), t.expectEqual(ctx)); err != nil {
		return err
	}
	tight.Kill()
	capacity := bytesOn(tight) * 10 / 7
	tight.Disk.Resize(uint64(capacity))

	// The other nodes keep their logs for the follower until the logs are larger than their states.
	for passed := int64(0); passed < capacity+2*logBytes; passed += logBytes / 4 {
		passing := messageRange{end: logBytes / 4 / bulkyBytes, bytes: bulkyBytes, subject: into("passing")}
		if err := t.fill(ctx, bulkClients, passing); err != nil {
			return err
		}
		if _, err := t.client.Purge(ctx, "passing", wire.StateAll); err != nil {
			return err
		}
	}

	var pushed atomic.Int64
	var peak int64
	startedAt := time.Now()
	times, err := t.singlePushes(1, bulkySubject, &pushed).during(ctx, func(ctx context.Context) error {
		if err := tight.Start(); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, settleTime)
		defer cancel()
		return errors.Join(harness.Await(ctx, func() error {
			peak = max(peak, bytesOn(tight))
			return node.Ready(ctx)
		}), tight.Err())
	})
	if err != nil {
		return err
	}
	t.reportTime("ready again", time.Since(startedAt))
	t.report("the most disk that it used", runner.Mebibytes(peak)+" of "+runner.Mebibytes(capacity))
	if peak > capacity {
		return errors.New("the follower used more than its disk holds, which a real disk would have refused")
	}
	t.reportTime(fmt.Sprintf("the longest of %s pushes meanwhile, none refused", runner.Commas(pushed.Load())), longest(times))
	if logged, err := os.ReadFile(logFile.Name()); !strings.Contains(string(logged), "cannot hold two copies") {
		return errors.Join(fmt.Errorf("the follower never lacked room for a copy. Its log:\n%s", logged), err)
	}
	return errors.Join(t.expectHeld(ctx, bulkySubject, count+pushed.Load()), t.expectEqual(ctx))
}

func bytesOn(m *machine.Machine) (total int64) {
	for _, size := range m.Files() {
		total += size
	}
	return total
}
