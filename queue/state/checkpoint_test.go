package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/busq/busq/log/limits"
)

func (r *rig) checkpoint(name CheckpointName) (checkpoint Checkpoint) {
	r.read(func(v *View) { checkpoint = v.Checkpoint(name) })
	return checkpoint
}

// TestCheckpointsAgreeWithAMap stores checkpoints with and without batches, under a quota and a limit on the queue. A call
// must change both the checkpoint and the queue, or neither.
func TestCheckpointsAgreeWithAMap(outer *testing.T) {
	const maxBytes, maxMessages = 3000, 6
	rapid.Check(outer, func(t *rapid.T) {
		c := &comparison{t: t, rig: newRig(t)}
		c.do(&LimitProject{MaxBytes: maxBytes})
		c.do(&SetPolicy{Policy: Policy{Pattern: "q", MaxMessages: new(int64(maxMessages))}})
		want := map[CheckpointName]Checkpoint{}
		for range 20 {
			name := CheckpointName{TokenID: pick(c, "one", "other"), Name: pick(c, "a", "a.b")}
			last := want[name]
			write := &SetCheckpoint{CheckpointName: name, Version: last.Version + pick[uint64](c, 0, 0, 0, 1)}
			write.Value = []byte(strings.Repeat("1", pick(c, 1, 400, 1500)))
			next := Checkpoint{Version: write.Version + 1, Value: write.Value, Bytes: int64(len(write.Value) + checkpointOverheadBytes)}
			messages := drafts("q", pick(c, 0, 1, 4), strings.Repeat("2", 100))
			before := c.counts("q")

			refusal := ""
			switch growth := next.Bytes - last.Bytes; {
			case write.Version != last.Version:
				refusal = "changed"
			case growth > 0 && c.projectBytes()+growth > maxBytes:
				refusal = "project_full"
			case before.Ready+int64(len(messages)) > maxMessages:
				refusal = "queue_full"
			case c.projectBytes()+growth+int64(100*len(messages)) > maxBytes:
				refusal = "project_full"
			}
			var command Command = write
			if len(messages) > 0 {
				command = &Push{Messages: messages, Checkpoint: write}
			}
			result := c.do(command)
			c.equal("refusal", code(result.Refusal), refusal)
			if refusal == "" {
				next.IDs = result.IDs
				want[name] = next
				before.Ready += int64(len(messages))
			}
			c.equal("ready", c.counts("q").Ready, before.Ready)

			switch pick(c, "delete", "purge", "restart", "wait", "") {
			case "delete":
				c.do(&SetCheckpoint{CheckpointName: name, Delete: true})
				want[name] = Checkpoint{}
			case "purge":
				c.do(&Purge{Subject: "q", States: AnyState})
			case "restart":
				c.restart()
			case "wait":
				c.rig.advance(1000 * time.Hour)
				c.tick()
			}
			bytes := c.counts("q").Bytes
			for name, checkpoint := range want {
				got := c.checkpoint(name)
				c.equal("checkpoint", []any{got.Version, string(got.Value), slices.Equal(got.IDs, checkpoint.IDs)},
					[]any{checkpoint.Version, string(checkpoint.Value), true})
				bytes += checkpoint.Bytes
			}
			c.equal("the project's bytes", c.projectBytes(), bytes)
		}
		c.checkReplay()
	})
}

func TestATokenHasALimitedNumberOfCheckpoints(t *testing.T) {
	r := newRig(t)
	set := func(tokenID string, number int, version uint64) string {
		name := CheckpointName{TokenID: tokenID, Name: fmt.Sprint(number)}
		return code(r.do(&SetCheckpoint{CheckpointName: name, Version: version, Value: []byte("1")}).Refusal)
	}
	for number := range limits.MaxCheckpoints {
		expect(t, "one within the limit", set("one", number, 0), "")
	}
	expect(t, "one more", set("one", limits.MaxCheckpoints, 0), "too_large")
	expect(t, "a new version", set("one", 0, 1), "")
	expect(t, "another token's", set("on", 0, 0), "")
}
