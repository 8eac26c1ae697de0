package codec

import (
	"cmp"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

// storedRules returns the rules that a draft gives its message, in the queue's form.
func storedRules(d *wire.Draft) (own state.OwnRules) {
	if d.MaxAttempts != nil {
		own.MaxAttempts = cmp.Or(int64(*d.MaxAttempts), state.Off)
	}
	if d.RetryDelay != nil {
		own.RetryDelay = cmp.Or(time.Duration(*d.RetryDelay), state.Off)
	}
	if d.MaxRun != nil {
		own.MaxRun = StoredExpiry(time.Duration(*d.MaxRun))
	}
	return own
}

// showRules is the reverse of storedRules.
func showRules(own state.OwnRules, d *wire.Draft) {
	if own.MaxAttempts != 0 {
		d.MaxAttempts = new(int(max(own.MaxAttempts, 0)))
	}
	if own.RetryDelay != 0 {
		d.RetryDelay = new(wire.Duration(max(own.RetryDelay, 0)))
	}
	if own.MaxRun != 0 {
		d.MaxRun = new(wire.Duration(Expiry(own.MaxRun)))
	}
}

// ownRules appends the fields for the rules that a message was pushed with.
func (b *Buffer) ownRules(own state.OwnRules) *Buffer {
	if !own.IsSet() {
		return b
	}
	var shown wire.Draft
	showRules(own, &shown)
	if shown.MaxAttempts != nil {
		b.Raw(`,"max_attempts":`).Number(int64(*shown.MaxAttempts))
	}
	if shown.RetryDelay != nil {
		b.Raw(`,"retry_delay":`).Word(shown.RetryDelay.String())
	}
	if shown.MaxRun != nil {
		b.Raw(`,"max_run":`).Word(shown.MaxRun.String())
	}
	return b
}

// Progress reads and checks a message's progress, and returns it as a slice of the body.
func (r *Reader) Progress() []byte {
	progress := r.payloadUpTo(wire.MaxBodyBytes)
	if len(progress) > wire.MaxProgressBytes {
		r.Reject("it has %d bytes; give JSON of at most %d bytes", len(progress), wire.MaxProgressBytes)
	}
	return progress
}

// Status appends a message's status.
func (b *Buffer) Status(status *state.Status) *Buffer {
	b.Raw(`{"state":`).Word(status.State).Raw(`,"attempts":`).Number(int64(status.Attempts))
	b.OptionalJSON(`,"progress":`, status.Progress).optionalText(`,"reason":`, status.Reason).ChildCounts(status.Children)
	return b.OptionalJSON(`,"result":`, status.Result).Raw(`,"cursor":`).Word(status.Cursor).Raw("}")
}
