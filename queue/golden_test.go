package queue

import (
	"testing"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/pack/packtest"
	"github.com/busq/busq/queue/state"
)

func TestFormat1KeepsItsBytes(t *testing.T) {
	packtest.Golden(t, "testdata/format1.golden", map[string]pack.Record{
		"push":       packtest.Filled[PushCall](),
		"pushed":     packtest.Filled[Pushed](),
		"hand-out":   packtest.Filled[HandOutCall](),
		"messages":   packtest.Filled[[]state.Message](),
		"settle":     packtest.Filled[SettleCall](),
		"settled":    packtest.Filled[Settled](),
		"reply":      packtest.Filled[replyCall](),
		"remove":     packtest.Filled[change[state.Remove]](),
		"purge":      packtest.Filled[change[state.Purge]](),
		"redrive":    packtest.Filled[change[state.Redrive]](),
		"set-policy": packtest.Filled[change[state.SetPolicy]](),
		"configure":  packtest.Filled[change[state.Configure]](),
		"count":      packtest.Filled[int64](),
		"query":      packtest.Filled[forwardedQuery](),
		"settings":   packtest.Filled[state.Settings](),
		"policies":   packtest.Filled[[]state.Policy](),
		"summary":    packtest.Filled[state.Summary](),
		"listing":    packtest.Filled[state.Listing](),
		"page":       packtest.Filled[state.Page](),
		"outcome":    packtest.Filled[state.Outcome](),
		"events":     packtest.Filled[state.Events](),
	})
}

func TestFormat2KeepsItsBytes(t *testing.T) {
	packtest.Golden(t, "testdata/format2.golden", map[string]pack.Record{
		"push":          packtest.FilledIn[PushCall](2),
		"pushed":        packtest.FilledIn[Pushed](2),
		"hand-out":      packtest.FilledIn[HandOutCall](2),
		"messages":      packtest.FilledIn[[]state.Message](2),
		"lock-next":     packtest.FilledIn[lockNextCall](2),
		"locked":        packtest.FilledIn[Locked](2),
		"settle":        packtest.FilledIn[SettleCall](2),
		"purge":         packtest.FilledIn[change[state.Purge]](2),
		"redrive":       packtest.FilledIn[change[state.Redrive]](2),
		"redriven":      packtest.FilledIn[Redriven](2),
		"set-policy":    packtest.FilledIn[change[state.SetPolicy]](2),
		"query":         packtest.FilledIn[forwardedQuery](2),
		"summary":       packtest.FilledIn[state.Summary](2),
		"listing":       packtest.FilledIn[state.Listing](2),
		"page":          packtest.FilledIn[state.Page](2),
		"set-schedule":  packtest.FilledIn[change[state.SetSchedule]](2),
		"schedules":     packtest.FilledIn[state.Schedules](2),
		"set-binding":   packtest.FilledIn[change[state.SetBinding]](2),
		"bindings":      packtest.FilledIn[state.Bindings](2),
		"move":          packtest.FilledIn[moveCall](2),
		"moved":         packtest.FilledIn[Moved](2),
		"limit-project": packtest.FilledIn[change[state.LimitProject]](2),
		"projects":      packtest.FilledIn[state.Projects](2),
		"consumers":     packtest.FilledIn[Consumers](2),
		"declare":       packtest.FilledIn[change[state.Declare]](2),
		"declarations":  packtest.FilledIn[state.Declarations](2),
		"start-task":    packtest.FilledIn[change[state.StartTask]](2),
		"cancel-task":   packtest.FilledIn[change[state.RunTask]](2),
		"task":          packtest.FilledIn[state.MoveTask](2),
	})
}
