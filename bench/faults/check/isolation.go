package check

// Isolation is the history of two projects that send and push to the same subject.
type Isolation struct {
	Deliveries []Delivery
}

// A Delivery is a message that a client of the project To heard on the bus or took from a queue. Its payload said that a
// client of the project From sent it.
type Delivery struct {
	Span
	From, To string
}

// Judge requires that no message crossed from one project to the other.
func (h *Isolation) Judge([]ClockStep) error {
	for _, d := range h.Deliveries {
		if d.From != d.To {
			return broken("at %v, a client of project %s got a message of project %s", d.Start, d.To, d.From)
		}
	}
	return nil
}
