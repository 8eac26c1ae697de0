package link

import (
	"cmp"
	"maps"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// targetOf returns the subject that a message is pushed to at the other end.
func targetOf(m *client.Message) string { return cmp.Or(m.Origin, m.Subject) }

// isRequest reports whether a locked message is a queued request.
func isRequest(m *client.Message) bool { return m.ReplyTo != "" }

// timeLeft returns how long a message has until it expires, or zero if it never does. now is by the source's clock.
func timeLeft(m *client.Message, now time.Time) (left time.Duration, expired bool) {
	if m.ExpiresAt == nil {
		return 0, false
	}
	left = m.ExpiresAt.Sub(now).Truncate(time.Millisecond)
	return min(left, time.Duration(wire.MaxDuration)), left <= 0
}

// metaOf returns the meta that a message has at the other end.
func metaOf(m *client.Message) map[string]string {
	meta := make(map[string]string, len(m.Meta)+wire.LinkMetaEntries)
	maps.Copy(meta, m.Meta)
	// A message that has crossed a link before keeps the time of its first push.
	if m.Hops == 0 || meta[wire.MetaPushedAt] == "" {
		meta[wire.MetaPushedAt] = wire.Time{Time: m.PushedAt}.String()
	}
	// The sender's name is never taken from the meta, where any pusher could write another's.
	delete(meta, wire.MetaPushedBy)
	if m.By != "" {
		meta[wire.MetaPushedBy] = m.By
	}
	return meta
}

// draftOf returns the push that stores a message at the other end. The error says why no cluster would accept it.
func draftOf(m *client.Message) (client.Draft, error) {
	draft := client.Draft{
		Subject:     targetOf(m),
		Payload:     m.Payload,
		Meta:        metaOf(m),
		Entity:      m.Entity,
		Priority:    m.Priority,
		Hops:        m.Hops + 1,
		MaxAttempts: m.MaxAttempts,
		RetryDelay:  (*time.Duration)(m.RetryDelay),
	}
	if m.MaxRun != nil {
		draft.MaxRun = time.Duration(*m.MaxRun)
	}
	if data, binary := m.Bytes(); binary {
		draft.Payload = data
	}
	if draft.Hops > wire.MaxHops {
		return draft, wire.NewProblem(wire.CodeHopLimit, "the message has made too many hops; look for links that form a circle")
	}
	return draft, wire.CheckMeta(draft.Meta)
}
