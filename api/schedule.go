package api

import (
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

var (
	scheduleFields = fields{"message!", "cron", "every", "timezone"}
	anyInterval    = span{wire.MinEvery, time.Duration(wire.MaxDuration)}
)

func (a *API) setSchedule(c *call) error {
	var timing state.Timing
	var message state.Draft
	c.envelope(scheduleFields, func(r *reader, field string) {
		switch field {
		case "message":
			message = r.draft(draftFields)
			r.place(checkScheduledMeta(message.Meta))
		case "cron":
			timing.Cron = r.text()
		case "every":
			timing.Every = r.duration(anyInterval)
		case "timezone":
			timing.Timezone = r.text()
		}
	})
	if c.err != nil {
		return c.err
	}
	return c.answerSchedule(a.queue.SetSchedule(c.ctx, c.caller(), c.param(0), timing, message))
}

// checkScheduledMeta keeps room for the entry that each run adds, so that a worker can pass the whole meta on.
func checkScheduledMeta(meta []byte) error {
	entries := map[string]string{}
	if len(meta) == 0 || json.Unmarshal(meta, &entries) != nil {
		return nil
	}
	if _, taken := entries[state.ScheduledFor]; taken {
		return invalid("meta has %q, which each run sets; leave it out", state.ScheduledFor)
	}
	entries[state.ScheduledFor] = wire.TimeOf(1).String()
	if _, err := encodeMeta(entries); err != nil {
		return problem(wire.CodeTooLarge, "with %q, which each run adds, %s", state.ScheduledFor, errMetaTooLarge.Detail)
	}
	return nil
}

func (a *API) showSchedule(c *call) error {
	return c.answerSchedule(a.queue.Schedule(c.ctx, c.caller(), c.param(0)))
}

func (c *call) answerSchedule(schedule state.Schedule, err error) error {
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, newBuffer().schedule(&schedule))
}

func (a *API) listSchedules(c *call) error {
	after, limit := c.afterName(), c.limit(wire.DefaultPageSize)
	if c.err != nil {
		return c.err
	}
	page, err := a.queue.Schedules(c.ctx, c.caller(), after, limit)
	if err != nil {
		return err
	}
	answer := newBuffer().raw(`{"schedules":[`)
	for i := range page.Schedules {
		answer.comma(i).schedule(&page.Schedules[i])
	}
	return c.answer(http.StatusOK, answer.raw("]").next(page.Next).raw("}"))
}

func (a *API) deleteSchedule(c *call) error {
	if err := a.queue.DeleteSchedule(c.ctx, c.caller(), c.param(0)); err != nil {
		return err
	}
	return c.noContent()
}

func (b *buffer) schedule(s *state.Schedule) *buffer {
	b.skew = 0 // its times are by the wall clocks already
	b.raw(`{"name":`).word(s.Name).optionalText(`,"cron":`, s.Cron)
	if s.Every != 0 {
		b.raw(`,"every":`).word(wire.Duration(s.Every).String())
	}
	b.raw(`,"timezone":`).text(s.Timezone).raw(`,"message":`).draft(&s.Message).optionalText(`,"by":`, s.By)
	b.raw(`,"next_at":`).time(s.NextAt).raw(`,"last_at":`).time(s.LastAt).raw(`,"last_error":`)
	if s.LastError == "" {
		return b.raw("null}")
	}
	return b.text(s.LastError).raw("}")
}
