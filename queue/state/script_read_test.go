package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/busq/busq/log/problem"
)

// This file has the verbs of a script that only read the state and print it.

func (s *script) summary() {
	c := s.counts(s.words[0])
	s.say("ready %d, locked %d, delayed %d, dead %d", c.Ready, c.Locked, c.Delayed, c.Dead)
}

func (s *script) peek() {
	var page Page
	s.read(func(v *View) {
		page, _ = v.Peek(s.words[0], "", s.states(), s.ids[s.options["after"]], int(cmp.Or(s.number("max"), 100)))
	})
	for _, m := range page.Messages {
		line := fmt.Sprintf("%s %s, %d attempts", m.Payload, m.State, m.Attempts)
		if until := max(m.LockedUntil, m.ReadyAt); until != 0 {
			line += fmt.Sprint(", until ", clock(until))
		}
		if m.ExpiresAt != 0 {
			line += fmt.Sprint(", expires at ", clock(m.ExpiresAt))
		}
		if m.Origin != "" {
			line += ", from " + m.Origin
		}
		if m.FirstID != "" {
			line += ", first " + s.names[m.FirstID]
		}
		if len(m.Meta) > 0 {
			line += fmt.Sprintf(", %s", m.Meta)
		}
		s.say("%s", strings.TrimSuffix(line+": "+m.Reason, ": "))
	}
	if page.Next != "" {
		s.say("more after %s", s.names[page.Next])
	}
}

func (s *script) outcome() {
	var outcome Outcome
	var refusal *problem.Refusal
	s.read(func(v *View) { outcome, refusal = v.Outcome(s.ids[s.words[0]], s.limit("send")) })
	if !s.refused(refusal) {
		verdict := []string{"pending", "answered:", "rejected:", "unanswered:", "cancelled:"}[outcome.Verdict]
		s.say("%s", strings.TrimSpace(verdict+" "+string(outcome.Payload)+outcome.Message))
	}
}

func (s *script) status() {
	var status Status
	var refusal *problem.Refusal
	s.read(func(v *View) { status, refusal = v.Status(s.ids[s.words[0]], s.limit("send"), s.limit("receive")) })
	if s.refused(refusal) {
		return
	}
	line := fmt.Sprintf("%s, %d attempts", status.State, status.Attempts)
	if len(status.Progress) > 0 {
		line += fmt.Sprintf(", progress %s", status.Progress)
	}
	if counts := status.Children; counts != nil {
		line += fmt.Sprintf(", %d children, %d done, %d failed", counts.Total, counts.Done, counts.Failed)
	}
	if len(status.Result) > 0 {
		line += fmt.Sprintf(", result %s", status.Result)
	}
	s.say("%s", strings.TrimSuffix(line+": "+status.Reason, ": "))
}

func (s *script) children() {
	var page Page
	var refusal *problem.Refusal
	s.read(func(v *View) {
		page, refusal = v.Children(s.ids[s.words[0]], "", 100, s.limit("send"), s.limit("receive"))
	})
	s.refused(refusal)
	for _, m := range page.Messages {
		s.say("%s %s in %s", m.Payload, m.State, m.Subject)
	}
}

func (s *script) watch() {
	var report LockReport
	s.read(func(v *View) { report = v.Locks(s.receiptsNamed(s.words), s.limit("receive")) })
	for _, i := range report.Cancelled {
		s.say("%s is cancelled", s.words[i])
	}
	for _, i := range report.Lost {
		s.say("%s is lost", s.words[i])
	}
	if report.FirstLapse != 0 {
		s.say("the next lease ends in %s", report.FirstLapse)
	}
}

func (s *script) showValues() {
	s.read(func(v *View) {
		for _, value := range readValues(v, s.words[0], int(cmp.Or(s.number("page"), 100))) {
			entity, _ := value.Rank(0)
			s.say("%s", strings.TrimSpace(fmt.Sprintf("%s %s %s", value.Subject, value.Contents[0].Payload, entity)))
		}
	})
}

func (s *script) showEvents(read func(*View) (Events, *problem.Refusal)) {
	var events Events
	var refusal *problem.Refusal
	s.read(func(v *View) { events, refusal = read(v) })
	if s.refused(refusal) {
		return
	}
	if events.Gap {
		s.say("(gap)")
	}
	for _, e := range events.Events {
		s.say("%s", strings.Join(strings.Fields(fmt.Sprint(clock(e.At), " ", e.Type, " ", e.Subject, " ", s.named(e.IDs), " ",
			map[bool]string{true: "by "}[e.By != ""], e.By, " ", e.Reason)), " "))
	}
	if events.Next != "" {
		s.say("next %s", events.Next)
	}
}

func (s *script) history() {
	s.showEvents(func(v *View) (Events, *problem.Refusal) { return v.History(s.ids[s.words[0]], s.limit("receive")) })
}

func (s *script) feed() {
	query := FeedQuery{Pattern: s.words[0], After: s.options["after"], Max: int(cmp.Or(s.number("max"), 100))}
	if since := given(s, "since", s.duration); since != nil {
		query.Since = rigStart + since.Milliseconds()
	}
	s.showEvents(func(v *View) (Events, *problem.Refusal) { return v.Feed(query) })
}

func (s *script) showEffects() {
	for _, effects := range s.effects {
		for _, offer := range effects.Offers {
			s.say("%s offers %d", offer.Subject, offer.Count)
		}
		for _, announcement := range effects.Announcements {
			s.say("subscribers of %s hear %s", announcement.Subject, s.named(announcement.IDs()))
		}
		if len(effects.Outcomes) > 0 {
			s.say("askers of %s wake", s.named(effects.Outcomes))
		}
	}
}

func (s *script) stored() {
	keys, _ := s.tables()
	s.say("tables [%s]", slices.Sorted(maps.Keys(keys)))
	if due := s.due(); due != 0 {
		s.say("next tick at %s", clock(due))
	}
}
