package wire

// A Count is how many of a queue's messages were chosen, by state.
type Count struct {
	Ready   int64 `json:"ready"`
	Locked  int64 `json:"locked"`
	Delayed int64 `json:"delayed"`
	Dead    int64 `json:"dead"`
	// AsOf is the position that the counts hold for. A call that names it leaves the messages that have been stored or
	// have changed their state since.
	AsOf string `json:"as_of"`
	// Next is nil if this is the last part of the count. Otherwise the parts that follow are to be added to it.
	Next *string `json:"next"`
}

// A DeadReason counts the dead messages of one queue that have one reason.
type DeadReason struct {
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
	Count   int64  `json:"count"`
	// Expired is how many of them are past their expiry.
	Expired        int64  `json:"expired"`
	OldestID       string `json:"oldest_id"`
	OldestPushedAt Time   `json:"oldest_pushed_at"`
}

// DeadReasons counts the dead messages under a pattern. AsOf and Next are as in a Count.
type DeadReasons struct {
	Reasons []DeadReason `json:"reasons"`
	AsOf    string       `json:"as_of"`
	Next    *string      `json:"next"`
}

// StoredCopies gives the other stored messages that a push made of the same message.
type StoredCopies struct {
	Copies Copies `json:"copies"`
}
