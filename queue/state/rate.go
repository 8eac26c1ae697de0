package state

import (
	"slices"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// A Rate is the most hand-outs in any stretch of time of some length. The zero Rate is no limit.
type Rate struct {
	Count int64
	Per   time.Duration
}

func rateField(c *pack.Codec, r *Rate) {
	pack.Int(c, &r.Count)
	pack.Int(c, &r.Per)
}

// windowBuckets is about the most buckets that a window has. The hand-outs in a bucket all count as if they were as
// late as its last. That slows a backlog by at most one part in windowBuckets.
const windowBuckets = 32

// A window is the recent hand-outs of a queue that has a rate. It is a record of its own, since it outlives the
// queue's messages.
type window struct {
	buckets []bucket
	// until is when a tick deletes the record.
	until int64
}

// A bucket counts the hand-outs from the time first to the time last.
type bucket struct{ first, last, count int64 }

func (w *window) Fields(c *pack.Codec) {
	pack.List(c, &w.buckets, func(c *pack.Codec, b *bucket) {
		pack.Int(c, &b.first)
		pack.Int(c, &b.last)
		pack.Int(c, &b.count)
	})
	pack.Int(c, &w.until)
}

// loadWindow returns the hand-outs that still count at a time.
func loadWindow(stored log.Reader, name queueName, rate Rate, now int64) (w window) {
	load(stored, newKey(name.project, tableWindow).text(name.subject), &w)
	w.buckets = slices.DeleteFunc(w.buckets, func(b bucket) bool { return after(b.last, rate.Per) < now })
	return w
}

// allowance returns how many more messages may be handed out now, and when that number next grows. The time is zero
// if the whole rate is allowed already.
func (w *window) allowance(rate Rate) (allowed int, freeAt int64) {
	left := rate.Count
	for _, b := range w.buckets {
		left -= b.count
	}
	if len(w.buckets) > 0 {
		freeAt = after(w.buckets[0].last, rate.Per) + 1
	}
	return int(max(left, 0)), freeAt
}

// chargeRate counts some hand-outs against a queue's rate.
func (s *step) chargeRate(q *queue, count int) {
	rate := s.rules(q).Rate
	if rate.Count == 0 || count == 0 {
		return
	}
	w := loadWindow(s.tx, q.queueName, rate, s.now)
	if n := len(w.buckets); n == 0 || s.now-w.buckets[n-1].first > rate.Per.Milliseconds()/windowBuckets {
		w.buckets = append(w.buckets, bucket{first: s.now})
	}
	last := &w.buckets[len(w.buckets)-1]
	last.last = s.now
	last.count += int64(count)
	if needed := after(s.now, rate.Per); w.until <= needed {
		until := after(needed, max(rate.Per, time.Minute))
		reindex(s.tx, w.until, until, func(at int64) key { return s.scratchKey(tableWindows).time(at).text(q.subject) })
		w.until = until
		s.project.windowsDue = earlier(s.project.windowsDue, until)
	}
	s.put(s.tx, s.scratchKey(tableWindow).text(q.subject), &w)
}

// trimWindows deletes the windows in which no hand-out counts any more.
func (s *step) trimWindows() {
	if !reached(s.project.windowsDue, s.now) {
		return
	}
	var old []dueEntry
	old, s.project.windowsDue = s.dueEntries(newKey(s.Project, tableWindows), s.project.windowsDue, s.now, new(dueEntry))
	for _, entry := range old {
		s.tx.Delete(append(s.scratchKey(tableWindows).time(entry.at), entry.rest...))
		s.tx.Delete(append(s.scratchKey(tableWindow), entry.rest...))
	}
}
