package state

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
)

// A Supply is what one queue could hand out.
type Supply struct {
	// Ready counts the messages that could go if the queue's policy allowed.
	Ready PriorityCounts
	// Limit is how many it allows now, and LockLimit how many of those may be locked. FreeAt is when its rate next
	// allows more, or zero.
	Limit, LockLimit int
	FreeAt           int64
	// Average is about what one of them takes in an answer, and Largest the most, as far as is known.
	Average, Largest int
	// Behind means that the queue is due a sweep, and Stalled that it hands out nothing until its purge is over.
	Behind, Stalled bool
}

func supplyOf(stored log.Reader, q *queue, rules Rules, now int64) Supply {
	supply := Supply{Ready: q.levels(rules), Limit: q.limit(rules), LockLimit: math.MaxInt, Behind: q.behind(now), Stalled: q.removing()}
	if rules.MaxLocked > 0 {
		supply.LockLimit = int(max(rules.MaxLocked-q.messages[locked], 0))
	}
	if rules.Rate.Count > 0 {
		var allowed int
		allowed, supply.FreeAt = new(loadWindow(stored, q.queueName, rules.Rate, now)).allowance(rules.Rate)
		supply.Limit = min(supply.Limit, allowed)
	}
	if count := q.in(AnyState); count > 0 {
		average := encodedBytes(int(q.bytes/count)+1, false, q.subject, "")
		supply.Average, supply.Largest = average, max(cmp.Or(int(q.largest), 2*average), average)
	}
	return supply
}

// Supply describes a queue, used or not.
func (v *View) Supply(subject string) Supply {
	return supplyOf(v.stored, loadQueue(v.stored, queueName{v.name, subject}), v.rules(subject), v.now)
}

// Allows counts the messages that one take or lock could be handed.
func (s *Supply) Allows(lock bool) int {
	if lock {
		return min(s.Ready.Total(), s.Limit, s.LockLimit)
	}
	return min(s.Ready.Total(), s.Limit)
}

// Distribute shares some messages out among queues, and takes them from their supplies. For each priority that has any,
// the highest first, it yields how many each queue gives.
func Distribute(count int, lock bool, supplies []*Supply) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		left, top := min(count, maxListedIDs), 0
		for _, supply := range supplies {
			top = max(top, supply.Ready.Top())
		}
		available := make([]int, len(supplies))
		for priority := top; priority >= 0 && left > 0; priority-- {
			for i, supply := range supplies {
				available[i] = min(supply.Ready[priority], supply.Allows(lock))
			}
			shares, before := shareEvenly(left, available), left
			for i, supply := range supplies {
				supply.Ready[priority], supply.Limit, left = supply.Ready[priority]-shares[i], supply.Limit-shares[i], left-shares[i]
				if lock {
					supply.LockLimit -= shares[i]
				}
			}
			if left < before && !yield(priority, shares) {
				return
			}
		}
	}
}

// shareEvenly deals some messages out to queues in turn, as far as each has them available.
func shareEvenly(left int, available []int) []int {
	shares := make([]int, len(available))
	for giving := len(available); left > 0 && giving > 0; {
		turn := max(1, left/giving)
		giving = 0
		for i := range available {
			spare := available[i] - shares[i]
			given := min(turn, spare, left)
			shares[i] += given
			left -= given
			if given < spare {
				giving++
			}
		}
	}
	return shares
}

// Search returns up to limit queues under a pattern, after a subject, that hold ready messages; or if a priority is
// given, whose most urgent have that one. It passes over a bounded number that do not match, and returns where to go
// on from, which is empty at the end.
func (v *View) Search(pattern, after string, priority, limit, passes int) (subjects []string, next string) {
	index := newKey(v.name, tableReady)
	if priority > 0 {
		index = newKey(v.name, tableTopPriority).tag(byte(priority))
	}
	for name, match := range v.search(index, pattern, after) {
		if match != nil {
			subjects = append(subjects, name)
		} else {
			passes--
		}
		if len(subjects) == limit || passes == 0 {
			return subjects, name
		}
	}
	return subjects, ""
}

// Priorities has a bit for each priority that the project's messages may have.
func (v *View) Priorities() uint16 { return v.project().priorities | 1 }

// RepeatBytes is the most that the repeat of a lock under a hashed key could take, or zero if the key is unused.
func (v *View) RepeatBytes(hashed []byte) (bytes int) {
	first, used := v.machine.lookUpKey(v.stored, v.name, hashed, v.now)
	if !used {
		return 0
	}
	var b *block
	for _, id := range first.ids {
		number, i := splitID(id)
		if b == nil || b.number != number {
			b = loadBlock(v.stored, blockName{v.name, number})
		}
		if b.has(i) {
			bytes += answerBytes(b, i)
		}
	}
	return max(bytes, 1)
}

// maxOverdueProbes bounds the queues that Overdue passes over.
const maxOverdueProbes = 256

// Overdue returns a queue under a pattern that has a deadline to apply from no later than a time, if it finds one.
func (v *View) Overdue(pattern string, through int64) string {
	if subject.IsLiteral(pattern) {
		if reached(loadQueue(v.stored, queueName{v.name, pattern}).due, through) {
			return pattern
		}
		return ""
	}
	if !reached(v.project().timersDue, through) {
		return ""
	}
	prefix := newKey(v.name, tableTimer)
	it := v.stored.Range(slices.Clip(prefix).time(v.project().timersDue), slices.Clip(prefix).time(through+1))
	defer it.Close()
	for ok, probes := it.First(), 0; ok && probes < maxOverdueProbes; ok, probes = it.Next(), probes+1 {
		if name := string(it.Key()[len(prefix)+8:]); subject.Matches(pattern, name) {
			return name
		}
	}
	return ""
}

// FarBehind reports whether catching up to a time could take a good part of the budget of a command in format 1.
func (v *View) FarBehind(through int64) bool {
	if !reached(v.project().timersDue, through) {
		return false
	}
	left := stepBudget / 8
	due := func(prefix key, from int64, visit func(rest []byte)) {
		it := v.stored.Range(slices.Clip(prefix).time(from), slices.Clip(prefix).time(max(from, through+1)))
		defer it.Close()
		for ok := it.First(); ok && left > 0; ok = it.Next() {
			left--
			visit(it.Key()[len(prefix)+8:])
		}
	}
	due(newKey(v.name, tableTimer), v.project().timersDue, func(subject []byte) {
		q := loadQueue(v.stored, queueName{v.name, string(subject)})
		if q.purging != 0 {
			left = 0
		}
		due(newKey(v.name, tableDeadline).name(q.subject), q.due, func([]byte) {})
	})
	return left <= 0
}
