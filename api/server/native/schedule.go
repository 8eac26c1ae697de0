package native

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

var scheduleFields = codec.Fields{"message!", "cron", "every", "timezone", "paused"}

// SetSchedule serves PUT /v1/schedules/{name}.
func SetSchedule(c *rest.Call) error {
	var spec queue.ScheduleSpec
	c.Envelope(scheduleFields, func(r *codec.Reader, field string) {
		switch field {
		case "message":
			spec.Message = r.Draft(codec.PushForm)
			r.Place(checkScheduledMeta(spec.Message.Meta))
		case "cron":
			spec.Cron = r.Text()
		case "every":
			spec.Every = r.Duration(codec.AnyInterval)
		case "timezone":
			spec.Timezone = r.Text()
		case "paused":
			spec.Paused = r.Flag()
		}
	})
	if c.Err != nil {
		return c.Err
	}
	schedule, err := c.Queue.SetSchedule(c.Ctx, c.Caller(), c.Param(0), spec)
	return answerSchedule(c, schedule, err)
}

func checkScheduledMeta(meta []byte) error {
	entries := map[string]string{}
	if len(meta) == 0 || json.Unmarshal(meta, &entries) != nil {
		return nil
	}
	return wire.CheckScheduledMeta(entries)
}

// ShowSchedule serves GET /v1/schedules/{name}.
func ShowSchedule(c *rest.Call) error {
	schedule, err := c.Queue.Schedule(c.Ctx, c.Caller(), c.Param(0))
	return answerSchedule(c, schedule, err)
}

func answerSchedule(c *rest.Call, schedule state.Schedule, err error) error {
	if err != nil {
		return err
	}
	return c.Answer(http.StatusOK, codec.NewBuffer().Schedule(&schedule))
}

// ListSchedules serves GET /v1/schedules.
func ListSchedules(c *rest.Call) error {
	after := c.AfterName()
	limit := c.Max(wire.DefaultPageSize)
	search := state.ScheduleSearch{Text: c.Text("search", ""), Subject: c.Text("subject", "")}
	if c.Err != nil {
		return c.Err
	}
	page, err := c.Queue.Schedules(c.Ctx, queue.SchedulesQuery{Caller: c.Caller(), Search: search, After: after, Max: limit})
	if err != nil {
		return err
	}
	answer := codec.NewBuffer().Raw(`{"schedules":[`)
	for i := range page.Schedules {
		answer.Comma(i).Schedule(&page.Schedules[i])
	}
	return c.Answer(http.StatusOK, answer.Raw("]").Next(page.Next).Raw("}"))
}

// DeleteSchedule serves DELETE /v1/schedules/{name}.
func DeleteSchedule(c *rest.Call) error {
	if err := c.Queue.DeleteSchedule(c.Ctx, c.Caller(), c.Param(0)); err != nil {
		return err
	}
	return c.NoContent()
}
