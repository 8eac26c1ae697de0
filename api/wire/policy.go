package wire

// A Policy governs the queues under a pattern. A nil field is not set, and a
// limit of zero is no limit. A queue's effective policy, which merges all that
// match, has every field but Pattern. It has Rate and MaxRun only if a policy sets them.
type Policy struct {
	Pattern       string    `json:"pattern,omitzero"`
	DefaultExpiry *Duration `json:"default_expiry,omitzero"`
	MaxAttempts   *int      `json:"max_attempts,omitzero"`
	RetryDelay    *Duration `json:"retry_delay,omitzero"`
	MaxRetryDelay *Duration `json:"max_retry_delay,omitzero"`
	MaxRun        *Duration `json:"max_run,omitzero"`
	MaxMessages   *int64    `json:"max_messages,omitzero"`
	Ordered       *bool     `json:"ordered,omitzero"`
	MaxLocked     *int64    `json:"max_locked,omitzero"`
	Rate          *Rate     `json:"rate,omitzero"`
	Paused        *bool     `json:"paused,omitzero"`
	MaxPayload    *int64    `json:"max_payload,omitzero"`
	CopyOnly      *bool     `json:"copy_only,omitzero"`
	Retain        *bool     `json:"retain,omitzero"`
}

// Policies lists a project's policies.
type Policies struct {
	Policies []Policy `json:"policies"`
}

// Settings hold for the whole cluster. A change leaves nil fields as they are;
// an answer has them all.
type Settings struct {
	DefaultExpiry    *Duration `json:"default_expiry,omitzero"`
	HistoryRetention *Duration `json:"history_retention,omitzero"`
}
