package room

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

const size = 48 << 20

func fill(r *MemoryBudget, holder func(int) Holder) (grants []Grant) {
	for i := 0; ; i++ {
		g := r.TryReserve(holder(i), 256<<10, 8<<20)
		if g.Bytes == 0 {
			return grants
		}
		grants = append(grants, g)
	}
}

func TestNoFlowOrProjectUsesTheBudgetUp(t *testing.T) {
	r := New(size, nil)
	grants := fill(r, func(int) Holder { return Holder{Project: "plant", Flow: "one"} })
	if grants[0].Bytes != 8<<20 || r.Used() > size/2 {
		t.Fatalf("one flow got %d at first and %d in all", grants[0].Bytes, r.Used())
	}
	grants = append(grants, fill(r, func(i int) Holder { return Holder{Project: "plant", Flow: fmt.Sprint(i)} })...)
	if r.Used() > size*2/3+256<<10 {
		t.Fatalf("one project got %d", r.Used())
	}
	if small := r.TryReserve(Holder{Project: "plant", Flow: "one"}, 100, 8<<20); small.Bytes < SmallBytes {
		t.Fatalf("a small answer got %d", small.Bytes)
	} else {
		small.Release()
	}
	if other := r.Available(Holder{Project: "office"}, 8<<20, 8<<20); other != 8<<20 {
		t.Fatalf("another project could have %d", other)
	}
	for i := range grants {
		grants[i].Release()
	}
	if r.used != 0 || len(r.byProject)+len(r.byFlow) != 0 {
		t.Fatalf("an unused budget holds %d, %v and %v", r.used, r.byProject, r.byFlow)
	}
}

func TestWaitersAreServedInOrderOrGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(size, nil)
		holder := Holder{Project: "plant"}
		full := r.Charge(Holder{Project: "office"}, size)
		outcomes := make(chan string, 3)
		for i, patience := range []time.Duration{time.Second, time.Minute, time.Minute} {
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				g, err := r.Reserve(ctx, holder, 8<<20, 8<<20)
				outcomes <- fmt.Sprint(i, g.Bytes>>20, errors.Is(err, context.DeadlineExceeded))
			}()
			synctest.Wait()
		}
		time.Sleep(2 * time.Second)
		full.Resize(size - 8<<20)
		if got := fmt.Sprint(<-outcomes, ", ", <-outcomes, ", ", <-outcomes); got != "0 0 true, 1 8 false, 2 0 true" {
			t.Fatal(got)
		}
	})
}
