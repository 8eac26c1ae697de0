package state

import "cmp"

// Work is counted in blocks changed. These take about as long as one.
const (
	messagesPerWork = 16
	// pushedBytesPerWork go through the log and the state of every node, and answerBytesPerWork are only read.
	pushedBytesPerWork = 2 << 10
	answerBytesPerWork = 8 << 10
	policyWork         = 64
)

// CatchUpWork is the most that a command of format 1 spends on catching up, and SideWork about the most in later ones.
const (
	CatchUpWork = stepBudget
	SideWork    = sideBudget
)

// An Estimate is what a command is likely to cost and to do, for whoever fills entries.
type Estimate struct {
	Work int
	// Subject is the queue that it changes, or the first of them. It is empty if only applying can tell.
	Subject string
	// Arrivals are the messages that it makes ready.
	Arrivals []Arrival
	// Stalls means that it may leave its queue with much to catch up on.
	Stalls bool
}

// An Arrival is some messages for one queue. Bytes and Largest are what they take in an answer.
type Arrival struct {
	Subject               string
	Count, Bytes, Largest int
}

// EstimateOf looks at a command alone, and at no state.
func EstimateOf(command Command) Estimate {
	switch c := command.(type) {
	case *Push:
		return c.estimate()
	case *Settle:
		return Estimate{Work: receiptsWork(c.Receipts) + len(c.Receipts)*len(c.Reason)/pushedBytesPerWork}
	case *Reply:
		return Estimate{Work: 2 + len(c.Outcome.Payload)/pushedBytesPerWork}
	case *Remove:
		return Estimate{Work: 1, Subject: c.Subject}
	case *Purge:
		return Estimate{Work: sideBudget, Subject: c.Subject, Stalls: true}
	case *Redrive:
		return Estimate{Work: cmp.Or(len(c.IDs), stepBudget), Subject: c.Subject}
	default:
		return Estimate{Work: policyWork}
	}
}

// LogWork is the least that a command of some size takes, whatever it does.
func LogWork(bytes int) int { return bytes / pushedBytesPerWork }

// HandOutWork is the most that handing out some messages takes: each may have a block of its own.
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
	bytes := 0
	for i := range p.Messages {
		draft := &p.Messages[i]
		if bytes += draft.size(); i == 0 || draft.Subject != p.Messages[i-1].Subject || !draft.sharesBlockWith(&p.Messages[i-1]) {
			e.Work++
		}
		if draft.Delay > 0 {
			continue
		}
		if len(e.Arrivals) == 0 || e.Arrivals[len(e.Arrivals)-1].Subject != draft.Subject {
			e.Arrivals = append(e.Arrivals, Arrival{Subject: draft.Subject})
		}
		last, size := &e.Arrivals[len(e.Arrivals)-1], draft.size()+len(draft.Subject)+messageOverheadBytes
		last.Count, last.Bytes, last.Largest = last.Count+1, last.Bytes+size, max(last.Largest, size)
	}
	if len(p.Messages) > 0 {
		e.Subject = p.Messages[0].Subject
	}
	e.Work += receiptsWork(p.Delete) + len(p.Messages)/messagesPerWork + bytes/pushedBytesPerWork
	return e
}
