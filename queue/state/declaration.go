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

// CodeChanged is the code of a refusal that names a version of a declaration other than the present one.
const CodeChanged = "declaration_changed"

// A Declaration says that a queue exists, for an API whose queues are created. Its terms bind only the calls that name it.
type Declaration struct {
	Subject string
	// Version is new with each change, and never zero.
	Version uint64
	// Attributes and Tags are the API's own.
	Attributes, Tags []byte
	// Expiry is that of a message which another queue moves here, unless it is zero.
	Expiry time.Duration
	// Runs lets one lock have several of an entity's messages, in order.
	Runs bool
	// A message that has been handed out MaxReceives times goes to DeadLetterQueue in place of the next, while that is declared.
	DeadLetterQueue      string
	MaxReceives          int
	CreatedAt, ChangedAt int64
	// Tasks are its latest move tasks, the newest first. Declare does not change them.
	Tasks []MoveTask

	// firstVersion tells it from an earlier queue of its name.
	firstVersion uint64
}

// Fields lists the stored fields.
func (d *Declaration) Fields(c *pack.Codec) {
	pack.Uint(c, &d.Version)
	pack.Uint(c, &d.firstVersion)
	pack.Bytes(c, &d.Attributes)
	pack.Bytes(c, &d.Tags)
	pack.Int(c, &d.Expiry)
	pack.Bool(c, &d.Runs)
	pack.String(c, &d.DeadLetterQueue)
	pack.Int(c, &d.MaxReceives)
	pack.Int(c, &d.CreatedAt)
	pack.Int(c, &d.ChangedAt)
}

func loadDeclaration(stored log.Reader, name queueName) (d Declaration) {
	d.Subject = name.subject
	load(stored, newKey(name.project, tableDeclaration).text(name.subject), &d)
	return d
}

// declaration returns a queue's declaration without the API's parts. Its Version is zero if there is none.
func (s *step) declaration(q *queue) *Declaration {
	if q.declaration == nil {
		q.declaration = new(loadDeclaration(s.tx, q.queueName))
		q.declaration.Attributes, q.declaration.Tags = nil, nil
	}
	return q.declaration
}

// Check says why a call that names a version of the declaration cannot go ahead, or is nil.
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

// Declare makes or replaces a declaration, if its Version is the present one or zero for none, and gives the Declaration.
// With Remove it ends any, and purges the queue.
type Declare struct {
	Declaration Declaration
	Remove      bool
	// Send and Receive confine a change of the dead-letter queue.
	Send, Receive subject.Limit
}

func (*Declare) kind() commandKind { return kindDeclare }

// Fields lists the fields in the log.
func (t *Declare) Fields(c *pack.Codec) {
	if c.Since(2, true) {
		pack.String(c, &t.Declaration.Subject)
		t.Declaration.Fields(c)
		pack.Bool(c, &t.Remove)
		limitField(c, &t.Send)
		limitField(c, &t.Receive)
	}
}

func (t *Declare) apply(s *step) {
	next, q := t.Declaration, s.queue(t.Declaration.Subject)
	old := s.declaration(q)
	if t.Remove {
		t.remove(s, q)
		return
	}
	if s.result.Refusal = old.Check(next.Version); s.result.Refusal != nil {
		return
	}
	if target := next.DeadLetterQueue; target != "" && (target != old.DeadLetterQueue || next.MaxReceives != old.MaxReceives) {
		if !t.Receive.Allows(q.subject) || !t.Send.Allows(target) {
			s.refuse(problem.CodeForbidden, "moving dead letters needs the rights to receive from %q and to send to %q", q.subject, target)
			return
		}
		if target == q.subject || s.declaration(s.queue(target)).Version == 0 {
			s.refuse(problem.CodeInvalidRequest, "the dead-letter queue %q must be another queue, and must have been created", target)
			return
		}
	}
	s.project.lastDeclaration++
	next.Version, next.ChangedAt, next.CreatedAt = s.project.lastDeclaration, s.now, cmp.Or(old.CreatedAt, s.now)
	next.firstVersion, next.Tasks = cmp.Or(old.firstVersion, next.Version), loadTasks(s.tx, q.queueName)
	s.put(s.tx, s.scratchKey(tableDeclaration).text(q.subject), &next)
	q.declaration, s.result.Declaration = nil, &next
}

func (*Declare) remove(s *step, q *queue) {
	if s.declaration(q).Version == 0 {
		s.result.Refusal = notDeclared(q.subject)
		return
	}
	if (&Purge{Subject: q.subject, States: AnyState}).apply(s); s.result.Again {
		return
	}
	s.tx.Delete(s.scratchKey(tableDeclaration).text(q.subject))
	s.saveTasks(q, loadTasks(s.tx, q.queueName), nil)
	q.declaration = nil
}

// Declaration returns a queue's. Its Version is zero if there is none.
func (v *View) Declaration(subject string) Declaration {
	return loadDeclaration(v.stored, queueName{v.name, subject})
}

// A DeclarationQuery selects the declared queues whose names start with Prefix and, if it is set, that have DeadLetterQueue.
type DeclarationQuery struct {
	Prefix, DeadLetterQueue, After string
	Max                            int
}

// Declarations is a page of declared queues, by name.
type Declarations struct {
	Subjects []string
	// Next is the following page's After, or empty.
	Next string
}

// Declarations lists those that a token may send to or receive from.
func (v *View) Declarations(query DeclarationQuery, send, receive subject.Limit) (page Declarations) {
	at := func(name string) key { return newKey(v.name, tableDeclaration).text(name) }
	from, end := at(max(query.Prefix, query.After+"\x00")), at(query.Prefix).tag(0xff)
	if bytes.Compare(from, end) >= 0 {
		return page
	}
	it := v.stored.Range(from, end)
	defer it.Close()
	for ok, table := it.First(), len(at("")); ok; ok = it.Next() {
		d := Declaration{Subject: string(it.Key()[table:])}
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
