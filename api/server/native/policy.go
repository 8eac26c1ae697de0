package native

import (
	"net/http"
	"time"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
)

// ShowSettings serves GET /v1/settings.
func ShowSettings(c *rest.Call) error {
	settings, err := c.Queue.Settings(c.Ctx)
	return answerSettings(c, settings, err)
}

// ChangeSettings serves PATCH /v1/settings.
func ChangeSettings(c *rest.Call) error {
	var given wire.Settings
	c.Decode(&given)
	change := state.Configure{
		DefaultExpiry:    c.DurationField("default_expiry", given.DefaultExpiry, codec.AnyExpiry),
		HistoryRetention: c.DurationField("history_retention", given.HistoryRetention, codec.AnyDelay),
	}
	if c.Err != nil {
		return c.Err
	}
	settings, err := c.Queue.Configure(c.Ctx, change)
	return answerSettings(c, settings, err)
}

func answerSettings(c *rest.Call, settings state.Settings, err error) error {
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, wire.Settings{
		DefaultExpiry: shownDuration(&settings.DefaultExpiry), HistoryRetention: shownDuration(&settings.HistoryRetention),
	})
}

// ListPolicies serves GET /v1/policies.
func ListPolicies(c *rest.Call) error {
	policies, err := c.Queue.Policies(c.Ctx, c.Caller())
	if err != nil {
		return err
	}
	var shown wire.Policies
	for _, policy := range policies {
		shown.Policies = append(shown.Policies, shownPolicy(policy))
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

// SetPolicy serves PUT /v1/policies/{pattern}.
func SetPolicy(c *rest.Call) error {
	policy := readPolicy(c)
	if c.Err != nil {
		return c.Err
	}
	if err := c.Queue.SetPolicy(c.Ctx, c.Caller(), policy); err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, shownPolicy(policy))
}

func readPolicy(c *rest.Call) state.Policy {
	var given wire.Policy
	c.Decode(&given)
	c.Fail(given.Validate())
	policy := state.Policy{
		Pattern: c.Param(0), DefaultExpiry: c.DurationField("default_expiry", given.DefaultExpiry, codec.AnyExpiry),
		RetryDelay:    c.DurationField("retry_delay", given.RetryDelay, codec.AnyDelay),
		MaxRetryDelay: c.DurationField("max_retry_delay", given.MaxRetryDelay, codec.AnyDelay),
		MaxMessages:   given.MaxMessages, Ordered: given.Ordered, MaxLocked: given.MaxLocked, Paused: given.Paused,
		MaxPayload: given.MaxPayload, CopyOnly: given.CopyOnly, Retain: given.Retain,
	}
	if given.MaxAttempts != nil {
		policy.MaxAttempts = new(int64(*given.MaxAttempts))
	}
	if given.MaxRun != nil {
		policy.MaxRun = new(codec.StoredExpiry(time.Duration(*given.MaxRun)))
	}
	if given.Rate != nil {
		policy.Rate = &state.Rate{Count: given.Rate.Count, Per: time.Duration(given.Rate.Per)}
	}
	// A policy may name its pattern, so that one read from the list can be put back.
	if given.Pattern != "" && given.Pattern != policy.Pattern {
		c.Fail(problem.Invalid("pattern differs from the pattern in the path; leave it out"))
	}
	return policy
}

// DeletePolicy serves DELETE /v1/policies/{pattern}.
func DeletePolicy(c *rest.Call) error {
	if err := c.Queue.DeletePolicy(c.Ctx, c.Caller(), c.Param(0)); err != nil {
		return err
	}
	return c.NoContent()
}

func shownPolicy(policy state.Policy) wire.Policy {
	shown := wire.Policy{
		Pattern: policy.Pattern, DefaultExpiry: shownDuration(policy.DefaultExpiry), RetryDelay: shownDuration(policy.RetryDelay),
		MaxRetryDelay: shownDuration(policy.MaxRetryDelay), MaxMessages: policy.MaxMessages, Ordered: policy.Ordered,
		MaxLocked: policy.MaxLocked, Paused: policy.Paused, MaxPayload: policy.MaxPayload, CopyOnly: policy.CopyOnly,
		Retain: policy.Retain, MaxRun: shownDuration(policy.MaxRun),
	}
	if policy.Rate != nil && policy.Rate.Count > 0 {
		shown.Rate = &wire.Rate{Count: policy.Rate.Count, Per: wire.Duration(policy.Rate.Per)}
	}
	if policy.MaxAttempts != nil {
		shown.MaxAttempts = new(int(*policy.MaxAttempts))
	}
	return shown
}

func shownDuration(d *time.Duration) *wire.Duration {
	if d == nil {
		return nil
	}
	return new(wire.Duration(codec.Expiry(*d)))
}
