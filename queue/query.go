package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A query is a call that changes nothing. It is a Caller, or a struct that embeds one.
type query interface {
	project() string
	// target is the queue or pattern that the query reads, or empty. Answers share memory by project and target.
	target() string
}

func (c Caller) project() string { return c.Project }
func (Caller) target() string    { return "" }

// A pageQuery asks for one page of a list that is sorted by name.
type pageQuery struct {
	Caller
	After string
	Max   int
}

// A forwardedQuery is the one layout in which every query passes between nodes, as it has since format 1. Each field
// of a query travels in the field here that has its name, or the name in its tag `forwardedAs`.
type forwardedQuery struct {
	Caller
	Subject, ID, After string
	States             state.State
	Since              int64
	Max                int
	Entity             string               `format:"2"`
	Holding            state.State          `format:"2"`
	Until              int64                `format:"3"`
	Filter             state.Filter         `format:"3"`
	Search             state.ScheduleSearch `format:"3"`
	Receipts           []string             `format:"3"`
}

// Repeatable lets a query be sent again to the next leader.
func (forwardedQuery) Repeatable() bool { return true }

// registerQuery is register for a query, whose outcome is never in doubt because it changes nothing.
func registerQuery[Query query, Answer any](
	s *Service, since int, name string, serve leaderCall[Query, Answer],
) leaderCall[Query, Answer] {
	layout := layoutOf[Query]()
	send := register(s, since, name, func(ctx context.Context, forwarded forwardedQuery, wait time.Duration) (Answer, error) {
		return serve(ctx, layout.fromForwarded(forwarded), wait)
	})
	return func(ctx context.Context, q Query, wait time.Duration) (Answer, error) {
		answer, err := send(ctx, layout.toForwarded(q), wait)
		if errors.Is(err, raft.ErrOutcomeUnknown) {
			err = raft.ErrUnavailable
		}
		return answer, err
	}
}

// A queryLayout pairs each field of a query with the field of forwardedQuery that carries it.
type queryLayout[Query any] []fieldPair

// A fieldPair holds two indexes for reflect.Value.FieldByIndex.
type fieldPair struct{ own, forwarded []int }

func layoutOf[Query any]() (layout queryLayout[Query]) {
	for _, own := range reflect.VisibleFields(reflect.TypeFor[Query]()) {
		if own.Anonymous {
			continue
		}
		forwarded, found := reflect.TypeFor[forwardedQuery]().FieldByName(cmp.Or(own.Tag.Get("forwardedAs"), own.Name))
		if !found || forwarded.Type != own.Type {
			panic(fmt.Sprintf("forwardedQuery has no field for %s.%s", reflect.TypeFor[Query](), own.Name))
		}
		layout = append(layout, fieldPair{own: own.Index, forwarded: forwarded.Index})
	}
	return layout
}

func (layout queryLayout[Query]) toForwarded(q Query) (forwarded forwardedQuery) {
	from := reflect.ValueOf(&q).Elem()
	to := reflect.ValueOf(&forwarded).Elem()
	for _, pair := range layout {
		to.FieldByIndex(pair.forwarded).Set(from.FieldByIndex(pair.own))
	}
	return forwarded
}

func (layout queryLayout[Query]) fromForwarded(forwarded forwardedQuery) (q Query) {
	from := reflect.ValueOf(&forwarded).Elem()
	to := reflect.ValueOf(&q).Elem()
	for _, pair := range layout {
		to.FieldByIndex(pair.own).Set(from.FieldByIndex(pair.forwarded))
	}
	return q
}
