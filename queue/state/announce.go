package state

import (
	"bytes"
	"slices"
)

// An Announcement is a run of messages for subscribers to hear under one subject.
type Announcement struct {
	Subject  string
	Contents []Content
	// Retained means that the messages are also among the Values, which is how subscriptions to those hear them.
	Retained bool
	project  *project
	ids      idList
	ranks    []rank
}

// Rank returns the entity and the priority of one of the messages.
func (a *Announcement) Rank(i int) (entity string, priority int) {
	if i >= len(a.ranks) {
		return "", 0
	}
	return a.ranks[i].publicEntity(), int(a.ranks[i].priority)
}

// Order returns a number that is greater for each message that its project stored later.
func (a *Announcement) Order(i int) uint64 { return a.ids[i] }

// IDs are written out only if someone listens.
func (a *Announcement) IDs() []string { return a.project.formatIDs(a.ids) }

// announce adds some of a block's messages, from slot i on, to a list.
func (p *project) announce(all []Announcement, subject string, retained bool, b *block, i int, contents ...Content) []Announcement {
	if n := len(all); n == 0 || all[n-1].Subject != subject || all[n-1].Retained != retained {
		all = append(all, Announcement{Subject: subject, Retained: retained, project: &project{epochs: p.epochs}})
	}
	last := &all[len(all)-1]
	last.Contents, last.ids = append(last.Contents, contents...), slices.Grow(last.ids, len(contents))
	if b.ranks != nil {
		last.ranks = append(append(last.ranks, make([]rank, len(last.ids)-len(last.ranks))...), b.ranks[i:i+len(contents)]...)
	}
	for n := range contents {
		last.ids = append(last.ids, b.id(i+n))
	}
	return all
}

// announce notes messages that have become ready for the first time, from slot i on.
func (s *step) announce(b *block, as announceMode, retained bool, i int, contents ...Content) {
	all := &s.result.Effects.Announcements
	switch as {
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

// announceBlock is for a new block that is not delayed.
func (s *step) announceBlock(b *block, contents body, as announceMode, retained bool) {
	if s.wantResult {
		s.announce(b, as, retained, 0, contents...)
	}
	if retained && s.HearsValues != nil && s.HearsValues(s.Project, b.subject) {
		for i, content := range contents {
			// It outlives the command, whose bytes are the log's.
			content.Payload, content.Meta = bytes.Clone(content.Payload), bytes.Clone(content.Meta)
			s.result.Effects.Values = s.project.announce(s.result.Effects.Values, b.subject, true, b, i, content)
		}
	}
}

// hasListeners reports whether the body of a delayed block is worth reading, to announce it.
func (s *step) hasListeners(b *block) bool {
	return s.wantResult && b.announceMode != announceNever && (b.announceMode == announceAsOrigin || s.Hears == nil || s.Hears(b.project, b.subject))
}
