package native

import (
	"net/http"

	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state/stats"
)

// ShowQueueStats serves GET /v1/queues/{subject}/stats.
func ShowQueueStats(c *rest.Call) error {
	minutes, err := c.Queue.QueueMinutes(c.Caller(), c.Param(0))
	if err != nil {
		return err
	}
	var shown wire.QueueStats
	for _, minute := range minutes {
		shown.Minutes = append(shown.Minutes, wire.QueueMinute{At: c.ShownTime(minute.At), Figures: shownFigures(minute.Figures)})
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

// ListStats serves GET /v1/stats.
func ListStats(c *rest.Call) error {
	query := queue.RankQuery{
		Caller:  c.Caller(),
		Pattern: c.Text("pattern", ">"),
		Minutes: c.Number("minutes", stats.KeptMinutes, 1, stats.KeptMinutes),
		Sort:    c.Text("sort", stats.VerbPushed.String()),
		Max:     c.Max(wire.DefaultPageSize),
	}
	if c.Err != nil {
		return c.Err
	}
	summaries, err := c.Queue.RankQueues(query)
	if err != nil {
		return err
	}
	shown := wire.StatsList{Since: wire.TimeOf(c.Node.StartedAt().UnixMilli())}
	for _, summary := range summaries {
		shown.Queues = append(shown.Queues, wire.QueueFigures{Subject: summary.Subject, Figures: shownFigures(summary.Figures)})
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

func shownFigures(figures stats.Figures) wire.Figures {
	return wire.Figures{
		Pushed:  int64(figures.Counts[stats.VerbPushed]),
		Done:    int64(figures.Counts[stats.VerbDone]),
		Failed:  int64(figures.Counts[stats.VerbFailed]),
		Dead:    int64(figures.Counts[stats.VerbDead]),
		Expired: int64(figures.Counts[stats.VerbExpired]),
		WaitMS:  wire.Percentiles(figures.Wait),
		RunMS:   wire.Percentiles(figures.Run),
	}
}
