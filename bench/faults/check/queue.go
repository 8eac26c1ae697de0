package check

import "io"

// QueuePair is the history of two queues that clients used with every plain queue operation. Its last calls peek at
// both queues.
type QueuePair struct {
	Calls []QueueCall
}

// Judge applies two independent checks. Conservation follows each message alone. Linearization searches for an order of
// all the calls that a single queue server could have produced.
func (h *QueuePair) Judge(clockSteps []ClockStep) error {
	for _, step := range clockSteps {
		for i, call := range h.Calls {
			if step.By > 0 && step.Start <= call.Start && call.Start <= step.End {
				h.Calls[i].Leap = step.By
			}
		}
	}
	if err := conserve(h.Calls); err != nil {
		return err
	}
	return linearize(h.Calls)
}

// Draw writes a web page that shows how far the calls could be put in order.
func (h *QueuePair) Draw(page io.Writer) error { return draw(h.Calls, page) }
