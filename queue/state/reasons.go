package state

import (
	"cmp"
	"strings"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

const (
	// maxReasonsBytes bounds the answer of one DeadReasons.
	maxReasonsBytes = 1 << 20
	// reasonOverheadBytes covers all of a DeadReason but its subject and its reason, in memory or in an answer.
	reasonOverheadBytes = 192
	// maxBlockReasonsBytes is more than the messages of one block can add to that answer.
	maxBlockReasonsBytes = maxBlockMessages * 2 << 10
)

// A DeadReason counts the dead messages of one queue that have one reason.
type DeadReason struct {
	Subject, Reason string
	// Expired is how many of the Count are past their expiry.
	Count, Expired int64
	OldestID       string
	OldestPushedAt int64
}

// DeadReasons counts the dead messages in one part of a project. A queue and a reason may appear again in the next part.
type DeadReasons struct {
	// Reasons is sorted by subject, and then by OldestID.
	Reasons []DeadReason
	// AsOf is the position that the counts hold for.
	AsOf string
	// Next is the following part's after, or empty if no part follows.
	Next string
}

// DeadReasons counts the dead messages under a pattern, by queue and reason, as far as maxCountWork and maxReasonsBytes
// allow. A cursor is the last subject that was finished, or else a subject, a space, and a cursor within that queue.
func (v *View) DeadReasons(pattern string, f Filter, after string) (DeadReasons, *problem.Refusal) {
	filter, refusal := v.project().matcher(f)
	if refusal != nil {
		return DeadReasons{}, refusal
	}
	lastSubject, cursor, _ := strings.Cut(after, " ")
	from, refusal := v.blockAfter(cursor)
	if refusal != nil {
		return DeadReasons{}, refusal
	}
	c := reasonCounter{view: v, filter: filter, work: maxCountWork, room: v.reserve(maxBlockReasonsBytes, maxReasonsBytes)}
	c.part.AsOf = cmp.Or(f.AsOf, v.project().position())
	if c.room == 0 || v.project().totals.in(Dead) == 0 {
		return c.part, nil
	}
	if from != 0 && subject.Matches(pattern, lastSubject) && !c.countQueue(v.loadQueue(lastSubject), from) {
		return c.part, nil
	}
	for name, match := range v.search(newKey(v.name, tableQueue), pattern, lastSubject) {
		if c.work <= 0 {
			c.part.Next = lastSubject
			break
		}
		if match != nil {
			q := &queue{queueName: queueName{project: v.name, subject: name}}
			mustDecode(match.Value(), &q.header)
			if !c.countQueue(q, 0) {
				break
			}
		}
		c.work--
		lastSubject = name
	}
	return c.part, nil
}

// A reasonCounter builds one DeadReasons.
type reasonCounter struct {
	view   *View
	filter matcher
	// work is what is left of maxCountWork, and room the bytes that are reserved for the answer.
	work, room int
	part       DeadReasons
}

// countQueue counts a queue's dead messages from a block on. If it cannot finish, it sets Next and returns false.
func (c *reasonCounter) countQueue(q *queue, from uint64) (finished bool) {
	v := c.view
	rows := map[string]int{}
	next := v.readBlocks(q, nil, Dead, from, &c.work, func(b *block) {
		for i := range b.slots {
			if b.slots[i].phase == dead && c.filter.matches(b, i) && !v.isRemoved(q, b, i) {
				c.add(rows, b, i)
			}
		}
		if v.Bytes+maxBlockReasonsBytes > c.room {
			c.work = 0
		}
	})
	if next != 0 {
		c.part.Next = q.subject + " " + v.cursorBefore(next)
	}
	return next == 0
}

// add counts the message in slot i. rows has the index of each reason that its queue has shown so far.
func (c *reasonCounter) add(rows map[string]int, b *block, i int) {
	v := c.view
	reason := b.slots[i].reason
	index, seen := rows[reason]
	if !seen {
		index = len(c.part.Reasons)
		rows[reason] = index
		first := DeadReason{
			Subject: b.subject, Reason: reason, OldestID: v.project().formatID(b.id(i)), OldestPushedAt: b.pushedAt,
		}
		c.part.Reasons = append(c.part.Reasons, first)
		v.Bytes += len(b.subject) + len(reason) + reasonOverheadBytes
	}
	row := &c.part.Reasons[index]
	row.Count++
	if reached(b.expiry(i), v.now) {
		row.Expired++
	}
}
