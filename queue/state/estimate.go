package state

import "cmp"

// The unit of work is the time that changing one block takes. Each of these amounts takes about one unit.
const (
	messagesPerWork = 16
	entitiesPerWork = 2
	// Pushed bytes go through the log and the state of every node. An answer's bytes are only read.
	pushedBytesPerWork = 2 << 10
	answerBytesPerWork = 8 << 10
	policyWork         = 64
)

// InlineWork is about the most that a command spends on catching up before it does its own work.
const InlineWork = inlineBudget

// An Estimate is what a command is likely to cost and to do, for whoever fills entries.
type Estimate struct {
	Work int
	// Subject is the first queue that the command changes. It is empty if that is known only once it is applied.
	Subject string
	// Arrivals are the messages that the command makes ready.
	Arrivals []Arrival
}

// An Arrival is some messages of one priority for one queue. Bytes and Largest are what they take in an answer.
type Arrival struct {
	Subject               string
	Priority              int
	Count, Bytes, Largest int
}

// estimateOf looks at a command alone, and at no state.
func estimateOf(command Command) Estimate {
	switch c := command.(type) {
	case *Push:
		return c.estimate()
	case *Settle:
		return Estimate{Work: receiptsWork(c.Receipts) + len(c.Receipts)*(len(c.Reason)+len(c.Progress))/pushedBytesPerWork}
	case *Cancel:
		return Estimate{Work: 2}
	case *Reply:
		return Estimate{Work: 2 + len(c.Outcome.Payload)/pushedBytesPerWork}
	case *SetCheckpoint:
		return Estimate{Work: 2 + len(c.Value)/pushedBytesPerWork}
	case *Remove:
		return Estimate{Work: 1, Subject: c.Subject}
	case *Purge:
		if c.Filter.narrows() {
			return Estimate{Work: filteredPurgeBudget, Subject: c.Subject}
		}
		return Estimate{Work: inlineBudget, Subject: c.Subject}
	case *Redrive:
		return Estimate{Work: cmp.Or(len(c.IDs), stepBudget), Subject: c.Subject}
	case *SetSchedule:
		return Estimate{Work: 3 + c.Message.size()/pushedBytesPerWork}
	case *Fire:
		return Estimate{Work: 2*len(c.Firings) + c.Bytes/pushedBytesPerWork + 1}
	case *Move:
		return Estimate{Work: moveBudget, Subject: c.Subject}
	case *RunTask:
		return Estimate{Work: min(4*c.Max+2, moveBudget), Subject: c.Subject}
	case *Declare:
		return Estimate{Work: 2, Subject: c.Declaration.Subject}
	case *SetBinding:
		return Estimate{Work: 2 + len(c.Binding.From)/messagesPerWork}
	default:
		return Estimate{Work: policyWork}
	}
}

// LogWork is the least work that a command of some size takes, whatever it does.
func LogWork(bytes int) int { return bytes / pushedBytesPerWork }

// HandOutWork is the most work that handing out some messages takes, since each may have a block of its own.
func HandOutWork(messages, bytes int) int { return messages + bytes/answerBytesPerWork }

func receiptsWork(receipts []Receipt) int {
	work := len(receipts) / messagesPerWork
	for i, receipt := range receipts {
		if i == 0 || receipt.id>>slotBits != receipts[i-1].id>>slotBits {
			work++
		}
	}
	return work
}

func (p *Push) estimate() (e Estimate) {
	bytes, entities := 0, 0
	for i := range p.Messages {
		draft := &p.Messages[i]
		bytes += draft.size()
		if i == 0 || draft.Subject != p.Messages[i-1].Subject || !draft.sharesBlockWith(&p.Messages[i-1]) {
			e.Work++
		}
		if draft.Entity != "" {
			entities++
		}
		if draft.IfWaiting != Add {
			e.Work += copyConditionWork
		}
		followsItsEntity := i > 0 && draft.Entity != "" && draft.Entity == p.Messages[i-1].Entity
		if draft.Kinship.isParent() {
			e.Work++ // Its family is a record of its own.
		}
		if draft.startsDelayed() || draft.At != 0 || draft.Past != nil || followsItsEntity {
			continue
		}
		n := len(e.Arrivals)
		if n == 0 || e.Arrivals[n-1].Subject != draft.Subject || e.Arrivals[n-1].Priority != int(draft.Priority) {
			e.Arrivals = append(e.Arrivals, Arrival{Subject: draft.Subject, Priority: int(draft.Priority)})
		}
		last := &e.Arrivals[len(e.Arrivals)-1]
		size := draft.answerBytes()
		last.Count++
		last.Bytes += size
		last.Largest = max(last.Largest, size)
	}
	if len(p.Messages) > 0 {
		e.Subject = p.Messages[0].Subject
	}
	e.Work += receiptsWork(p.Delete) + len(p.Messages)/messagesPerWork + entities/entitiesPerWork + bytes/pushedBytesPerWork
	return e
}

// Estimate predicts the work of a command, with the copies that the project's bindings would make.
// Any goroutine may call it.
func (m *Machine) Estimate(project string, command Command) Estimate {
	e := estimateOf(command)
	router := m.bindingsOf(project)
	push, isPush := command.(*Push)
	if router == nil || !isPush || push.Request || push.Import {
		return e
	}
	var bindings []*Binding
	copies := 0
	for rest := push.Messages; len(rest) > 0 && copies <= maxStoredMessages; {
		length := 1
		for length < len(rest) && rest[length].Subject == rest[0].Subject {
			length++
		}
		bindings = router.match(bindings[:0], rest[0].Subject)
		if len(bindings) > 0 {
			perBinding := (&Push{Messages: rest[:length]}).estimate()
			for _, binding := range bindings {
				for _, arrival := range perBinding.Arrivals {
					extra := len(binding.Subject) + (&Content{Origin: arrival.Subject}).provenanceBytes()
					e.Arrivals = append(e.Arrivals, Arrival{
						Subject:  binding.Subject,
						Priority: arrival.Priority,
						Count:    arrival.Count,
						Bytes:    arrival.Bytes + arrival.Count*extra,
						Largest:  arrival.Largest + extra,
					})
				}
			}
			if rest[0].Entity != "" { // each copy also joins an origin group
				perBinding.Work += length
			}
			e.Work += len(bindings) * perBinding.Work
			copies += len(bindings) * length
		}
		rest = rest[length:]
	}
	return e
}
