package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"
)

// callsPerQueue is how many calls wait on each queue. They are opened that many at a time, to stay within the
// listener's backlog.
const callsPerQueue = 100

// waiting compares the memory of waiting locks and waiting receives, each on a fresh cluster.
func waiting(ctx context.Context, o options) error {
	fmt.Printf("Peak memory with %d calls waiting at the leader, %d on a queue, until a push wakes each.\n\n", o.waiting,
		callsPerQueue)
	fmt.Println("| calls | leader | all nodes |\n| --- | --- | --- |")
	if err := waitingRow(ctx, o, "native locks", func(s *site) queueAPI { return s.native }); err != nil {
		return err
	}
	return waitingRow(ctx, o, "SQS receives", func(s *site) queueAPI { return s.sqs })
}

func waitingRow(ctx context.Context, o options, name string, choose func(*site) queueAPI) error {
	s, err := startSite(ctx, o.nodes)
	if err != nil {
		return err
	}
	defer s.Close()
	calls, calling := errgroup.WithContext(ctx)
	calls.Go(func() error { return s.waitAndWake(calling, calls, choose(s), o.waiting) })
	if err := calls.Wait(); err != nil {
		return err
	}
	var leader, all int64
	for _, node := range s.Nodes {
		usage, err := node.Usage()
		if err != nil {
			return err
		}
		all += usage.PeakResidentBytes
		if node == s.leader {
			leader = usage.PeakResidentBytes
		}
	}
	fmt.Printf("| %s | %d MiB | %d MiB |\n", name, leader>>20, all>>20)
	return nil
}

func (s *site) waitAndWake(ctx context.Context, calls *errgroup.Group, a queueAPI, count int) error {
	waitingOn := map[string]int{}
	for opened := 0; opened < count; {
		queue, err := a.create(ctx, fmt.Sprint("waiting-", opened))
		if err != nil {
			return err
		}
		waitingOn[queue] = min(callsPerQueue, count-opened)
		for range waitingOn[queue] {
			calls.Go(func() error {
				for {
					if receipts, err := a.receive(ctx, queue, 1); len(receipts) > 0 || err != nil {
						return err
					}
				}
			})
		}
		opened += waitingOn[queue]
		if err := s.leader.Await(ctx, func() error { return s.hasWaiting(ctx, opened) }); err != nil {
			return err
		}
	}
	for queue, left := range waitingOn {
		for ; left > 0; left -= batchSize {
			if err := a.push(ctx, queue, min(left, batchSize)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *site) hasWaiting(ctx context.Context, calls int) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.leader.URL+"/metrics", nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+s.AdminToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	if line := fmt.Sprintf("\nbusq_waiting_locks %d\n", calls); !strings.Contains(string(metrics), line) {
		return errors.Join(err, fmt.Errorf("the metrics lack %q", line))
	}
	return nil
}
