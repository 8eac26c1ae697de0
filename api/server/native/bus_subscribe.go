package native

import (
	"net/http"
	"unicode/utf8"

	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
	"github.com/busq/busq/log/problem"
)

// maxSubscriptionNameBytes bounds a subscription's name, and its group's.
const maxSubscriptionNameBytes = 200

// Subscribe makes a subscription that outlives the call.
func Subscribe(c *rest.Call) error {
	var given wire.Subscribe
	c.Decode(&given)
	id, err := openSubscription(c, bus.Options{
		Patterns:   allowedPatterns(c, given.Patterns),
		Group:      given.Group,
		Name:       given.Name,
		Requests:   given.Requests,
		Retained:   given.Retained,
		Broadcasts: given.Broadcasts == nil || *given.Broadcasts,
		Queued:     given.Queued == nil || *given.Queued,
	})
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusCreated, wire.Subscribed{ID: id})
}

// allowedPatterns fails the call unless its token may receive from all the patterns.
func allowedPatterns(c *rest.Call, patterns []string) []string {
	for _, pattern := range patterns {
		c.ReceiveFrom(pattern)
	}
	return patterns
}

// openSubscription subscribes, unless the call's input has a fault.
func openSubscription(c *rest.Call, options bus.Options) (id string, err error) {
	switch {
	case c.Err != nil:
		return "", c.Err
	case len(options.Patterns) == 0:
		return "", problem.Invalid("patterns is empty; give at least one")
	case len(options.Group) > maxSubscriptionNameBytes || len(options.Name) > maxSubscriptionNameBytes:
		return "", problem.Invalid("group and name are at most %d bytes each; shorten them", maxSubscriptionNameBytes)
	case !utf8.ValidString(options.Group):
		return "", problem.Invalid("group is not UTF-8; check its percent-encoding")
	case c.Token.IsScreen() && (options.Group != "" || options.Requests):
		return "", problem.New(wire.CodeForbidden,
			"this token's role is %s, which may only watch; leave out group and requests, or use a device's token",
			c.Token.Role)
	case options.Retained && (options.Group != "" || !options.Queued):
		return "", problem.Invalid("retained values are pushes, and each subscription hears them all; leave out group, and leave queued on")
	case options.Retained:
		return c.Queue.SubscribeRetained(c.Ctx, c.Token.Life(), busCaller(c), options)
	default:
		return c.Bus.Subscribe(c.Ctx, c.Token.Life(), busCaller(c), options)
	}
}

// Resubscribe replaces a subscription's patterns.
func Resubscribe(c *rest.Call) error {
	var given wire.Patterns
	c.Decode(&given)
	if given.Patterns == nil {
		c.Fail(problem.Invalid(`the body needs the field "patterns"`))
	}
	patterns := allowedPatterns(c, given.Patterns)
	if c.Err != nil {
		return c.Err
	}
	if err := c.Bus.Resubscribe(c.Ctx, busCaller(c), c.Param(0), patterns); err != nil {
		return err
	}
	return c.NoContent()
}

// Unsubscribe ends a subscription.
func Unsubscribe(c *rest.Call) error {
	if err := c.Bus.Unsubscribe(c.Ctx, busCaller(c), c.Param(0)); err != nil {
		return err
	}
	return c.NoContent()
}

// ListSubscriptions answers with the project's subscriptions that the token may see.
func ListSubscriptions(c *rest.Call) error {
	var shown wire.Subscriptions
	for _, l := range c.Bus.List(busCaller(c)) {
		shown.Subscriptions = append(shown.Subscriptions, wire.Subscription{
			ID: l.ID, Name: l.Name, Patterns: l.Patterns, Group: l.Group, Node: l.Node, By: l.By, Present: l.Present,
			Broadcasts: l.Broadcasts, Queued: l.Queued, Requests: l.Requests, Retained: l.Retained,
		})
	}
	return c.AnswerJSON(http.StatusOK, shown)
}
