package wire

// A ProjectSpec is the body that sets a project's limit. Zero is no limit.
type ProjectSpec struct {
	MaxBytes int64 `json:"max_bytes"`
}

// A Project describes a project that has been used, or has a limit.
type Project struct {
	Name   string `json:"name"`
	Totals Totals `json:"totals"`
	ProjectSpec
}

// A ProjectPage lists projects by name. Next is nil on the last page.
type ProjectPage struct {
	Projects []Project `json:"projects"`
	Next     *string   `json:"next"`
}

// A Consumer is a token and a pattern that took or locked in the last hour.
type Consumer struct {
	// By names the token.
	By      string `json:"by"`
	Pattern string `json:"pattern"`
	// Waiting counts the consumer's calls that are waiting for messages now.
	Waiting  int  `json:"waiting"`
	LastSeen Time `json:"last_seen"`
	// LockedUntil is set while the consumer holds one of the messages that it locked last.
	LockedUntil Time `json:"locked_until,omitzero"`
	// Name is what the consumer calls itself, with the option consumer.
	Name string `json:"name,omitzero"`
}

// A ConsumerPage lists consumers by pattern and then name. Next is nil on the last page.
type ConsumerPage struct {
	Consumers []Consumer `json:"consumers"`
	Next      *string    `json:"next"`
}
