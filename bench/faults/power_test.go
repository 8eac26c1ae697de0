package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/machine"
	"github.com/busq/busq/bench/harness/rest"
)

func TestPowerLossEverywhereUndoesNothingAcknowledged(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			r := layOut(t, size, simulated)
			r.recover()
			var kept []string
			for _, survivingPercent := range []int{0, 50, 0} {
				kept = append(kept, r.push("q", 50, client.Draft{})...)
				r.must(r.client.Delete(r.ctx, receipts(r.lock("q", client.LockOptions{Max: 20}))...))
				kept = kept[20:]
				for _, n := range r.members() {
					n.machine().LosePower(survivingPercent)
				}
				r.recover()
				r.wantIDs("q", kept)
			}
		})
	}
}

const bulkMessages = 16

func noise(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return base64.StdEncoding.EncodeToString(data)
}

// bulk pushes, under a key, about a megabyte that does not compress.
func bulk() rest.Request {
	var batch wire.Batch
	for range bulkMessages {
		batch.Messages = append(batch.Messages, wire.Draft{Subject: "bulk", Payload: []byte(`"` + noise(48<<10) + `"`)})
	}
	request := rest.Post("/v1/queues", batch)
	request.Key = rand.Text()
	return request
}

// crashAtEachStep starts a node again and again, and cuts its power just before its first sync or rename, then just
// before a later one, and so on, until it gets as far as being ready. Counting begins with the first path that contains within.
func (r *rig) crashAtEachStep(n *node, within string) {
	r.t.Helper()
	m := n.machine()
	starts := 0
	for step := int64(1); ; step += 1 + step/10 {
		starts++
		n.Kill()
		if len(r.members()) > 1 && starts%4 == 0 {
			// A leader waits twice as long after each snapshot that fails, up to ten seconds. A new term starts afresh.
			leader := r.leader()
			leader.Kill()
			r.must(leader.Start())
		}
		var steps atomic.Int64
		heal := m.Disk.Intercept(func(_ context.Context, op errorfs.Op) error {
			begun := steps.Load() > 0 || strings.Contains(op.Path, within)
			if begun && (machine.Syncs(op) || op.Kind == errorfs.OpRename) && steps.Add(1) == step {
				m.LosePower(50 * int(step%2))
			}
			return nil
		})
		r.must(n.Start())
		r.awaitReadyOrDown(n)
		heal()
		r.must(m.Err())
		if steps.Load() == 0 {
			r.t.Fatalf("%s became ready and never wrote to %s", n.id, within)
		}
		if steps.Load() < step {
			return
		}
	}
}

func (r *rig) awaitReadyOrDown(n *node) {
	r.t.Helper()
	r.await(func() error {
		if !n.Running() {
			return nil
		}
		return r.probe(r.ctx, n, "/readyz", nil)
	})
}

func TestPowerLossAtEachStepOfStartingLosesNothing(t *testing.T) {
	r := layOut(t, 1, simulated)
	r.crashAtEachStep(r.nodes[0], "")
	ids := r.push("q", 100, client.Draft{})
	r.crashAtEachStep(r.nodes[0], "")
	r.wantIDs("q", ids)
}

func TestPowerLossAtEachStepOfFlushingLosesNothing(t *testing.T) {
	r := layOut(t, 1, simulated)
	r.recover()
	lone := r.nodes[0]
	acknowledged := 0
	for step := range int64(6) {
		var steps atomic.Int64
		heal := lone.machine().Disk.Intercept(func(_ context.Context, op errorfs.Op) error {
			if machine.Syncs(op) && strings.Contains(op.Path, "state-") && steps.Add(1) == step+1 {
				lone.machine().LosePower(50 * int(step%2))
			}
			return nil
		})
		var last rest.Request
		var err error
		for ; err == nil; acknowledged += bulkMessages {
			last = bulk()
			err = r.api.Do(r.ctx, lone.url, last, nil)
		}
		lone.Kill()
		heal()
		r.recover()
		r.retry(last, nil)
		r.wantCounts("bulk", wire.Counts{Ready: int64(acknowledged)})
	}
}

func TestPowerLossAtEachStepOfInstallingASnapshotEndsInEqualDigests(t *testing.T) {
	r := startThree(t, simulated)
	leader := r.leader()
	victim := r.others(leader)[0]
	victim.Kill()
	// Each flush of the state is followed by a cut of the log, and a few cuts leave the victim behind.
	var flushes atomic.Int64
	defer leader.machine().Disk.Intercept(func(_ context.Context, op errorfs.Op) error {
		if machine.Syncs(op) && strings.Contains(op.Path, "state-") && strings.HasSuffix(op.Path, ".sst") {
			flushes.Add(1)
		}
		return nil
	})()
	// The log is kept for a member for as long as it is smaller than the state. A repeated push adds only to the log.
	pushed := 0
	for ; flushes.Load() < 7 || pushed < 6*bulkMessages; pushed += bulkMessages {
		push := bulk()
		for range 3 {
			r.retry(push, nil, leader)
		}
		wait(r.ctx, 200*time.Millisecond) // The node cuts its log no more often, so this keeps the snapshot small.
	}
	r.crashAtEachStep(victim, "state-2")
	r.recover()
	leader.Kill()
	r.wantCounts("bulk", wire.Counts{Ready: int64(pushed)})
}
