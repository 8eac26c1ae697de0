package queue

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAProjectReadsOnlyAFewHistoriesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := newScanTurns()
		await := func() (func(), error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return turns.awaitHistory(ctx, "plant")
		}
		var release func()
		for range maxHistoryReads {
			var err error
			release, err = await()
			if err != nil {
				t.Fatal(err)
			}
		}
		if _, err := await(); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("one read too many gave %v", err)
		}
		release()
		if _, err := await(); err != nil {
			t.Fatalf("a read after another had ended gave %v", err)
		}
	})
}
