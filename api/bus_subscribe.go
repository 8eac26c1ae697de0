package api

import (
	"net/http"
	"unicode/utf8"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
)

const (
	// maxSubscriptionPatterns bounds the patterns of one subscription.
	maxSubscriptionPatterns = 1000
	// maxSubscriptionNameBytes bounds its name, and its group's.
	maxSubscriptionNameBytes = 200
)

var (
	subscribeFields   = fields{"patterns!", "group", "broadcasts", "queued", "requests", "retained", "name"}
	resubscribeFields = fields{"patterns!"}
)

func (a *API) subscribe(c *call) error {
	options := bus.Options{Broadcasts: true, Queued: true}
	c.envelope(subscribeFields, func(r *reader, field string) {
		switch field {
		case "patterns":
			options.Patterns = r.subscriptionPatterns()
		case "group":
			options.Group = r.text()
		case "broadcasts":
			options.Broadcasts = r.flag()
		case "queued":
			options.Queued = r.flag()
		case "requests":
			options.Requests = r.flag()
		case "retained":
			options.Retained = r.flag()
		case "name":
			options.Name = r.text()
		}
	})
	id, err := c.openSubscription(options)
	if err != nil {
		return err
	}
	return c.answer(http.StatusCreated, newBuffer().raw(`{"id":`).word(id).raw("}"))
}

func (r *reader) subscriptionPatterns() []string {
	patterns := r.texts(maxSubscriptionPatterns)
	for _, pattern := range patterns {
		r.receiveFrom(pattern)
	}
	return patterns
}

// openSubscription subscribes, unless the call's input has a fault.
func (c *call) openSubscription(options bus.Options) (id string, err error) {
	switch {
	case c.err != nil:
		return "", c.err
	case len(options.Patterns) == 0:
		return "", invalid("patterns is empty; give at least one")
	case len(options.Group) > maxSubscriptionNameBytes || len(options.Name) > maxSubscriptionNameBytes:
		return "", invalid("group and name are at most %d bytes each; shorten them", maxSubscriptionNameBytes)
	case !utf8.ValidString(options.Group):
		return "", invalid("group is not UTF-8; check its percent-encoding")
	case c.token.IsScreen() && (options.Group != "" || options.Requests):
		return "", problem(wire.CodeForbidden, "this token's role is %s, which may only watch; leave out group and requests, or use a device's token", c.token.Role)
	case options.Retained && (options.Group != "" || !options.Queued):
		return "", invalid("retained values are pushes, and each subscription hears them all; leave out group, and leave queued on")
	case options.Retained:
		return c.api.queue.SubscribeRetained(c.ctx, c.token.Context(), c.busCaller(), options)
	default:
		return c.api.bus.Subscribe(c.ctx, c.token.Context(), c.busCaller(), options)
	}
}

func (a *API) resubscribe(c *call) error {
	var patterns []string
	c.envelope(resubscribeFields, func(r *reader, _ string) { patterns = r.subscriptionPatterns() })
	if c.err != nil {
		return c.err
	}
	if err := a.bus.Resubscribe(c.ctx, c.busCaller(), c.param(0), patterns); err != nil {
		return err
	}
	return c.noContent()
}

func (a *API) unsubscribe(c *call) error {
	if err := a.bus.Unsubscribe(c.ctx, c.busCaller(), c.param(0)); err != nil {
		return err
	}
	return c.noContent()
}

func (a *API) listSubscriptions(c *call) error {
	var shown wire.Subscriptions
	for _, l := range a.bus.List(c.busCaller()) {
		shown.Subscriptions = append(shown.Subscriptions, wire.Subscription{
			ID: l.ID, Name: l.Name, Patterns: l.Patterns, Group: l.Group,
			Broadcasts: l.Broadcasts, Queued: l.Queued, Requests: l.Requests, Retained: l.Retained, Node: l.Node, By: l.By, Present: l.Present,
		})
	}
	return c.answerWith(http.StatusOK, shown)
}
