package wire

// QueueStats has a queue's figures for the last hour, oldest first. The last minute is the present one.
type QueueStats struct {
	Minutes []QueueMinute `json:"minutes"`
}

// A QueueMinute counts what happened in one queue during the minute that starts at At.
type QueueMinute struct {
	At     Time  `json:"at"`
	Pushed int64 `json:"pushed"`
	Done   int64 `json:"done"`
	// Failed counts attempts, so one message can add to it several times.
	Failed  int64 `json:"failed"`
	Dead    int64 `json:"dead"`
	Expired int64 `json:"expired"`
	// WaitMS is how long messages were ready before they were handed out, and RunMS is how long attempts lasted.
	WaitMS Percentiles `json:"wait_ms"`
	RunMS  Percentiles `json:"run_ms"`
}

// Percentiles are the median and the 99th percentile of some durations, in milliseconds. They are zero if there were none.
type Percentiles struct {
	P50 int64 `json:"p50"`
	P99 int64 `json:"p99"`
}
