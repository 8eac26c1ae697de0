package native

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

var scheduleFields = codec.Fields{"message!", "cron", "every", "timezone"}

func SetSchedule(c *rest.Call) error {
	var timing state.Timing
	var message state.Draft
	c.Envelope(scheduleFields, func(r *codec.Reader, field string) {
		switch field {
		case "message":
			message = r.Draft(codec.PushForm)
			r.Place(checkScheduledMeta(message.Meta))
		case "cron":
			timing.Cron = r.Text()
		case "every":
			timing.Every = r.Duration(codec.AnyInterval)
		case "timezone":
			timing.Timezone = r.Text()
		}
	})
	if c.Err != nil {
		return c.Err
	}
	schedule, err := c.Queue.SetSchedule(c.Ctx, c.Caller(), c.Param(0), timing, message)
	return answerSchedule(c, schedule, err)
}

func checkScheduledMeta(meta []byte) error {
	entries := map[string]string{}
	if len(meta) == 0 || json.Unmarshal(meta, &entries) != nil {
		return nil
	}
	return wire.CheckScheduledMeta(entries)
}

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

func ListSchedules(c *rest.Call) error {
	after, limit := c.AfterName(), c.Max(wire.DefaultPageSize)
	if c.Err != nil {
		return c.Err
	}
	page, err := c.Queue.Schedules(c.Ctx, c.Caller(), after, limit)
	if err != nil {
		return err
	}
	answer := codec.NewBuffer().Raw(`{"schedules":[`)
	for i := range page.Schedules {
		answer.Comma(i).Schedule(&page.Schedules[i])
	}
	return c.Answer(http.StatusOK, answer.Raw("]").Next(page.Next).Raw("}"))
}

func DeleteSchedule(c *rest.Call) error {
	if err := c.Queue.DeleteSchedule(c.Ctx, c.Caller(), c.Param(0)); err != nil {
		return err
	}
	return c.NoContent()
}
