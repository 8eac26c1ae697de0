package state

import (
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state/stats"
)

// outcomeTTL is how long the outcome of a queued request can be collected.
const outcomeTTL = 24 * time.Hour

// A Verdict is how a queued request ended.
type Verdict uint8

// These numbers are stored, so they must not change.
const (
	Pending Verdict = iota
	Answered
	Rejected
	Unanswered
	Cancelled
)

// An Outcome is what the asker of a queued request collects.
type Outcome struct {
	Verdict Verdict
	// Payload is the answer, or a rejection's details.
	Payload []byte
	// Message is the text of a rejection, or says why there is no answer.
	Message string
	// By is the name of the token that answered. Applying the reply sets it.
	By string `format:"3"`
}

// Fields lists the stored fields.
func (o *Outcome) Fields(c *pack.Codec) {
	pack.Uint(c, &o.Verdict)
	pack.Bytes(c, &o.Payload)
	pack.String(c, &o.Message)
}

// An outcomeRecord is an Outcome as it is stored, under the number of the request's block.
type outcomeRecord struct {
	Outcome
	// subject is the request's queue, which decides who may collect the outcome.
	subject string
	at      int64
	// serial identifies the lock that replied, so that its holder may repeat the reply.
	serial uint64
	// attempts are the request's, and moved means that it had another id by the end. Both are kept from format 3, for its status.
	attempts uint32
	moved    bool
}

func (o *outcomeRecord) Fields(c *pack.Codec) {
	o.Outcome.Fields(c)
	pack.String(c, &o.subject)
	pack.Int(c, &o.at)
	pack.Uint(c, &o.serial)
	if c.Since(3, o.By != "" || o.attempts != 0 || o.moved) {
		pack.String(c, &o.By)
		pack.Uint(c, &o.attempts)
		pack.Bool(c, &o.moved)
	}
}

// loadOutcome reads a request's outcome, and reports whether there is one that can still be collected.
func loadOutcome(stored log.Reader, name blockName, now int64) (o outcomeRecord, ok bool) {
	ok = load(stored, newKey(name.project, tableOutcome).number(name.number), &o)
	return o, ok && (o.Verdict == Pending || now < after(o.at, outcomeTTL))
}

func (s *step) outcome(number uint64) (outcomeRecord, bool) {
	return loadOutcome(s.tx, blockName{project: s.Project, number: number}, s.now)
}

// Reply stores the outcome of a queued request and deletes its message.
type Reply struct {
	Receipt Receipt
	Receive subject.Limit
	Outcome Outcome
}

func (*Reply) kind() commandKind { return kindReply }

// Fields lists the fields in the log.
func (r *Reply) Fields(c *pack.Codec) {
	r.Receipt.Fields(c)
	limitField(c, &r.Receive)
	r.Outcome.Fields(c)
}

func (r *Reply) apply(s *step) {
	claims, caughtUp := s.claim([]Receipt{r.Receipt}, r.Receive)
	if !caughtUp {
		return
	}
	c := claims[0]
	if c.status == receiptFinished {
		number, _ := splitID(r.Receipt.id)
		if first, ok := s.outcome(number); ok && first.serial == r.Receipt.serial {
			if r.Receive.Allows(first.subject) {
				return // the same reply again
			}
			c.status = receiptForbidden
		}
	}
	switch {
	case c.status == receiptForbidden:
		s.refuse(problem.CodeForbidden, "this token may not receive from the request's queue")
	case c.status != receiptValid || !c.block.request:
		s.refuse(problem.CodeLockLost, "the lock on this request no longer holds: it was released, handed out again, dead or gone")
	default:
		s.result.Refusal = s.checkRecordGrowth(r.growth(c.block, c.slot))
		if s.result.Refusal != nil {
			return
		}
		r.Outcome.By = s.sender()
		s.conclude(c.block, r.Outcome, r.Receipt.serial)
		s.countAttempt(c.queue, c.block, c.slot, stats.Finished)
		s.finish(c.queue, c.block, c.slot, eventReplied)
		s.save(c.queue, c.block)
	}
}

// growth returns how many bytes the project gains when the reply takes the place of the request in slot i.
func (r *Reply) growth(b *block, i int) int64 {
	bytes := r.Outcome.answerBytes()
	if b.firstRequestBlock != 0 {
		bytes *= 2 // a request that was moved has its outcome stored under both of its ids
	}
	return bytes - int64(b.sizes[i])
}

// unansweredBecause has what the asker is told for each way in which a request can end without an answer. Outcomes
// store these texts, and a status tells from them how a request ended, so they must differ and must not change.
var unansweredBecause = map[eventType]string{
	eventExpired:     "the request expired before anyone answered",
	eventDead:        "the request is dead: it failed without an answer",
	eventTaken:       "the request was taken, which leaves no way to answer; lock it instead",
	eventDeleted:     "the request was deleted without an answer",
	eventDeletedByID: "the request was deleted without an answer, by its id",
	eventCancelled:   "the request was cancelled before anyone answered",
	eventReplaced:    "the request was replaced by a later message of its entity",
	eventPurged:      "the request was purged: deleted without an answer",
}

// concludeUnanswered tells the asker that no answer will come, if the block holds a queued request.
func (s *step) concludeUnanswered(b *block, how eventType) {
	if !b.request {
		return
	}
	outcome := Outcome{Verdict: Unanswered, Message: unansweredBecause[how]}
	if how == eventCancelled {
		outcome.Verdict = Cancelled
	}
	s.conclude(b, outcome, 0)
}

// keepPending lets the asker of a request that is about to be moved go on waiting under the id that it was given.
func (s *step) keepPending(b *block) {
	if b.request && b.firstRequestBlock == 0 {
		s.put(s.tx, s.scratchKey(tableOutcome).number(b.number), &outcomeRecord{subject: b.subject})
	}
}

// conclude stores a request's outcome, under its first id too if it was moved. What is left is a plain message.
func (s *step) conclude(b *block, outcome Outcome, serial uint64) {
	record := outcomeRecord{Outcome: outcome, subject: b.subject, at: s.now, serial: serial}
	if s.format3InForce() {
		record.attempts = b.slots[0].attempts
	}
	s.storeOutcome(b.number, &record)
	if b.firstRequestBlock != 0 {
		asked, _ := s.outcome(b.firstRequestBlock)
		s.storeOutcome(b.firstRequestBlock, &outcomeRecord{Outcome: outcome, subject: asked.subject, at: s.now, moved: s.format3InForce()})
	}
	b.request = false
	b.firstRequestBlock = 0
}

func (s *step) storeOutcome(number uint64, record *outcomeRecord) {
	s.put(s.tx, s.scratchKey(tableOutcome).number(number), record)
	s.indexOutcome(s.scratchKey(tableOutcomes).time(s.now).number(number).number(uint64(len(s.value))), &record.Outcome)
	s.project.oldestOutcome = earlier(s.project.oldestOutcome, s.now)
	s.noteChange(number << slotBits)
	if s.wantResult {
		s.result.Effects.Outcomes = append(s.result.Effects.Outcomes, s.project.formatID(number<<slotBits))
	}
}

// outcomeTrimSlack delays the deletion of old outcomes, so that one tick deletes many.
const outcomeTrimSlack = time.Minute

// outcomesDue returns when the project next has old outcomes to delete, or zero.
func (p *project) outcomesDue() int64 {
	if p.oldestOutcome == 0 {
		return 0
	}
	return after(p.oldestOutcome, outcomeTTL+outcomeTrimSlack)
}

// trimOutcomes deletes the outcomes that can no longer be collected, as far as the budget goes.
func (s *step) trimOutcomes() {
	if !reached(s.project.outcomesDue(), s.now) {
		return
	}
	through := s.now - outcomeTTL.Milliseconds()
	old, next := s.dueEntries(newKey(s.Project, tableOutcomes), s.project.oldestOutcome, through, new(dueEntry))
	s.project.oldestOutcome = next
	for _, entry := range old {
		s.deleteRecord(tableOutcomes, append(s.scratchKey(tableOutcomes).time(entry.at), entry.rest...))
		s.tx.DeleteSized(s.scratchKey(tableOutcome).number(lastNumber(entry.rest[:8])), int(lastNumber(entry.rest)))
	}
}
