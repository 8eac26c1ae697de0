package workload

import (
	"context"
	"strings"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

const otherProject = "other"

// An isolation lane has two projects send, push, listen and take on one subject. Each payload names its sender's project.
type isolation struct {
	check.Isolation
	lane *Lane
}

func newIsolation(l *Lane) (script, check.History) {
	i := &isolation{lane: l}
	return i, &i.Isolation
}

func (i *isolation) race(ctx context.Context) error {
	return i.lane.race(ctx, 100*time.Millisecond, i.send, i.send, i.listen, i.take)
}

// finish purges the other project's queue. The lane cleans up the default project by itself.
func (i *isolation) finish(ctx context.Context) error {
	purge := rest.Delete(i.lane.path("q") + "?state=all")
	purge.Project = otherProject
	return i.lane.retry(ctx, purge, nil)
}

func (c *client) pickProject() string { return pick(c.random, wire.DefaultProject, otherProject) }

func (i *isolation) send(ctx context.Context, c *client) error {
	bus := "/v1/bus/" + i.lane.subject("q")
	// The last release lets a message of the default scope cross to other projects.
	if !i.lane.target.Upgraded {
		bus += "?scope=project"
	}
	project := c.pickProject()
	request := rest.Post(pick(c.random, bus, bus, i.lane.path("q")+"/messages"), project)
	request.Project = project
	_, err := c.call(ctx, request, nil)
	return err
}

func (i *isolation) take(ctx context.Context, c *client) error {
	request := rest.Post(i.lane.path("*")+"/take?max=10", nil)
	request.Project = c.pickProject()
	var taken wire.Messages
	call, err := c.call(ctx, request, &taken)
	for _, m := range taken.Messages {
		i.note(call.Span, m.Payload, request.Project)
	}
	return err
}

func (i *isolation) listen(ctx context.Context, c *client) error {
	project := c.pickProject()
	made, polls, err := c.subscribe(ctx, project, wire.Subscribe{Patterns: []string{i.lane.subject("*")}})
	for _, poll := range polls {
		for _, m := range poll.Messages {
			i.note(made, m.Payload, project)
		}
	}
	return err
}

func (i *isolation) note(when check.Span, payload []byte, receiver string) {
	record(i.lane, &i.Deliveries, check.Delivery{Span: when, From: strings.Trim(string(payload), `"`), To: receiver})
}
