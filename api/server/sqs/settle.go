package sqs

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

var (
	errReceiptExpired = invalidParameter.fault("The value for parameter ReceiptHandle is invalid. " +
		"Reason: The receipt handle has expired.")
	errMessageGone = invalidParameter.fault("The value for parameter ReceiptHandle is invalid. " +
		"Reason: Message does not exist or is not available for visibility timeout change.")
	errNotInflight = messageNotInflight.fault("The message is not in flight: its visibility timeout has ended.")
)

// A settlement is a message to delete, or whose visibility is to change.
type settlement struct {
	entryID
	ReceiptHandle     string
	VisibilityTimeout *int
}

type settleInput struct {
	queueInput
	settlement
}

type deleteBatchInput struct {
	queueInput
	Entries []settlement `xml:"DeleteMessageBatchRequestEntry"`
}

type deleteBatchOutput struct {
	Successful []entryID     `json:",omitempty" xml:"DeleteMessageBatchResultEntry"`
	Failed     []failedEntry `json:",omitempty" xml:"BatchResultErrorEntry"`
}

type visibilityBatchInput struct {
	queueInput
	Entries []settlement `xml:"ChangeMessageVisibilityBatchRequestEntry"`
}

type visibilityBatchOutput struct {
	Successful []entryID     `json:",omitempty" xml:"ChangeMessageVisibilityBatchResultEntry"`
	Failed     []failedEntry `json:",omitempty" xml:"BatchResultErrorEntry"`
}

func (h *Handler) deleteMessage(ctx context.Context, c *Call, in *settleInput) (none, error) {
	return none{}, h.settleOne(ctx, c, state.Delete, in)
}

func (h *Handler) changeVisibility(ctx context.Context, c *Call, in *settleInput) (none, error) {
	if in.VisibilityTimeout == nil {
		return none{}, missing("VisibilityTimeout")
	}
	return none{}, h.settleOne(ctx, c, state.Extend, in)
}

func (h *Handler) deleteMessageBatch(ctx context.Context, c *Call, in *deleteBatchInput) (out deleteBatchOutput, err error) {
	out.Successful, out.Failed, err = h.settleBatch(ctx, c, state.Delete, in.queueInput, in.Entries)
	return out, err
}

func (h *Handler) changeVisibilityBatch(
	ctx context.Context, c *Call, in *visibilityBatchInput,
) (out visibilityBatchOutput, err error) {
	out.Successful, out.Failed, err = h.settleBatch(ctx, c, state.Extend, in.queueInput, in.Entries)
	return out, err
}

func (h *Handler) settleOne(ctx context.Context, c *Call, verb state.Verb, in *settleInput) error {
	faults, err := h.settle(ctx, c, verb, in.queueInput, []settlement{in.settlement})
	return cmp.Or(err, faults[0])
}

func (h *Handler) settleBatch(
	ctx context.Context, c *Call, verb state.Verb, from queueInput, entries []settlement,
) (done []entryID, failed []failedEntry, err error) {
	if err := checkBatch(entries); err != nil {
		return nil, nil, err
	}
	faults, err := h.settle(ctx, c, verb, from, entries)
	done = make([]entryID, 0, len(entries))
	for i, entry := range entries {
		if faults[i] != nil {
			failed = append(failed, failure(entry.entryID, faults[i]))
		} else {
			done = append(done, entry.entryID)
		}
	}
	return done, failed, err
}

// settle deletes messages or changes their visibility, and returns an error or nil for each entry. Entries that have the
// same timeout share one command.
func (h *Handler) settle(ctx context.Context, c *Call, verb state.Verb, from queueInput, entries []settlement) ([]error, error) {
	faults := make([]error, len(entries))
	return faults, h.withQueue(ctx, c, from, fromCache, func(q *declaredQueue) error {
		byTimeout := map[int][]string{}
		for i, entry := range entries {
			timeout := 0
			if verb == state.Extend {
				timeout = valueOr(entry.VisibilityTimeout, q.visibilitySeconds)
			}
			timeoutErr := checkRange("VisibilityTimeout", timeout, 0, maxVisibilitySeconds)
			faults[i] = cmp.Or(timeoutErr, h.checkReceipt(c, entry.ReceiptHandle))
			if faults[i] == nil {
				byTimeout[timeout] = append(byTimeout[timeout], entry.ReceiptHandle)
			}
		}
		for _, timeout := range slices.Sorted(maps.Keys(byTimeout)) {
			// In a standard queue a receipt holds until its message is received again. In a FIFO queue it ends with the timeout.
			call := queue.SettleCall{
				Caller: c.Caller, Verb: verb, Queue: q.Subject, Current: q.fifo, Receipts: byTimeout[timeout],
				Lease: seconds(timeout),
			}
			settled, err := h.service.Settle(ctx, call)
			if hasCode(err, wire.CodeLockLost) { // A leader of the last release refuses a call in which no receipt holds.
				settled.Failed = call.Receipts
			} else if err != nil {
				return err
			}
			for i, entry := range entries {
				if faults[i] == nil && slices.Contains(settled.Failed, entry.ReceiptHandle) {
					faults[i] = staleReceiptFault(verb, q.fifo, slices.Contains(settled.Gone, entry.ReceiptHandle))
				}
			}
		}
		return nil
	})
}

// staleReceiptFault returns AWS's answer to a receipt that no longer holds its message. gone means that the message has
// left the queue. A nil answer is a success that has changed nothing.
func staleReceiptFault(verb state.Verb, fifo, gone bool) error {
	switch {
	case verb == state.Extend && gone:
		return errMessageGone
	case !fifo:
		return nil
	case verb == state.Extend:
		return errNotInflight
	default:
		return errReceiptExpired
	}
}

func (h *Handler) checkReceipt(c *Call, receipt string) error {
	switch {
	case receipt == "":
		return missing("ReceiptHandle")
	case !h.service.IsReceipt(c.Caller.Project, receipt):
		return receiptIsInvalid.fault("The input receipt handle %.80q is not a valid receipt handle.", receipt)
	default:
		return nil
	}
}
