package state

import (
	"cmp"
	"slices"

	"github.com/busq/busq/bus/subject"
)

// A Supply is what one queue could hand out.
type Supply struct {
	// Ready counts the messages that could go if the queue's policy allowed, and Limit those that it allows now.
	Ready, Limit int
	// Average is about what one of them takes in an answer, and Largest the most, as far as is known.
	Average, Largest int
	// Behind means that the queue is due a sweep, and Stalled that it hands out nothing until its purge is over.
	Behind, Stalled bool
}

// Supply describes a queue, used or not.
func (v *View) Supply(subject string) Supply {
	q := loadQueue(v.stored, queueName{v.name, subject})
	supply := Supply{Ready: int(q.messages[ready]), Limit: q.limit(v.rules(subject)), Behind: q.behind(v.now), Stalled: q.purging != 0}
	if count := q.in(AnyState); count > 0 {
		average, overhead := int(q.bytes/count)+1, len(subject)+messageOverheadBytes
		supply.Average, supply.Largest = average+overhead, max(cmp.Or(int(q.largest), 2*average), average)+overhead
	}
	return supply
}

// Search returns up to limit queues under a pattern that hold ready messages, after a subject. It passes over a
// bounded number that do not match, and returns where to go on from, which is empty at the end.
func (v *View) Search(pattern, after string, limit, passes int) (subjects []string, next string) {
	for name, match := range v.search(newKey(v.name, tableReady), pattern, after) {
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

// overdueLooks bounds the queues that Overdue passes over.
const overdueLooks = 256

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
	for ok, looks := it.First(), 0; ok && looks < overdueLooks; ok, looks = it.Next(), looks+1 {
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
