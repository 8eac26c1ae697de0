package load

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
)

func TestEachWorkloadRunsOnACluster(t *testing.T) {
	t.Parallel()
	cluster := harness.StartTest(t, harness.Config{Nodes: 3})
	for _, load := range []Load{
		{Workload: Push, Clients: 4, Receivers: 2, Batch: 1, Size: MinSize},
		{Workload: PushLockDelete, Clients: 2, Receivers: 2, Batch: 100, Size: 256},
		{Workload: PushLockDelete, Clients: 8, Receivers: 8, Batch: 1, Size: 16 << 10, Rate: 2000},
		{Workload: Request, Clients: 8, Receivers: 1, Batch: 1, Size: 256},
		{Workload: FanOut, Clients: 1, Receivers: 3, Batch: 10, Size: 256},
	} {
		target, err := NewTarget(client.Config{URLs: cluster.URLs(), Token: cluster.AdminToken})
		if err != nil {
			t.Fatal(err)
		}
		result, err := Run(t.Context(), Config{Load: load, Queue: target, Bus: target, WarmUp: time.Millisecond, Messages: 250})
		err = errors.Join(err, target.Close())
		if err != nil {
			t.Fatalf("%+v: %v", load, err)
		}
		hasReceivers := load.Workload == PushLockDelete || load.Workload == FanOut
		if result.Messages != 250 || result.PerSecond <= 0 || result.Call.P50 <= 0 || hasReceivers != (result.EndToEnd.P50 > 0) {
			t.Errorf("got %+v", result)
		}
	}
}

// A flawedQueue stores what its flaw makes of the tenth message.
type flawedQueue struct {
	flaw   func(payload []byte) ([][]byte, error)
	pushes atomic.Int64
	stored chan []byte
}

func (q *flawedQueue) Producer(context.Context) (Put, error) {
	return func(_ context.Context, payloads [][]byte) (err error) {
		kept := [][]byte{slices.Clone(payloads[0])}
		if q.pushes.Add(1) == 10 {
			kept, err = q.flaw(kept[0])
		}
		for _, payload := range kept {
			q.stored <- payload
		}
		return err
	}, nil
}

func (q *flawedQueue) Consumer(context.Context, int) (Get, error) {
	return func(ctx context.Context) ([][]byte, error) {
		select {
		case payload := <-q.stored:
			return [][]byte{payload}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}, nil
}

func flawed(workload Workload, flaw func([]byte) ([][]byte, error)) Config {
	return Config{
		Load:  Load{Workload: workload, Clients: 1, Receivers: 1, Batch: 1, Size: 64},
		Queue: &flawedQueue{flaw: flaw, stored: make(chan []byte, 200)}, Messages: 100, Patience: time.Second,
	}
}

func TestARunFailsUnlessEachMessageComesOutOnce(t *testing.T) {
	t.Parallel()
	for want, flaw := range map[string]func([]byte) ([][]byte, error){
		"1 of 100 acknowledged messages did not come out": func([]byte) ([][]byte, error) { return nil, nil },
		"message 9 came out twice":                        func(p []byte) ([][]byte, error) { return [][]byte{p, p}, nil },
		"was changed":                                     func(p []byte) ([][]byte, error) { p[40]++; return [][]byte{p}, nil },
		"refused":                                         func([]byte) ([][]byte, error) { return nil, errors.New("refused") },
	} {
		for _, workload := range []Workload{Push, PushLockDelete} {
			t.Run(string(workload)+" "+want, func(t *testing.T) {
				t.Parallel()
				if _, err := Run(t.Context(), flawed(workload, flaw)); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v", err)
				}
			})
		}
	}
}

func TestADisturbedRunAllowsAFailedCallEitherOutcome(t *testing.T) {
	t.Parallel()
	for copies := range 2 {
		config := flawed(Push, func(p []byte) ([][]byte, error) {
			return slices.Repeat([][]byte{p}, copies), errors.New("no answer")
		})
		config.Patience = defaultPatience // a busy machine can pause for longer than the other tests allow
		config.Disturb = func(ctx context.Context, acknowledged func() int64) error {
			return harness.Await(ctx, func() error {
				if acknowledged() < 99 {
					return errors.New("still pushing")
				}
				return nil
			})
		}
		if result, err := Run(t.Context(), config); err != nil || result.Messages != 99 {
			t.Errorf("with %d copies: %d messages, %v", copies, result.Messages, err)
		}
	}
}

func TestAStallIsChargedToTheCallsThatItHeldUp(t *testing.T) {
	t.Parallel()
	config := flawed(Push, func(p []byte) ([][]byte, error) {
		time.Sleep(300 * time.Millisecond)
		return [][]byte{p}, nil
	})
	config.Rate = 1000
	config.Patience = 0
	result, err := Run(t.Context(), config)
	if err != nil || result.Call.P50 < 200 || result.LongestGap < 300 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	var h Histogram
	for i := range 1000 {
		h.Add(time.Duration(i+1) * time.Millisecond)
	}
	got := h.Latency()
	for want, value := range map[float64]float64{500: got.P50, 990: got.P99, 999: got.P999, 1000: got.Max} {
		if value < want || value > want*1.01 {
			t.Errorf("got %v for %v", value, want)
		}
	}
}

func TestABadLoadIsRefusedWithItsFix(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"choose push":        func(c *Config) { c.Workload = "pull" },
		"cannot run fan-out": func(c *Config) { c.Workload = FanOut },
		"from 1 to 10000":    func(c *Config) { c.Clients = 0 },
		"batch must be":      func(c *Config) { c.Batch = 1001 },
		"size must be":       func(c *Config) { c.Size = MinSize - 1 },
		"lower batch or size": func(c *Config) {
			c.Batch = 1000
			c.Size = 16 << 10
		},
		"negative": func(c *Config) { c.Rate = -1 },
		"no end":   func(c *Config) { c.Messages = 0 },
	} {
		config := flawed(Push, nil)
		spoil(&config)
		if _, err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzPayloadNumber(f *testing.F) {
	f.Add(AppendPayload(nil, 7, 40))
	f.Fuzz(func(t *testing.T, payload []byte) {
		number, intact := PayloadNumber(payload, 40)
		if intact && string(payload[MinSize-1:]) != string(AppendPayload(nil, number, 40)[MinSize-1:]) {
			t.Errorf("%q passed as message %d", payload, number)
		}
	})
}
