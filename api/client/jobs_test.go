package client_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func TestEveryWayToPushCarriesOptionsAndBytes(t *testing.T) {
	ctx, c := begin(t)
	data := client.Bytes("\xff\x00\r\n")
	for name, push := range map[string]func(client.PushOptions) error{
		"merged": func(o client.PushOptions) error { return errorOf(c.Push(ctx, "merged", data, o)) },
		"keyed":  func(o client.PushOptions) error { o.Key = "k"; return errorOf(c.Push(ctx, "keyed", data, o)) },
		"report": func(o client.PushOptions) error { return errorOf(c.PushReport(ctx, "report", data, o)) },
		"ask":    func(o client.PushOptions) error { return errorOf(c.Ask(ctx, "ask", data, 0, o)) },
	} {
		options := client.PushOptions{
			Entity: "a+b 温度", Priority: 7, At: time.Now().Add(-time.Hour), Meta: map[string]string{"content-type": "image/png"},
		}
		check(t, push(options))
		m := lockOne(ctx, t, c, name)
		got, binary := m.Bytes()
		equal(t, []any{name, got, binary, m.Entity, m.Priority, m.Meta}, []any{name, data, true, options.Entity, 7, options.Meta})
	}

	must(c.PushReport(ctx, "untyped", data, client.PushOptions{}))(t)
	equal(t, lockOne(ctx, t, c, "untyped").Meta, nil)
	push(ctx, t, c, "plain", []byte{0xff})
	plain := lockOne(ctx, t, c, "plain")
	_, binary := plain.Bytes()
	equal(t, []any{string(plain.Payload), binary}, []any{`"/w=="`, false})
	equal(t, client.Code(errorOf(c.Send(ctx, "bus", data, client.SendOptions{}))), "invalid_payload")
}

func TestConcurrentPushesEachLearnTheirOwnOutcome(t *testing.T) {
	ctx, c := begin(t)
	var callers sync.WaitGroup
	for i := range 24 {
		callers.Go(func() {
			options := client.PushOptions{Entity: strconv.Itoa(i), IfWaiting: client.IfWaitingKeep}
			first := must(c.Push(ctx, "q", 1, options))(t)
			equal(t, client.Code(errorOf(c.Push(ctx, "q", 1, client.PushOptions{Priority: 10}))), "invalid_request")
			equal(t, must(c.Push(ctx, "q", 2, options))(t), first)
			equal(t, must(c.PushReport(ctx, "q", 3, options))(t), wire.Pushed{ID: first, Kept: true})
			for range i % 3 {
				must(c.Push(ctx, "q", 4, client.PushOptions{Entity: options.Entity}))(t)
			}
			options.IfWaiting = client.IfWaitingReplace
			equal(t, must(c.PushReport(ctx, "q", 5, options))(t).Replaced, int64(1+i%3))
		})
	}
	callers.Wait()

	report := must(c.PushBatchReport(ctx, client.Batch{Messages: []client.Draft{
		{Subject: "q", Entity: "0", IfWaiting: client.IfWaitingReplace},
		{Subject: "q", Entity: "1", IfWaiting: client.IfWaitingKeep},
	}}))(t)
	equal(t, []any{report.Kept, report.Replaced}, []any{[]int{1}, int64(1)})
	equal(t, must(c.PeekEntity(ctx, "q", "1", "", client.Page{}))(t).Messages[0].ID, report.IDs[1])
	equal(t, client.Code(errorOf(c.PurgeEntity(ctx, "q", "", wire.StateAll))), "invalid_request")
	equal(t, must(c.PurgeEntity(ctx, "q", "1", wire.StateAll))(t), 1)
	equal(t, counts(ctx, t, c, "q"), wire.Counts{Ready: 23})
}

func TestAScheduleKeepsItsPayloadByteForByte(t *testing.T) {
	ctx, c := begin(t)
	for i, payload := range awkwardPayloads {
		name := fmt.Sprint("s", i)
		must(c.SetSchedule(ctx, name, wire.ScheduleSpec{
			Cron: "@yearly", Message: wire.Draft{Subject: "q", Payload: json.RawMessage(payload)},
		}))(t)
		equal(t, string(must(c.Schedule(ctx, name))(t).Message.Payload), payload)
	}
	check(t, c.DeleteSchedule(ctx, "s0"))
	wantError(t, errorOf(c.Schedule(ctx, "s0")), client.ErrNotFound)
	equal(t, len(must(c.Schedules(ctx, client.Page{}))(t).Schedules), len(awkwardPayloads)-1)
}
