package state

import (
	"bytes"
	"cmp"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// CodeChanged is the code of the refusal that a call gets when it names a declaration's version that is no longer current.
const CodeChanged = "declaration_changed"

// A Declaration is the record that SQS's CreateQueue stores for a queue. Native queues need none. Its settings apply only
// to pushes and locks that name its version, which are those of the SQS API.
type Declaration struct {
	Subject string
	// Version grows with each change. It is zero for a queue that has not been declared.
	Version uint64
	// Attributes and Tags are encoded by the SQS API. The state machine only stores them.
	Attributes, Tags []byte
	// Expiry is the retention period of the messages that were sent through SQS. Zero keeps them for ever.
	Expiry time.Duration
	// Runs marks a FIFO queue, where one lock may be given several messages of an entity, in order.
	Runs bool
	// A message that has been handed out MaxReceives times is moved to DeadLetterQueue instead of being handed out again,
	// provided that DeadLetterQueue is still declared.
	DeadLetterQueue      string
	MaxReceives          int
	CreatedAt, ChangedAt int64
	// Tasks lists the queue's latest move tasks, the newest first. They are stored apart, and Declare ignores this field.
	Tasks []MoveTask

	// dedupScope is hashed into each deduplication id. A purge, or creating the queue again, changes it, which
	// makes the queue forget the ids that it has seen.
	dedupScope uint64
	// format2Expiry is the Expiry that the queue had when format 3 came into force, or zero if it was declared later.
	format2Expiry time.Duration
}

// Fields lists the stored fields.
func (d *Declaration) Fields(c *pack.Codec) {
	d.commandFields(c)
	if c.Since(3, d.format2Expiry != d.Expiry) {
		pack.Int(c, &d.format2Expiry)
	} else if c.Reading() {
		d.format2Expiry = d.Expiry
	}
}

// commandFields lists the fields that a Declare command carries.
func (d *Declaration) commandFields(c *pack.Codec) {
	pack.Uint(c, &d.Version)
	pack.Uint(c, &d.dedupScope)
	pack.Bytes(c, &d.Attributes)
	pack.Bytes(c, &d.Tags)
	pack.Int(c, &d.Expiry)
	pack.Bool(c, &d.Runs)
	pack.String(c, &d.DeadLetterQueue)
	pack.Int(c, &d.MaxReceives)
	pack.Int(c, &d.CreatedAt)
	pack.Int(c, &d.ChangedAt)
}

func loadDeclaration(stored log.Reader, name queueName) Declaration {
	declaration := Declaration{Subject: name.subject}
	load(stored, newKey(name.project, tableDeclaration).text(name.subject), &declaration)
	return declaration
}

// declaration returns a queue's declaration from the cache, which leaves out Attributes and Tags.
// Its Version is zero if the queue has not been declared.
func (s *step) declaration(q *queue) *Declaration {
	if q.declaration == nil {
		q.declaration = new(loadDeclaration(s.tx, q.queueName))
		q.declaration.Attributes = nil
		q.declaration.Tags = nil
	}
	return q.declaration
}

func (s *step) saveDeclaration(q *queue, declaration *Declaration) {
	at := newKey(s.Project, tableDeclaration).text(q.subject)
	s.releaseRecord(tableDeclaration, at)
	value := pack.Encode(declaration)
	s.tx.Set(at, value)
	s.chargeRecord(at, int64(len(value)))
	q.declaration = nil
}

// Check refuses a call that names a version of the declaration other than the current one.
func (d *Declaration) Check(version uint64) *problem.Refusal {
	switch d.Version {
	case version:
		return nil
	case 0:
		return notDeclared(d.Subject)
	default:
		return problem.Refuse(CodeChanged, "queue %q has been declared anew meanwhile; read it again", d.Subject)
	}
}

func notDeclared(subject string) *problem.Refusal {
	return problem.Refuse(problem.CodeNotFound, "queue %q has not been created", subject)
}

// Declare creates or replaces a queue's declaration, and returns it as Result.Declaration. The declaration's Version
// must be the current one, which is zero for a new queue.
type Declare struct {
	Declaration Declaration
	// Remove deletes the declaration, whatever its version, and purges the queue.
	Remove bool
	// Send and Receive are the token's rights, which a change of the dead-letter queue needs.
	Send, Receive subject.Limit
}

func (*Declare) kind() commandKind { return kindDeclare }

// Fields lists the fields in the log.
func (t *Declare) Fields(c *pack.Codec) {
	if c.Since(2, true) {
		pack.String(c, &t.Declaration.Subject)
		t.Declaration.commandFields(c)
		pack.Bool(c, &t.Remove)
		limitField(c, &t.Send)
		limitField(c, &t.Receive)
	}
}

func (t *Declare) apply(s *step) {
	q := s.queue(t.Declaration.Subject)
	if t.Remove {
		s.removeDeclaration(q)
		return
	}
	old := loadDeclaration(s.tx, q.queueName)
	s.result.Refusal = t.check(s, &old)
	if s.result.Refusal != nil {
		return
	}
	next := t.Declaration
	next.Version = s.project.lastDeclaration + 1
	next.CreatedAt = cmp.Or(old.CreatedAt, s.now)
	next.ChangedAt = s.now
	next.Tasks = loadTasks(s.tx, q.queueName)
	next.dedupScope = cmp.Or(old.dedupScope, next.Version)
	next.format2Expiry = old.format2Expiry
	if !s.format3InForce() {
		next.format2Expiry = next.Expiry
	}
	s.result.Refusal = s.checkRecordGrowth(next.growthFrom(&old))
	if s.result.Refusal != nil {
		return
	}
	s.project.lastDeclaration = next.Version
	s.saveDeclaration(q, &next)
	s.result.Declaration = &next
	if s.format3InForce() && next.Expiry != old.Expiry {
		s.startRetentionChange(q)
	}
}

// freeAttributeBytes is how much a queue's attributes may grow without a check of the project's max_bytes. It is enough for
// longer numbers, so that a full project can still raise a retention period to save its backlog.
const freeAttributeBytes = 32

// growthFrom returns the bytes for which the project must have room if the declaration is to replace another.
func (d *Declaration) growthFrom(old *Declaration) int64 {
	if old.Version == 0 {
		return int64(len(pack.Encode(d)))
	}
	attributes := max(len(d.Attributes)-len(old.Attributes)-freeAttributeBytes, 0)
	return int64(attributes + len(d.Tags) - len(old.Tags))
}

// check returns the reason why the command may not replace the old declaration, or nil.
func (t *Declare) check(s *step, old *Declaration) *problem.Refusal {
	next := &t.Declaration
	if refusal := old.Check(next.Version); refusal != nil {
		return refusal
	}
	target := next.DeadLetterQueue
	if target == "" || target == old.DeadLetterQueue && next.MaxReceives == old.MaxReceives {
		return nil
	}
	if !t.Receive.Allows(next.Subject) || !t.Send.Allows(target) {
		return problem.Refuse(problem.CodeForbidden,
			"moving dead letters needs the rights to receive from %q and to send to %q", next.Subject, target)
	}
	if target == next.Subject || s.declaration(s.queue(target)).Version == 0 {
		return problem.Refuse(problem.CodeInvalidRequest,
			"the dead-letter queue %q must be another queue, and must have been created", target)
	}
	return nil
}

func (s *step) removeDeclaration(q *queue) {
	if s.declaration(q).Version == 0 {
		s.result.Refusal = notDeclared(q.subject)
		return
	}
	purge := Purge{Subject: q.subject, States: AnyState}
	purge.apply(s)
	if s.result.Again {
		return
	}
	s.deleteRecord(tableDeclaration, s.scratchKey(tableDeclaration).text(q.subject))
	s.saveTasks(q, loadTasks(s.tx, q.queueName), nil)
	q.declaration = nil
}

// Declaration returns the record that CreateQueue stored for a queue. Its Version is zero if there is none.
func (v *View) Declaration(subject string) Declaration {
	return loadDeclaration(v.stored, queueName{project: v.name, subject: subject})
}

// A DeclarationQuery selects a page of declared queues.
type DeclarationQuery struct {
	// Prefix is how their names start. DeadLetterQueue, if set, is the dead-letter queue that they must have.
	// After is the previous page's Next.
	Prefix, DeadLetterQueue, After string
	Max                            int
}

// Declarations is a page of declared queues, sorted by name.
type Declarations struct {
	Subjects []string
	// Next is the following page's After, or empty on the last page.
	Next string
}

// Declarations lists the declared queues that a token may send to or receive from.
func (v *View) Declarations(query DeclarationQuery, send, receive subject.Limit) (page Declarations) {
	keyOf := func(name string) key { return newKey(v.name, tableDeclaration).text(name) }
	from := keyOf(max(query.Prefix, query.After+"\x00"))
	end := keyOf(query.Prefix).tag(0xff)
	if bytes.Compare(from, end) >= 0 {
		return page
	}
	prefixBytes := len(keyOf(""))
	it := v.stored.Range(from, end)
	defer it.Close()
	for ok := it.First(); ok; ok = it.Next() {
		d := Declaration{Subject: string(it.Key()[prefixBytes:])}
		if query.DeadLetterQueue != "" {
			mustDecode(it.Value(), &d)
		}
		if d.DeadLetterQueue != query.DeadLetterQueue || !send.Allows(d.Subject) && !receive.Allows(d.Subject) {
			continue
		}
		if len(page.Subjects) == query.Max {
			page.Next = page.Subjects[query.Max-1]
			break
		}
		page.Subjects = append(page.Subjects, d.Subject)
	}
	return page
}
