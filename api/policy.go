package api

import (
	"bytes"
	"math"
	"net/http"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

var (
	settingsFields = fields{"default_expiry", "history_retention"}
	// A policy may name its pattern, so that one read from the list can be put back.
	policyFields = fields{
		"default_expiry", "max_attempts", "retry_delay", "max_retry_delay", "max_messages", "ordered",
		"max_locked", "rate", "paused", "max_payload", "copy_only", "retain", "pattern",
	}
)

func (a *API) showSettings(c *call) error { return c.answerSettings(a.queue.Settings(c.ctx)) }

func (a *API) changeSettings(c *call) error {
	var change state.Configure
	c.envelope(settingsFields, func(r *reader, field string) {
		if field == "default_expiry" {
			change.DefaultExpiry = new(storedExpiry(r.duration(anyExpiry)))
		} else {
			change.HistoryRetention = new(r.duration(anyDelay))
		}
	})
	if c.err != nil {
		return c.err
	}
	return c.answerSettings(a.queue.Configure(c.ctx, change))
}

func (c *call) answerSettings(settings state.Settings, err error) error {
	if err != nil {
		return err
	}
	return c.answerWith(http.StatusOK, wire.Settings{
		DefaultExpiry: shownDuration(&settings.DefaultExpiry), HistoryRetention: shownDuration(&settings.HistoryRetention),
	})
}

func (a *API) listPolicies(c *call) error {
	policies, err := a.queue.Policies(c.ctx, c.caller())
	if err != nil {
		return err
	}
	var shown wire.Policies
	for _, policy := range policies {
		shown.Policies = append(shown.Policies, shownPolicy(policy))
	}
	return c.answerWith(http.StatusOK, shown)
}

func (a *API) setPolicy(c *call) error {
	policy := state.Policy{Pattern: c.param(0)}
	c.envelope(policyFields, func(r *reader, field string) {
		switch field {
		case "default_expiry":
			policy.DefaultExpiry = new(storedExpiry(r.duration(anyExpiry)))
		case "max_attempts":
			policy.MaxAttempts = new(int64(r.number(0, math.MaxInt32)))
		case "retry_delay":
			policy.RetryDelay = new(r.duration(anyDelay))
		case "max_retry_delay":
			policy.MaxRetryDelay = new(r.duration(anyDelay))
		case "max_messages":
			policy.MaxMessages = new(int64(r.number(0, math.MaxInt)))
		case "ordered":
			policy.Ordered = new(r.flag())
		case "max_locked":
			policy.MaxLocked = new(int64(r.number(0, math.MaxInt32)))
		case "rate":
			rate, err := wire.ParseRate(string(bytes.Trim(r.value(), `"`)))
			if policy.Rate = (&state.Rate{Count: rate.Count, Per: time.Duration(rate.Per)}); err != nil {
				r.place(invalid("%v", err))
			}
		case "paused":
			policy.Paused = new(r.flag())
		case "max_payload":
			policy.MaxPayload = new(int64(r.number(1, wire.MaxQueuePayloadBytes)))
		case "copy_only":
			policy.CopyOnly = new(r.flag())
		case "retain":
			policy.Retain = new(r.flag())
		case "pattern":
			if r.text() != policy.Pattern {
				r.reject("differs from the pattern in the path; leave it out")
			}
		}
	})
	if c.err != nil {
		return c.err
	}
	if err := a.queue.SetPolicy(c.ctx, c.caller(), policy); err != nil {
		return err
	}
	return c.answerWith(http.StatusOK, shownPolicy(policy))
}

func (a *API) deletePolicy(c *call) error {
	if err := a.queue.DeletePolicy(c.ctx, c.caller(), c.param(0)); err != nil {
		return err
	}
	return c.noContent()
}

func shownPolicy(policy state.Policy) wire.Policy {
	shown := wire.Policy{
		Pattern: policy.Pattern, DefaultExpiry: shownDuration(policy.DefaultExpiry), RetryDelay: shownDuration(policy.RetryDelay),
		MaxRetryDelay: shownDuration(policy.MaxRetryDelay), MaxMessages: policy.MaxMessages, Ordered: policy.Ordered,
		MaxLocked: policy.MaxLocked, Paused: policy.Paused, MaxPayload: policy.MaxPayload, CopyOnly: policy.CopyOnly, Retain: policy.Retain,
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
	return new(wire.Duration(shownExpiry(*d)))
}
