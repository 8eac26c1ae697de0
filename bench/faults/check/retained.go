package check

// Retained is the history of a queue that retains values. Each entity has one writer, whose values rise from 1.
type Retained struct {
	// Writes are those that were answered.
	Writes  []Write
	Screens []Screen
}

// A Value is one of an entity's.
type Value struct {
	Entity string
	Number int
}

// A Write pushed a value.
type Write struct {
	Span
	Value
}

// A Screen is a subscription that asked for the retained values.
type Screen struct {
	// Span is the call that made it.
	Span
	// Polls has the values in each answer, and Dropped counts those that it was told it had missed.
	Polls   [][]Value
	Dropped uint64
}

// Judge requires that a screen starts with values no older than those stored before it, and then hears only newer ones.
func (h *Retained) Judge([]ClockStep) error {
	for _, screen := range h.Screens {
		stored := map[string]int{}
		heard := map[string]int{}
		for _, write := range h.Writes {
			if write.precedes(screen.Span) {
				stored[write.Entity] = max(stored[write.Entity], write.Number)
			}
		}
		for _, poll := range screen.Polls {
			for _, value := range poll {
				if value.Number < stored[value.Entity] || value.Number <= heard[value.Entity] {
					return broken("the screen made at %v heard %d for %s, having heard %d, and with %d stored before it",
						screen.Start, value.Number, value.Entity, heard[value.Entity], stored[value.Entity])
				}
				heard[value.Entity] = value.Number
			}
			for entity := range stored {
				if heard[entity] == 0 && screen.Dropped == 0 {
					return broken("the screen made at %v did not start with a value for %s", screen.Start, entity)
				}
			}
		}
	}
	return nil
}
