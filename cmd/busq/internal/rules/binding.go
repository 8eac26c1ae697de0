package rules

import (
	"context"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue"
)

var bindings = &kind{
	name:    "binding",
	section: "bindings",
	newRule: func() rule { return &bindingRule{} },
	list:    listBindings,
	delete:  (*client.Client).DeleteBinding,
}

type bindingRule struct {
	Subject string `json:"subject"`
	wire.BindingSpec
}

func listBindings(ctx context.Context, c *client.Client, page client.Page) (rules []rule, next *string, err error) {
	answer, err := c.Bindings(ctx, page)
	for _, binding := range answer.Bindings {
		rules = append(rules, &bindingRule{Subject: binding.Subject, BindingSpec: binding.BindingSpec})
	}
	return rules, answer.Next, err
}

func (b *bindingRule) validate() error {
	if err := subject.Check(b.Subject); err != nil {
		return err
	}
	for _, pattern := range b.From {
		if err := subject.CheckPattern(pattern); err != nil {
			return err
		}
	}
	return b.Validate()
}

func (b *bindingRule) normalize() { unsetIfDefault(&b.WhenFull, wire.WhenFullRefuse) }

func (b *bindingRule) checkRights(caller *queue.Caller) error {
	for _, pattern := range b.From {
		if err := caller.MayReceive(pattern); err != nil {
			return err
		}
	}
	return caller.MaySend(b.Subject)
}

func (b *bindingRule) set(ctx context.Context, c *client.Client) error {
	_, err := c.SetBinding(ctx, b.Subject, b.BindingSpec)
	return err
}
