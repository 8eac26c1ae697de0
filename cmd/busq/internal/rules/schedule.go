package rules

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/cmd/busq/internal/payload"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/timing"
)

var schedules = &kind{
	name:    "schedule",
	section: "schedules",
	newRule: func() rule { return &scheduleRule{} },
	list:    listSchedules,
	delete:  (*client.Client).DeleteSchedule,
}

type scheduleRule struct {
	Name string `json:"name"`
	wire.ScheduleSpec
}

func listSchedules(ctx context.Context, c *client.Client, page client.Page) (rules []rule, next *string, err error) {
	answer, err := c.Schedules(ctx, page)
	for _, schedule := range answer.Schedules {
		rules = append(rules, &scheduleRule{Name: schedule.Name, ScheduleSpec: schedule.ScheduleSpec})
	}
	return rules, answer.Next, err
}

func (s *scheduleRule) validate() error {
	if err := subject.Check(s.Name); err != nil {
		return err
	}
	if _, err := timing.ParseStored(s.Cron, s.Timezone, time.Duration(s.Every)); err != nil {
		return err
	}
	_, err := payload.CheckDraft(&s.Message)
	if err := cmp.Or(err, s.Message.Validate(), wire.CheckScheduledMeta(s.Message.Meta)); err != nil {
		return fmt.Errorf("message: %w", err)
	}
	return nil
}

// checkNewLine refuses a misleading cron line, unless the schedule has it already, as the server does.
func (s *scheduleRule) checkNewLine(current []rule) error {
	_, err := timing.Parse(s.Cron, s.Timezone, time.Duration(s.Every))
	unchanged := func(r rule) bool {
		old := r.(*scheduleRule)
		return old.Name == s.Name && old.Cron == s.Cron && old.Timezone == s.Timezone
	}
	if err != nil && !slices.ContainsFunc(current, unchanged) {
		return err
	}
	return nil
}

func (s *scheduleRule) normalize() {
	unsetIfDefault(&s.Timezone, "UTC")
	unsetIfDefault(&s.Message.IfWaiting, wire.IfWaitingAdd)
}

func (s *scheduleRule) checkRights(caller *queue.Caller) error {
	return caller.MaySend(s.Message.Subject)
}

func (s *scheduleRule) set(ctx context.Context, c *client.Client) error {
	_, err := c.SetSchedule(ctx, s.Name, s.ScheduleSpec)
	return err
}
