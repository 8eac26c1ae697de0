package check

import (
	"strings"
	"testing"
	"time"
)

// An sqsEvent adds a call to a history, at a given time.
type sqsEvent func(*SQS, Span)

func sent(outcome Outcome, group, names string) sqsEvent {
	return func(h *SQS, when Span) {
		h.Sends = append(h.Sends, Send{
			Push: Push{Call: Call{Span: when, Outcome: outcome}, Names: strings.Fields(names)}, Group: group,
		})
	}
}

func duplicated(h *SQS, when Span) {
	h.Sends = append(h.Sends, Send{
		Push: Push{Call: Call{Span: when, Outcome: Answered}, Names: []string{"twin"}}, Group: "g", Duplicate: true,
	})
}

func received(outcome Outcome, visibility time.Duration, names string) sqsEvent {
	return func(h *SQS, when Span) {
		h.Receives = append(h.Receives, Receive{
			Call: Call{Span: when, Outcome: outcome}, Visibility: visibility, Names: strings.Fields(names),
		})
	}
}

// deleted uses a receipt from the first receive.
func deleted(outcome Outcome, name string) sqsEvent {
	return func(h *SQS, when Span) {
		h.Deletes = append(h.Deletes, Delete{Call: Call{Span: when, Outcome: outcome}, Name: name, Of: h.Receives[0]})
	}
}

// holding reads the queue, and then the dead letters.
func holding(queued, dead string) sqsEvent {
	return func(h *SQS, when Span) {
		for _, list := range [][2]string{{h.Queue, queued}, {h.DeadLetters, dead}} {
			read := Read{Span: when, Queue: list[0]}
			for name := range strings.FieldsSeq(list[1]) {
				read.Messages = append(read.Messages, Message{Name: name})
			}
			h.Reads = append(h.Reads, read)
			when = Span{Start: when.End + 1, End: when.End + 2}
		}
	}
}

// judgeSQS plays the events a tenth of a second apart, and repeats the last, which is the closing reads.
func judgeSQS(events []sqsEvent, clockSteps ...ClockStep) error {
	h := &SQS{Queue: "queue", DeadLetters: "dead", MaxReceives: 2}
	for i, event := range append(events, events[len(events)-1]) {
		event(h, at(i))
	}
	return h.Judge(clockSteps)
}

func TestSQS(t *testing.T) {
	type events = []sqsEvent
	one := sent(Answered, "", "a")
	pair := sent(Answered, "g", "a b")
	got := func(names string) sqsEvent { return received(Answered, time.Second, names) }
	glimpsed := received(Answered, 0, "a")
	unanswered := received(Unknown, time.Second, "")
	for name, c := range map[string]struct {
		want   string
		events events
	}{
		"kept":                          {sound, events{one, got("a"), holding("a", "")}},
		"lost":                          {"was not in dead", events{one, holding("", "")}},
		"lost after a refused delete":   {"was not in dead", events{one, got("a"), deleted(Refused, "a"), holding("", "")}},
		"an unknown send, never stored": {sound, events{sent(Unknown, "", "a"), holding("", "")}},
		"an unknown send, stored late":  {sound, events{sent(Unknown, "", "a"), holding("", ""), holding("a", "")}},
		"a refused send, stored":        {"never sent", events{sent(Refused, "", "a"), holding("a", "")}},
		"stored twice":                  {"twice", events{one, holding("a a", "")}},
		"deleted":                       {sound, events{one, got("a"), deleted(Answered, "a"), holding("", "")}},
		"deleted, and still there":      {"came back", events{one, got("a"), deleted(Answered, "a"), holding("a", "")}},
		"deleted, and received":         {"came back", events{one, got("a"), deleted(Answered, "a"), got("a"), holding("", "")}},
		"deleted, and a dead letter": {
			"came back", events{one, got("a"), unanswered, deleted(Answered, "a"), holding("", "a")},
		},
		"a stale delete": {sound, events{one, glimpsed, got("a"), deleted(Answered, "a"), holding("a", "")}},
		"an unknown delete, late": {
			sound, events{one, got("a"), deleted(Unknown, "a"), holding("a", ""), holding("", "")},
		},
		"a dead letter":                 {sound, events{one, glimpsed, glimpsed, holding("", "a")}},
		"dead after an unknown receive": {sound, events{one, glimpsed, unanswered, holding("", "a")}},
		"dead too soon":                 {"only 1 receives", events{one, glimpsed, holding("", "a")}},
		"dead too late":                 {"3 times", events{one, glimpsed, glimpsed, glimpsed, holding("", "a")}},
		"a dead letter in both queues":  {"still in queue", events{one, glimpsed, glimpsed, holding("a", "a")}},
		"a dead letter that vanishes":   {"was not in dead", events{one, glimpsed, glimpsed, holding("", "a"), holding("", "")}},
		"a dead letter that is received": {
			"the dead letter a", events{one, glimpsed, unanswered, holding("", "a"), glimpsed, holding("", "a")},
		},
		"a run, and its head again":    {sound, events{pair, got("a b"), got("a"), holding("a b", "")}},
		"next after an unknown delete": {sound, events{pair, got("a"), deleted(Unknown, "a"), got("b"), holding("b", "")}},
		"next after a dead letter":     {sound, events{pair, glimpsed, glimpsed, got("b"), holding("b", "a")}},
		"another group goes first":     {sound, events{pair, sent(Answered, "h", "c"), got("c"), holding("a b c", "")}},
		"a run out of order":           {"b overtook a", events{pair, got("b a"), deleted(Answered, "a"), holding("b", "")}},
		"next while one is in flight": {
			"b overtook a", events{pair, got("a"), got("b"), deleted(Answered, "a"), holding("b", "")},
		},
		"next, and then the head": {"b overtook a", events{pair, glimpsed, got("b"), glimpsed, holding("b", "a")}},
		"a duplicate, dropped":    {sound, events{pair, duplicated, holding("a b", "")}},
		"a duplicate, stored":     {"is a duplicate", events{pair, duplicated, holding("a b twin", "")}},
	} {
		expect(t, name, judgeSQS(c.events), c.want)
	}
	stepped := judgeSQS(events{one, got("a"), deleted(Answered, "a"), holding("a", "")}, ClockStep{Span: at(1)})
	expect(t, "a receipt that a step of the clocks made stale", stepped, sound)
}
