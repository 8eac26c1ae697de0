package scenarios

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// manage performs the commands that inspect, fix or set rules.
func (a *goActor) manage(ctx context.Context, c command) (r report, err error) {
	var count int64
	switch c.Op {
	case "peek":
		page, err := a.PeekEntity(ctx, c.Subject, c.Entity, c.State, client.Page{})
		return a.received(page.Messages, err)
	case "purge":
		count, err = a.PurgeEntity(ctx, c.Subject, c.Entity, c.State)
	case "redrive":
		count, err = a.Redrive(ctx, c.Subject, client.RedriveOptions{Entity: c.Entity})
	case "move":
		count, err = a.Move(ctx, c.Subject, client.MoveOptions{
			To: c.To, State: c.State, Entity: c.Entity, Since: c.Since, Keep: c.Keep,
		})
	case "import":
		r.IDs, err = a.Import(ctx, each(c.Drafts, wireDraft), "")
	case "setPolicy":
		policy := wire.Policy{
			Pattern: c.Subject, MaxLocked: ifSet(c.MaxLocked), Paused: ifSet(c.Paused),
			MaxPayload: ifSet(c.MaxPayload), CopyOnly: ifSet(c.CopyOnly), Retain: ifSet(c.Retain),
		}
		if rate, err := wire.ParseRate(c.Rate); err == nil {
			policy.Rate = &rate
		}
		_, err = a.SetPolicy(ctx, policy)
	case "deletePolicy":
		err = a.DeletePolicy(ctx, c.Subject)
	case "setSchedule":
		spec := wire.ScheduleSpec{
			Cron: c.Cron, Every: wire.Duration(milliseconds(c.EveryMs)), Timezone: c.Timezone, Paused: c.Paused,
			Message: wireDraft(c.Drafts[0]),
		}
		_, err = a.SetSchedule(ctx, c.ID, spec)
	case "deleteSchedule":
		err = a.DeleteSchedule(ctx, c.ID)
	case "setBinding":
		_, err = a.SetBinding(ctx, c.Subject, wire.BindingSpec{From: c.From, WhenFull: c.WhenFull})
	case "deleteBinding":
		err = a.DeleteBinding(ctx, c.Subject)
	case "setProject":
		_, err = a.SetProject(ctx, c.ID, wire.ProjectSpec{MaxBytes: c.MaxBytes})
	default:
		r.Rows, err = a.list(ctx, c)
	}
	r.Count = int(count)
	return r, err
}

func (a *goActor) list(ctx context.Context, c command) ([][]any, error) {
	first := client.Page{Max: c.Max}
	switch c.Op {
	case "queues":
		page, err := a.QueuesHolding(ctx, "", c.State, first)
		return each(page.Queues, func(q wire.Queue) []any { return []any{q.Subject, q.Dead} }), err
	case "policies":
		policies, err := a.Policies(ctx)
		return each(policies, func(p wire.Policy) []any {
			return []any{p.Pattern, p.MaxLocked, p.Rate, p.Paused, p.MaxPayload}
		}), err
	case "schedules":
		page, err := a.Schedules(ctx, first)
		return each(page.Schedules, func(s wire.Schedule) []any {
			return []any{s.Name, s.Cron, s.Timezone, max(s.NextAt.Unix(), 0), string(s.Message.Payload), s.Paused}
		}), err
	case "bindings":
		page, err := a.Bindings(ctx, first)
		return each(page.Bindings, func(b wire.Binding) []any { return []any{b.Subject, b.From, b.WhenFull} }), err
	case "consumers":
		page, err := a.Consumers(ctx, c.Subject, first)
		return each(page.Consumers, func(c wire.Consumer) []any { return []any{c.By, c.Pattern, c.Waiting} }), err
	case "projects":
		page, err := a.Projects(ctx, first)
		return each(page.Projects, func(p wire.Project) []any { return []any{p.Name, p.Totals.Ready, p.MaxBytes} }), err
	}
	return nil, fmt.Errorf("no such command: %s", c.Op)
}

func wireDraft(c command) wire.Draft {
	return wire.Draft{
		Subject: c.Subject, Payload: json.RawMessage(c.Payload), Binary: c.Binary, Entity: c.Entity, IfWaiting: c.IfWaiting,
		Dead: c.Dead, Reason: c.Reason, Origin: c.Origin, ExpiresAt: wire.Time{Time: c.ExpiresAt},
	}
}

func each[From, To any](all []From, convert func(From) To) []To {
	var converted []To
	for _, one := range all {
		converted = append(converted, convert(one))
	}
	return converted
}

func ifSet[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
