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
		"query":      packtest.Filled[query](),
		"settings":   packtest.Filled[state.Settings](),
		"policies":   packtest.Filled[[]state.Policy](),
		"summary":    packtest.Filled[state.Summary](),
		"listing":    packtest.Filled[state.Listing](),
		"page":       packtest.Filled[state.Page](),
		"outcome":    packtest.Filled[state.Outcome](),
		"events":     packtest.Filled[state.Events](),
	})
}
