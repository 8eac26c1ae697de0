package bus

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func seqs(batch Batch) (seqs []uint64) {
	for _, m := range batch.Messages {
		seqs = append(seqs, m.Seq)
	}
	return seqs
}

func (r *reader) poll(poll Poll) Batch {
	r.t.Helper()
	synctest.Wait()
	batch, err := r.via.Poll(context.Background(), r.caller, r.id, poll)
	same(r.t, err, nil)
	return batch
}

func TestAPollRepeatsUntilItIsConfirmed(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		r := c[1].listen(t, plant, on("a"))
		c[0].sayAll("a", numbers(0, 5))
		for _, n := range c {
			same(t, seqs(r.through(n).poll(Poll{Max: 2, MaxBytes: 1 << 20})), []uint64{1, 2})
		}
		same(t, seqs(r.poll(Poll{After: 2, Max: 9, MaxBytes: 1})), []uint64{3})

		_, err := c[0].Poll(t.Context(), plant, r.id, Poll{After: 4, Max: 1})
		same(t, codeOf(err), "invalid_request")
		r.cursor = 3
		same(t, r.heard(), numbers(3, 5))
		same(t, r.next(), Batch{Cursor: 5})
		same(t, c[1].Stats().BufferedBytes, 0)
	})
}

func TestAPollWaitsForAMessageOrItsTime(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		r := c[1].listen(t, plant, on("a")).through(c[2])
		start := time.Now()
		time.AfterFunc(45*time.Second, func() { c[0].say("a", "1") })
		same(t, seqs(r.poll(Poll{Max: 1, Wait: time.Minute})), []uint64{1})
		same(t, time.Since(start), 45*time.Second)
		same(t, r.poll(Poll{After: 1, Max: 1, Wait: 5 * time.Second}), Batch{Cursor: 1})
		same(t, time.Since(start), 50*time.Second)
	})
}

func TestAStreamCanGoBackOverWhatItWrote(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		r := c[0].listen(t, plant, on("a"))
		c[0].sayAll("a", numbers(0, maxReplayMessages+10))
		written := r.poll(Poll{Max: 2000, MaxBytes: 1 << 20, Replay: true}).Cursor
		r.poll(Poll{After: written, Max: 1, Replay: true})
		again := r.poll(Poll{After: 4, Max: 1, Replay: true})
		same(t, []uint64{again.Dropped, again.Cursor, c[0].Stats().Dropped}, []uint64{6, 11, 0})
	})
}

func TestASubscriberThatStopsReadingLosesOnlyItsOwnOldest(t *testing.T) {
	for name, test := range map[string]struct {
		payload string
		batch   int
		kept    int
	}{
		"by count": {payload: "1", batch: 1000, kept: maxBufferedMessages},
		"by bytes": {payload: textOf(256 << 10), batch: 10, kept: 63},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, func(t *testing.T, c cluster) {
				stalled := c[1].listen(t, plant, on("a"))
				keen := c[1].listen(t, plant, on("a"))
				for range 12 {
					c[0].sayAll("a", slices.Repeat([]string{test.payload}, test.batch))
					batch := keen.next()
					same(t, []int{len(batch.Messages), int(batch.Dropped)}, []int{test.batch, 0})
				}
				lost := uint64(12*test.batch - test.kept)
				batch := stalled.next()
				same(t, []uint64{batch.Dropped, batch.Messages[0].Seq - 1, c[1].Stats().Dropped}, []uint64{lost, lost, lost})
				same(t, len(batch.Messages), test.kept)
			})
		})
	}
}

func TestAFullNodeShedsFromTheTokenThatHoldsMost(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		c[1].usage.limit = 1 << 20
		careful := plant
		careful.TokenID = "careful"
		modest := c[1].listen(t, careful, on("modest"))
		c[0].say("modest", textOf(200_000))
		var hoarders []*reader
		for _, subject := range numbers(0, 20) {
			hoarders = append(hoarders, c[1].listen(t, plant, on(subject)))
			c[0].sayAll(subject, slices.Repeat([]string{textOf(10_000)}, 15))
			synctest.Wait()
			if held := c[1].Stats().BufferedBytes; held > c[1].usage.limit {
				t.Fatalf("the node holds %d bytes", held)
			}
		}
		same(t, len(modest.heard()), 1)
		first := hoarders[0].next()
		same(t, first.Dropped > 0 && first.Cursor == 15 && int(first.Dropped)+len(first.Messages) == 15, true)
	})
}
