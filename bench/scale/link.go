package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/harness/wan"
)

const (
	linkRoundTrip = 300 * time.Millisecond
	// dayOfMessages is what a site that pushes ten messages a second has after a day's outage.
	dayOfMessages = 864_000
	// idleCrossings is how many single messages are timed on an idle link.
	idleCrossings = 5
)

// A linkTrial has a site of one node beside the trial's cluster, which is the centre. Each is a trial of its own.
type linkTrial struct {
	site, centre *trial
	link         harness.Link
}

// withSite starts a site, and gives it to measure. The link's path to the centre has a round trip, unless that is zero.
func withSite(ctx context.Context, t *trial, roundTrip time.Duration, measure func(*linkTrial) error) error {
	folder, err := os.MkdirTemp("", "busq-link-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	site := &trial{settings: t.settings, size: t.size}
	site.cluster, err = harness.Start(ctx, harness.Config{Binary: t.cluster.Nodes[0].Binary, Parent: folder})
	if err != nil {
		return err
	}
	defer site.cluster.Kill()
	site.client, err = client.New(site.clientConfig())
	if err != nil {
		return err
	}
	defer site.client.Close()
	l := &linkTrial{site: site, centre: t, link: harness.Link{
		Binary: t.cluster.Nodes[0].Binary, Folder: folder,
		LocalURLs: site.cluster.URLs(), LocalToken: site.cluster.AdminToken,
		RemoteURLs: t.cluster.URLs(), RemoteToken: t.cluster.AdminToken,
	}}
	if roundTrip > 0 {
		path, err := wan.New(t.cluster.URLs(), wan.Conditions{RoundTrip: roundTrip})
		if err != nil {
			return err
		}
		defer path.Close()
		l.link.RemoteURLs = path.URLs
	}
	return measure(l)
}

// ends returns the source and the target of a direction, which is up or down.
func (l *linkTrial) ends(direction string) (source, target *trial) {
	if direction == "up" {
		return l.site, l.centre
	}
	return l.centre, l.site
}

func (l *linkTrial) start(direction, queue string) (*harness.Process, error) {
	link := l.link
	link.Flags = []string{"--" + direction, queue}
	return link.Start(queue)
}

// drain has a link carry a backlog, and checks that it arrives whole and in order. It returns the messages carried in a
// second, from the start of the link's process until the source is empty, and the process's peak memory.
func (l *linkTrial) drain(ctx context.Context, direction string, backlog messageRange) (rate float64, peak int64, err error) {
	source, target := l.ends(direction)
	queue := backlog.subject(0)
	if err := source.fill(ctx, 1, backlog); err != nil {
		return 0, 0, err
	}
	startedAt := time.Now()
	process, err := l.start(direction, queue)
	if err != nil {
		return 0, 0, err
	}
	defer process.Kill()
	if err := process.Await(ctx, func() error { return source.expectHeld(ctx, queue, 0) }); err != nil {
		return 0, 0, err
	}
	rate = float64(backlog.end) / time.Since(startedAt).Seconds()
	usage, err := process.Usage()
	if err != nil {
		return 0, 0, err
	}
	return rate, usage.PeakResidentBytes, target.expectInOrder(ctx, queue, backlog.end)
}

// expectInOrder checks that a queue holds the messages numbered from zero up to count, in that order.
func (t *trial) expectInOrder(ctx context.Context, queue string, count int64) error {
	var want int64
	for page := (client.Page{Max: client.MaxBatch}); ; {
		stored, err := t.client.Peek(ctx, queue, "", page)
		if err != nil {
			return err
		}
		for _, message := range stored.Messages {
			if number, err := numberOf(message, payloadBytes); err != nil || number != want {
				return fmt.Errorf("message %s of %s is not number %d", message.ID, queue, want)
			}
			want++
		}
		if stored.Next == nil {
			return t.expectHeld(ctx, queue, count)
		}
		page.After = *stored.Next
	}
}

// distantLink measures a link over a long path: its rate each way, and how long one message takes when it is idle.
func distantLink(ctx context.Context, t *trial) error {
	count := t.scaled(100_000)
	t.title = fmt.Sprintf("a link with a round trip of %v, and %s messages", linkRoundTrip, runner.Commas(count))
	return withSite(ctx, t, linkRoundTrip, func(l *linkTrial) error {
		for _, direction := range []string{"up", "down"} {
			plain := messageRange{end: count, bytes: payloadBytes, subject: into(direction + "-plain")}
			oneEntity := messageRange{end: count, bytes: payloadBytes, subject: into(direction + "-entity"), options: overEntities(1)}
			for i, backlog := range []messageRange{plain, oneEntity} {
				rate, _, err := l.drain(ctx, direction, backlog)
				if err != nil {
					return err
				}
				t.report(direction+[]string{"", ", all of one entity"}[i], runner.Number(rate)+" a second")
			}
			took, err := l.idleCrossing(ctx, direction)
			if err != nil {
				return err
			}
			t.report(direction+", one message on an idle link",
				fmt.Sprintf("%.2f round trips (%s)", float64(took)/float64(linkRoundTrip), runner.Seconds(took)))
		}
		return nil
	})
}

// idleCrossing returns the median time from a push at one end until a take at the other has the message.
func (l *linkTrial) idleCrossing(ctx context.Context, direction string) (time.Duration, error) {
	source, target := l.ends(direction)
	queue := direction + "-idle"
	process, err := l.start(direction, queue)
	if err != nil {
		return 0, err
	}
	defer process.Kill()
	var times []time.Duration
	// The first message also waits for the link to start, and is left out.
	for range 1 + idleCrossings {
		startedAt := time.Now()
		if _, err := source.client.Push(ctx, queue, 1, client.PushOptions{}); err != nil {
			return 0, err
		}
		taken, err := target.client.Take(ctx, queue, client.TakeOptions{Wait: client.LongPoll})
		if err != nil {
			return 0, err
		}
		if len(taken) == 0 {
			return 0, fmt.Errorf("no message crossed the link:\n%s", process.Log())
		}
		times = append(times, time.Since(startedAt))
		if err := harness.Sleep(ctx, linkRoundTrip); err != nil {
			return 0, err
		}
	}
	times = times[1:]
	slices.Sort(times)
	return times[len(times)/2], nil
}

// linkBacklog has a link on loopback carry a day's backlog to the centre. It compares that with a client that pushes, locks
// and deletes the same messages at the centre, one full batch at a time, as the link does.
func linkBacklog(ctx context.Context, t *trial) error {
	count := t.scaled(dayOfMessages)
	t.title = fmt.Sprintf("a link on loopback, and a backlog of %s", runner.Commas(count))
	local, err := t.batchRate(ctx, count)
	if err != nil {
		return err
	}
	return withSite(ctx, t, 0, func(l *linkTrial) error {
		rate, peak, err := l.drain(ctx, "up", messageRange{end: count, bytes: payloadBytes, subject: into("outbox")})
		if err != nil {
			return err
		}
		t.reportShare("carried, against local batches", rate, local)
		t.report("the link's peak resident memory", runner.Mebibytes(peak))
		return nil
	})
}

// batchRate returns how many messages one client pushes, locks and deletes in a second.
func (t *trial) batchRate(ctx context.Context, count int64) (float64, error) {
	startedAt := time.Now()
	for first := int64(0); first < count; first += client.MaxBatch {
		batch := messageRange{first: first, end: min(first+client.MaxBatch, count), bytes: payloadBytes, subject: into("local")}
		if _, err := batch.push(ctx, t.client); err != nil {
			return 0, err
		}
		locked, err := t.client.Lock(ctx, "local", client.LockOptions{Max: client.MaxBatch})
		if err != nil {
			return 0, err
		}
		if err := t.client.Delete(ctx, receipts(locked)...); err != nil {
			return 0, err
		}
	}
	return float64(count) / time.Since(startedAt).Seconds(), t.expectHeld(ctx, "local", 0)
}
