package queueapi

import (
	"bytes"
	"math"
	"net/http"
	"time"

	"github.com/busq/busq/api/internal/decode"
	"github.com/busq/busq/api/internal/encode"
	"github.com/busq/busq/api/internal/problem"
	"github.com/busq/busq/api/internal/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

var (
	settingsFields = decode.Fields{"default_expiry", "history_retention"}
	// A policy may name its pattern, so that one read from the list can be put back.
	policyFields = decode.Fields{
		"default_expiry", "max_attempts", "retry_delay", "max_retry_delay", "max_messages", "ordered",
		"max_locked", "rate", "paused", "max_payload", "copy_only", "retain", "pattern",
	}
)

func ShowSettings(c *rest.Call) error {
	settings, err := c.Queue.Settings(c.Ctx)
	return answerSettings(c, settings, err)
}

func ChangeSettings(c *rest.Call) error {
	var change state.Configure
	c.Envelope(settingsFields, func(r *decode.Reader, field string) {
		if field == "default_expiry" {
			change.DefaultExpiry = new(decode.StoredExpiry(r.Duration(decode.AnyExpiry)))
		} else {
			change.HistoryRetention = new(r.Duration(decode.AnyDelay))
		}
	})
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

func SetPolicy(c *rest.Call) error {
	policy := state.Policy{Pattern: c.Param(0)}
	c.Envelope(policyFields, func(r *decode.Reader, field string) {
		switch field {
		case "default_expiry":
			policy.DefaultExpiry = new(decode.StoredExpiry(r.Duration(decode.AnyExpiry)))
		case "max_attempts":
			policy.MaxAttempts = new(int64(r.Number(0, math.MaxInt32)))
		case "retry_delay":
			policy.RetryDelay = new(r.Duration(decode.AnyDelay))
		case "max_retry_delay":
			policy.MaxRetryDelay = new(r.Duration(decode.AnyDelay))
		case "max_messages":
			policy.MaxMessages = new(int64(r.Number(0, math.MaxInt)))
		case "ordered":
			policy.Ordered = new(r.Flag())
		case "max_locked":
			policy.MaxLocked = new(int64(r.Number(0, math.MaxInt32)))
		case "rate":
			rate, err := wire.ParseRate(string(bytes.Trim(r.Value(), `"`)))
			if policy.Rate = (&state.Rate{Count: rate.Count, Per: time.Duration(rate.Per)}); err != nil {
				r.Place(problem.Invalid("%v", err))
			}
		case "paused":
			policy.Paused = new(r.Flag())
		case "max_payload":
			policy.MaxPayload = new(int64(r.Number(1, wire.MaxQueuePayloadBytes)))
		case "copy_only":
			policy.CopyOnly = new(r.Flag())
		case "retain":
			policy.Retain = new(r.Flag())
		case "pattern":
			if r.Text() != policy.Pattern {
				r.Reject("differs from the pattern in the path; leave it out")
			}
		}
	})
	if c.Err != nil {
		return c.Err
	}
	if err := c.Queue.SetPolicy(c.Ctx, c.Caller(), policy); err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, shownPolicy(policy))
}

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
	return new(wire.Duration(encode.Expiry(*d)))
}
