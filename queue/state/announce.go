package state

import (
	"bytes"
	"slices"
)

// An Announcement is some messages that subscribers should hear under one subject.
type Announcement struct {
	Subject  string
	Contents []Content
	// Retained is true if the messages are values of a queue with retain. They are then in Effects.Values as well.
	Retained bool
	// Removed, if it is not empty, says how the one message went. It was a value, and nothing has replaced it.
	Removed string

	// project has only what is needed to format the ids.
	project *project
	ids     idList
	// ranks may be shorter than ids. The messages past its end have no entity and no priority.
	ranks []rank
	// lateOrder, unless it is zero, is the Order of a change that came after its message was stored.
	lateOrder uint64
}

// Rank returns the entity and the priority of one of the messages.
func (a *Announcement) Rank(i int) (entity string, priority int) {
	if i >= len(a.ranks) {
		return "", 0
	}
	return a.ranks[i].publicEntity(), int(a.ranks[i].priority)
}

// Order returns the place of one of the messages among its project's changes. A later change never has a lower one.
func (a *Announcement) Order(i int) uint64 {
	if a.lateOrder != 0 {
		return a.lateOrder
	}
	return a.ids[i]
}

// IDs formats the ids of the messages. That is left until now, because often nobody listens.
func (a *Announcement) IDs() []string { return a.project.formatIDs(a.ids) }

// announce appends some of a block's messages, from slot i on, to a list of announcements.
func (p *project) announce(all []Announcement, subject string, retained bool, b *block, i int, contents ...Content) []Announcement {
	if n := len(all); n == 0 || all[n-1].Subject != subject || all[n-1].Retained != retained || all[n-1].lateOrder != 0 {
		all = append(all, Announcement{Subject: subject, Retained: retained, project: &project{epochs: p.epochs}})
	}
	last := &all[len(all)-1]
	last.Contents = append(last.Contents, contents...)
	if b.ranks != nil {
		last.ranks = append(last.ranks, make([]rank, len(last.ids)-len(last.ranks))...)
		last.ranks = append(last.ranks, b.ranks[i:i+len(contents)]...)
	}
	last.ids = slices.Grow(last.ids, len(contents))
	for n := range contents {
		last.ids = append(last.ids, b.id(i+n))
	}
	return all
}

// announce adds to Effects.Announcements a block's messages, from slot i on, that have become ready for the first time.
func (s *step) announce(b *block, mode announceMode, retained bool, i int, contents ...Content) {
	all := &s.result.Effects.Announcements
	switch mode {
	case announceAsQueue:
		*all = s.project.announce(*all, b.subject, retained, b, i, contents...)
	case announceAsOrigin:
		for n, content := range contents {
			origin := content.Origin
			content.Origin = ""
			*all = s.project.announce(*all, origin, false, b, i+n, content)
		}
	case announceNever:
	}
}

// hearsValues reports whether a queue has retain, and someone on this node subscribes to its values.
func (s *step) hearsValues(q *queue) bool {
	return s.HearsValues != nil && s.rules(q).Retain && s.HearsValues(s.Project, q.subject)
}

// announceValue adds to Effects.Values the message in slot i, which has become its entity's value.
func (s *step) announceValue(b *block, i int, content Content) {
	// The command's bytes belong to the log, and the announcement outlives them.
	content.Payload = bytes.Clone(content.Payload)
	content.Meta = bytes.Clone(content.Meta)
	s.result.Effects.Values = s.project.announce(s.result.Effects.Values, b.subject, true, b, i, content)
}

// announceLateValue is announceValue for a message whose delay has ended. Subscribers may have read the values since it
// was stored, so its number would make them take it for one that they have seen.
func (s *step) announceLateValue(b *block, i int) {
	content := s.body(b)[i]
	content.Payload = bytes.Clone(content.Payload)
	content.Meta = bytes.Clone(content.Meta)
	value := s.project.announce(nil, b.subject, true, b, i, content)[0]
	value.lateOrder = s.project.lastID() + 1
	s.result.Effects.Values = append(s.result.Effects.Values, value)
}

// hasListeners reports whether anyone would hear of a block's messages. If not, they need not be read or announced.
func (s *step) hasListeners(b *block, mode announceMode) bool {
	if !s.wantResult || mode == announceNever {
		return false
	}
	return mode == announceAsOrigin || s.Hears == nil || s.Hears(b.project, b.subject)
}
