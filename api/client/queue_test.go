package client_test

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

var awkwardPayloads = []string{
	`9007199254740993`, `1.10`, `1e400`, `null`, `{"b":1,"a":2,"b":3}`, "{\n  \"in\": [ 1,\t2 ]\r\n}",
	"\"<&> \u2028 😀 \\u0000 \\\\\"", `"\"}]"`,
}

func TestAQueuedPayloadComesBackByteForByte(t *testing.T) {
	ctx, c := begin(t)
	for _, payload := range awkwardPayloads {
		must(c.Push(ctx, "raw", jsontext.Value(payload), client.PushOptions{Meta: map[string]string{"a": "\"é"}}))(t)
		message := must(c.Take(ctx, "raw", client.TakeOptions{}))(t)[0]
		equal(t, string(message.Payload), payload)
		equal(t, message.Meta, map[string]string{"a": "\"é"})
	}
}

func TestBadInputIsRefusedWithItsCode(t *testing.T) {
	ctx, c := begin(t)
	for i, refusal := range []struct {
		err  error
		code string
	}{
		{errorOf(c.Push(ctx, "a b", 1, client.PushOptions{})), "invalid_subject"},
		{errorOf(c.Push(ctx, "a", jsontext.Value(`1},{"subject":"b"`), client.PushOptions{})), "invalid_payload"},
		{errorOf(c.Push(ctx, "a", make(chan int), client.PushOptions{})), "invalid_payload"},
		{errorOf(c.Push(ctx, "a", 1, client.PushOptions{Key: "a\nb"})), "invalid_request"},
		{errorOf(c.Queue(ctx, "a/messages")), "invalid_subject"},
		{errorOf(c.Take(ctx, "a?max=5", client.TakeOptions{})), "invalid_subject"},
		{c.DeleteByID(ctx, "a", "", false), "invalid_request"},
		{errorOf(connect(t, client.Config{Token: "wrong"}).WhoAmI(ctx)), "unauthorized"},
	} {
		if client.Code(refusal.err) != refusal.code {
			t.Errorf("%d: got %v, want %s", i, refusal.err, refusal.code)
		}
	}
	c.Close()
	wantError(t, errorOf(c.Queue(ctx, "a")), client.ErrClosed)
}

func TestACallersKeyMakesAPushHappenOnce(t *testing.T) {
	ctx, c := begin(t)
	options := client.PushOptions{Key: "order-7", Meta: map[string]string{"a": "1", "b": "2", "c": "3"}}
	first := must(c.Push(ctx, "orders", 7, options))(t)
	equal(t, must(connect(t, client.Config{}).Push(ctx, "orders", 7, options))(t), first)
	equal(t, client.Code(errorOf(c.Push(ctx, "orders", 8, options))), "key_reused")
	equal(t, counts(ctx, t, c, "orders"), wire.Counts{Ready: 1})
}

func TestMergedCallsEachGetTheirOwnOutcome(t *testing.T) {
	ctx, c := begin(t)
	const callers = 100
	together := func(call func(i int)) {
		var calls sync.WaitGroup
		for i := range callers {
			calls.Go(func() { call(i) })
		}
		calls.Wait()
	}
	ids := make([]string, callers)
	together(func(i int) {
		subject, code := "merged", ""
		if i%25 == 24 {
			subject = "not a subject"
			code = "invalid_subject"
		}
		var err error
		ids[i], err = c.Push(ctx, subject, i, client.PushOptions{})
		if client.Code(err) != code {
			t.Errorf("push %d: %v", i, err)
		}
	})
	equal(t, counts(ctx, t, c, "merged"), wire.Counts{Ready: 96})

	receipts := make([]string, callers)
	together(func(i int) {
		messages, err := c.Lock(ctx, "merged", client.LockOptions{})
		receipts[i] = fmt.Sprint("stale", i)
		if err != nil {
			t.Error(err)
		}
		for _, message := range messages {
			if n, _ := strconv.Atoi(string(message.Payload)); ids[n] != message.ID {
				t.Errorf("push %d was told %s, and is %s", n, ids[n], message.ID)
			}
			receipts[i] = message.Receipt
		}
	})
	equal(t, counts(ctx, t, c, "merged"), wire.Counts{Locked: 96})

	together(func(i int) {
		if err := c.Delete(ctx, receipts[i]); errors.Is(err, client.ErrLockLost) != (receipts[i] == fmt.Sprint("stale", i)) {
			t.Errorf("delete %s: %v", receipts[i], err)
		}
	})
	equal(t, counts(ctx, t, c, "merged"), wire.Counts{})
}

func TestAStaleReceiptIsNamedWhileTheOthersTakeEffect(t *testing.T) {
	ctx, c := begin(t)
	push(ctx, t, c, "jobs", 1)
	stale := lockOne(ctx, t, c, "jobs").Receipt
	check(t, c.Release(ctx, client.ReleaseOptions{Delay: new(time.Duration(0))}, stale))
	good := lockOne(ctx, t, c, "jobs").Receipt

	step := client.Batch{Messages: []client.Draft{{Subject: "next", Payload: 2}}, Delete: []string{stale}}
	wantError(t, errorOf(c.PushBatch(ctx, step)), client.ErrLockLost)
	wantError(t, errorOf(c.Extend(ctx, time.Hour, stale)), client.ErrLockLost)
	failure, _ := errors.AsType[*client.Error](c.Release(ctx, client.ReleaseOptions{Dead: true}, stale, good))
	equal(t, failure.Failed, []string{stale})
	equal(t, counts(ctx, t, c, "jobs"), wire.Counts{Dead: 1})
	equal(t, counts(ctx, t, c, "next"), wire.Counts{})
}

func TestAQueuedQuestionIsAnsweredOrRejectedLater(t *testing.T) {
	ctx, c := begin(t)
	asked := must(c.Ask(ctx, "meter", "reading?", 0, client.PushOptions{}))(t)
	equal(t, asked.Payload, nil)
	check(t, c.Reply(ctx, lockOne(ctx, t, c, "meter").ReplyTo, 42))
	equal(t, string(must(c.Answer(ctx, asked.ID, client.LongPoll))(t).Payload), "42")

	asked = must(c.Ask(ctx, "meter", "reset?", 0, client.PushOptions{}))(t)
	check(t, c.Reject(ctx, lockOne(ctx, t, c, "meter").ReplyTo, errors.New("sealed")))
	wantError(t, errorOf(c.Answer(ctx, asked.ID, client.LongPoll)), client.ErrRejected)
}
