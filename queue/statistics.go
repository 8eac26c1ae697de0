package queue

import (
	"fmt"

	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state/stats"
)

// Every node applies every command, so each answers for a queue's figures from its own memory, and needs no leader.

// QueueMinutes returns a queue's figures for each minute of the last hour, oldest first.
func (s *Service) QueueMinutes(caller Caller, subject string) ([]stats.Minute, error) {
	if err := caller.may(role.Count).queue(subject).err; err != nil {
		return nil, err
	}
	return s.queueStats.Minutes(stats.Name{Project: caller.Project, Subject: subject}, s.statsClock()), nil
}

// A RankQuery asks for the queues under a pattern that were active in the last Minutes.
type RankQuery struct {
	Caller
	Pattern string
	Minutes int
	// Sort names the figure whose highest values come first.
	Sort string
	Max  int
}

// RankQueues returns the figures of the queues that are highest in one of them.
func (s *Service) RankQueues(q RankQuery) ([]stats.Summary, error) {
	measure, known := stats.ParseMeasure(q.Sort)
	k := q.may(role.Count).pattern(q.Pattern).count("minutes", q.Minutes, 1, stats.KeptMinutes).batch("max", q.Max).
		require(known, fmt.Sprintf("sort is %.40q; it must be %s", q.Sort, stats.MeasureNames))
	if k.err != nil {
		return nil, k.err
	}
	ranking := stats.Ranking{Project: q.Project, Pattern: q.Pattern, Minutes: q.Minutes, By: measure, Max: q.Max}
	return s.queueStats.Rank(ranking, s.statsClock()), nil
}

// QueueTotals returns what this node has counted since it started, for metrics.
func (s *Service) QueueTotals() []stats.Totals { return s.queueStats.Totals() }

func (s *Service) statsClock() stats.Clock {
	return stats.Clock{Now: s.node.Now(), Skew: s.node.Skew()}
}
