package wire

import (
	"cmp"
	"fmt"
	"maps"
	"math"
)

// Validate returns a *FieldError if a field of the policy is out of range. It leaves out the pattern.
func (p *Policy) Validate() error {
	if p.DefaultExpiry != nil && *p.DefaultExpiry <= 0 {
		return invalidField("default_expiry", "%q is too short; give at least 1ms, or never", *p.DefaultExpiry)
	}
	if p.MaxRun != nil && *p.MaxRun != 0 {
		if err := checkMaxRun(p.MaxRun); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkRetries(p.MaxAttempts, p.RetryDelay),
		checkRange("max_retry_delay", p.MaxRetryDelay, 0, MaxDuration),
		checkRange("max_messages", p.MaxMessages, 0, math.MaxInt64),
		checkRange("max_locked", p.MaxLocked, 0, math.MaxInt32),
		checkRange("max_payload", p.MaxPayload, 1, MaxQueuePayloadBytes),
	)
}

// checkRetries checks the fields that a policy and a draft both have.
func checkRetries(maxAttempts *int, retryDelay *Duration) error {
	return cmp.Or(checkRange("max_attempts", maxAttempts, 0, math.MaxInt32), checkRange("retry_delay", retryDelay, 0, MaxDuration))
}

func checkMaxRun(maxRun *Duration) error {
	if maxRun != nil && *maxRun < Duration(MinLease) {
		return invalidField("max_run", "%q is too short; give at least %s, or never", *maxRun, MinLease)
	}
	return nil
}

func checkRange[N int | int64 | Duration](field string, value *N, least, most N) error {
	if value != nil && (*value < least || *value > most) {
		return invalidField(field, "%v is out of range; give %v to %v", *value, least, most)
	}
	return nil
}

// Validate returns a *FieldError if no binding may have these fields. It leaves out the spelling of the patterns.
func (b *BindingSpec) Validate() error {
	if len(b.From) == 0 || len(b.From) > MaxBindingPatterns {
		return invalidField("from", "it has %d patterns; give 1 to %d", len(b.From), MaxBindingPatterns)
	}
	if b.WhenFull != "" && b.WhenFull != WhenFullRefuse && b.WhenFull != WhenFullSkip {
		return invalidField("when_full", "%.40q is not refuse or skip", b.WhenFull)
	}
	return nil
}

// scheduledFor is the entry of meta in which each run of a schedule gives its due time.
const scheduledFor = "scheduled-for"

// CheckScheduledMeta returns a *FieldError unless the meta of a schedule's message has room for the entry that each run
// adds. A worker can then pass the whole meta on in a push of its own.
func CheckScheduledMeta(meta map[string]string) error {
	if _, taken := meta[scheduledFor]; taken {
		return invalidField("meta", "it has %q, which each run sets; leave that out", scheduledFor)
	}
	entries := map[string]string{scheduledFor: TimeOf(1).String()}
	maps.Copy(entries, meta)
	if CheckMeta(entries) != nil {
		return &FieldError{Field: "meta", Code: CodeTooLarge, Reason: fmt.Sprintf(
			"with %q, which each run adds, it is at most %d entries and %d bytes in all", scheduledFor, MaxMetaEntries,
			MaxMetaBytes)}
	}
	return nil
}
