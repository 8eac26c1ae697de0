package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/bench/load"
)

const (
	creators = 256
	pageSize = 1000
)

// listing creates queues and walks their pages, to show whether a page costs more the later it comes.
func listing(ctx context.Context, o options) error {
	s, err := startSite(ctx, o.nodes)
	if err != nil {
		return err
	}
	defer s.Close()
	start := time.Now()
	group, creating := errgroup.WithContext(ctx)
	group.SetLimit(creators)
	for i := 0; i < o.queues && creating.Err() == nil; i++ {
		group.Go(func() error {
			_, err := s.sqs.create(creating, fmt.Sprintf("listed-%07d", i))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Printf("%d queues, created in %.1f s and listed in pages of %d. Medians of %d walks.\n\n", o.queues,
		time.Since(start).Seconds(), pageSize, o.rounds)

	var first, middle, last []float64
	for range o.rounds {
		millis, err := s.walk(ctx, o.queues)
		if err != nil {
			return err
		}
		first = append(first, millis[0])
		middle = append(middle, millis[len(millis)/2])
		last = append(last, millis[len(millis)-1])
	}
	fmt.Println("| first page | middle page | last page |\n| --- | --- | --- |")
	fmt.Printf("| %.1f ms | %.1f ms | %.1f ms |\n", load.Median(first), load.Median(middle), load.Median(last))
	return nil
}

// walk returns the milliseconds that each page took.
func (s *site) walk(ctx context.Context, want int) ([]float64, error) {
	var millis []float64
	input := map[string]any{"MaxResults": pageSize}
	for listed := 0; listed < want; {
		var page struct {
			URLs      []string `json:"QueueUrls"`
			NextToken string
		}
		start := time.Now()
		if err := s.sqs.call(ctx, "ListQueues", input, &page); err != nil {
			return nil, err
		}
		millis = append(millis, time.Since(start).Seconds()*1000)
		listed += len(page.URLs)
		if page.NextToken == "" && listed != want {
			return nil, fmt.Errorf("%d of %d queues were listed", listed, want)
		}
		input["NextToken"] = page.NextToken
	}
	return millis, nil
}
