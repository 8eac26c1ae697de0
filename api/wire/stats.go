package wire

// StatsMinutes is how many minutes a queue's figures cover.
const StatsMinutes = 60

// QueueStats has a queue's figures for the last hour, oldest first. The last minute is the present one.
type QueueStats struct {
	Minutes []QueueMinute `json:"minutes"`
}

// A QueueMinute counts what happened in one queue during the minute that starts at At.
type QueueMinute struct {
	At Time `json:"at"`
	Figures
}

// A StatsList ranks the queues that were active in some minutes.
type StatsList struct {
	// Since is when the node that answered started. It knows nothing earlier.
	Since  Time           `json:"since"`
	Queues []QueueFigures `json:"queues"`
}

// QueueFigures describe one queue over some minutes. The counts are sums, and each percentile is that of the minute in
// which it was highest.
type QueueFigures struct {
	Subject string `json:"subject"`
	Figures
}

// Figures count what happened in a queue.
type Figures struct {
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
