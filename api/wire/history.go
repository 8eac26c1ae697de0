package wire

// An Event is something that happened to messages of one queue.
type Event struct {
	// Type is pushed, locked, extended, released, lapsed, deleted, taken,
	// expired, dead, redriven, replied, purged, replaced, moved, skipped,
	// cancelling (a locked message was asked to stop) or cancelled.
	Type    string   `json:"type"`
	At      Time     `json:"at"`
	Subject string   `json:"subject"`
	IDs     []string `json:"ids"`
	By      string   `json:"by,omitzero"`
	Reason  string   `json:"reason,omitzero"`
}

// Events is one message's history, or a page of a project's feed.
type Events struct {
	Events []Event `json:"events"`
	// Next is the feed's cursor.
	Next string `json:"next,omitzero"`
	// Gap reports that the answer reaches back past what is kept.
	Gap bool `json:"gap,omitzero"`
}
