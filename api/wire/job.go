package wire

import "encoding/json"

// The values of State that only a Status has. Each says how a message that is no longer stored has ended.
const (
	// StateDone is a message that was deleted by its receipt, taken or answered.
	StateDone      State = "done"
	StateCancelled State = "cancelled"
	StateExpired   State = "expired"
	StateMoved     State = "moved"
	// StateRemoved is a message that was purged, replaced, or deleted by its id.
	StateRemoved State = "removed"
)

// Ended reports whether a message in this state is no longer stored. A dead message is still stored, and can be redriven.
func (s State) Ended() bool {
	return s == StateDone || s == StateCancelled || s == StateExpired || s == StateMoved || s == StateRemoved
}

// A Status says where a message is in its life. It answers a call for the status, and a cancel.
type Status struct {
	State    State `json:"state"`
	Attempts int   `json:"attempts"`
	// Progress is the value that a holder of the message's lock reported last.
	Progress json.RawMessage `json:"progress,omitzero"`
	// Reason says why the message died or was last released, or why a queued request was rejected.
	Reason   string       `json:"reason,omitzero"`
	Children *ChildCounts `json:"children,omitzero"`
	// Result is the answer to a queued request.
	Result json.RawMessage `json:"result,omitzero"`
	// Cursor stands for all of the above. A call that gives it as the option after can wait until the status differs.
	Cursor string `json:"cursor"`
}

// ChildCounts says how many children have been added to a message, and how many of those have ended.
type ChildCounts struct {
	Total  int64 `json:"total"`
	Done   int64 `json:"done"`
	Failed int64 `json:"failed"`
}

// Extend is the body of an extend.
type Extend struct {
	Receipts []string `json:"receipts"`
	// Progress, if set, is stored with each message whose receipt holds. It is JSON of at most MaxProgressBytes.
	Progress json.RawMessage `json:"progress,omitzero"`
}

// Watched answers a watch, whose body is Receipts. Both lists are empty if the wait ended first.
type Watched struct {
	// Cancelled lists the receipts that still hold, but whose messages have been cancelled.
	Cancelled []string `json:"cancelled"`
	// Lost lists the receipts that no longer hold.
	Lost []string `json:"lost"`
}
