package wire

// A ScheduleSpec is the body that makes or replaces a schedule. It has Cron or Every.
type ScheduleSpec struct {
	Cron  string   `json:"cron,omitzero"`
	Every Duration `json:"every,omitzero"`
	// Timezone is an IANA name, and UTC if empty.
	Timezone string `json:"timezone,omitzero"`
	Message  Draft  `json:"message"`
	// Paused stops the schedule's pushes. Resuming does not make up for them.
	Paused bool `json:"paused,omitzero"`
}

// A Schedule pushes its message at each due time.
type Schedule struct {
	Name string `json:"name"`
	ScheduleSpec
	// By names the token that made it.
	By     string `json:"by,omitzero"`
	NextAt Time   `json:"next_at"`
	// LastAt is the last due time that it ran for. LastError says why that run has pushed nothing, and is otherwise nil.
	LastAt    Time    `json:"last_at"`
	LastError *string `json:"last_error"`
}

// A SchedulePage lists schedules by name. Next is nil on the last page.
type SchedulePage struct {
	Schedules []Schedule `json:"schedules"`
	Next      *string    `json:"next"`
}
