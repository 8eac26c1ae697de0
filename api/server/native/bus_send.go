package native

import (
	"net/http"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
	"github.com/busq/busq/log/problem"
)

var (
	sendBatchFields = codec.Fields{"messages!"}
	sendFields      = codec.Fields{"subject!", "payload!", "scope", "meta", "hops"}
)

// busCaller describes the call's token to the bus.
func busCaller(c *rest.Call) bus.Caller {
	return bus.Caller{
		Project:    c.Project,
		TokenID:    c.Token.ID,
		Name:       c.Token.Name,
		Receive:    c.Token.Receive,
		Broadcasts: c.Token.Broadcasts,
		Screen:     c.Token.IsScreen(),
	}
}

// isScopeAll reads the scope that a call names, and checks that its token may use it.
func isScopeAll(c *rest.Call, scope string) (bool, error) {
	switch {
	case wire.Scope(scope) == wire.ScopeProject:
		return false, nil
	case wire.Scope(scope) != wire.ScopeAll:
		return false, problem.Invalid("scope is %.40q; it must be all or project", scope)
	case !c.Token.Broadcasts:
		return false, problem.New(wire.CodeForbidden,
			"this token has broadcasts off, so it may not use scope all; leave out scope")
	default:
		return true, nil
	}
}

// newMessage returns a message that has only what the call's token decides: its sender and its default scope.
func newMessage(c *rest.Call) bus.Message {
	return bus.Message{By: c.Token.Name, Broadcast: c.Token.Broadcasts}
}

// singleSend reads the message of a call whose body is the payload.
func singleSend(c *rest.Call) bus.Message {
	name := c.Param(0)
	c.Fail(c.MaySend(name))
	m := newMessage(c)
	m.Subject = name
	m.Hops = c.Hops()
	m.Meta = c.Meta()
	m.Payload = c.Payload(wire.MaxPayloadBytes)
	if c.Has("scope") {
		var err error
		m.Broadcast, err = isScopeAll(c, c.Text("scope", ""))
		c.Fail(err)
	}
	return m
}

// spend returns the fault in the call's input, if there is one. Otherwise it charges the messages to the token's rate limit.
func spend(c *rest.Call, messages int) error {
	if c.Err != nil {
		return c.Err
	}
	return c.Token.Spend(messages)
}

// Send sends one message on the bus.
func Send(c *rest.Call) error {
	m := singleSend(c)
	if err := spend(c, 1); err != nil {
		return err
	}
	receivers := c.Bus.Send(c.Ctx, c.Project, []bus.Message{m})
	return c.Answer(http.StatusAccepted, codec.NewBuffer().Raw(`{"receivers":`).Number(int64(receivers[0])).Raw("}"))
}

// SendBatch sends several messages on the bus, in order.
func SendBatch(c *rest.Call) error {
	messages := make([]bus.Message, 0, codec.LikelyMessages(c.Body))
	c.Envelope(sendBatchFields, func(r *codec.Reader, _ string) {
		r.List(wire.MaxBatch, func() { messages = append(messages, readMessage(c, r)) })
	})
	if len(messages) == 0 {
		c.Fail(problem.Invalid("messages is empty; send at least one"))
	}
	if err := spend(c, len(messages)); err != nil {
		return err
	}
	answer := codec.NewBuffer().Raw(`{"receivers":[`)
	counts := c.Bus.Send(c.Ctx, c.Project, messages)
	for i, receivers := range counts {
		answer.Comma(i).Number(int64(receivers))
	}
	return c.Answer(http.StatusAccepted, answer.Raw("]}"))
}

func readMessage(c *rest.Call, r *codec.Reader) bus.Message {
	m := newMessage(c)
	r.Object(sendFields, func(field string) { readField(c, r, &m, field) })
	return m
}

func readField(c *rest.Call, r *codec.Reader, m *bus.Message, field string) {
	switch field {
	case "subject":
		m.Subject = r.SendTo()
	case "payload":
		m.Payload = r.Payload()
	case "scope":
		var err error
		m.Broadcast, err = isScopeAll(c, string(r.Unquoted()))
		r.Place(err)
	case "meta":
		m.Meta = r.Meta()
	case "hops":
		m.Hops = r.Hops()
	}
}
