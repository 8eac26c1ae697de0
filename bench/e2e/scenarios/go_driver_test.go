package scenarios

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// goDriverArgument makes the test binary the Go client's driver.
const goDriverArgument = "drive-go-client"

type goActor struct {
	*client.Client
	name    string
	emit    func(report)
	locked  sync.Map // of client.Message, by id
	proceed func()
	gate    <-chan struct{}
	stop    func()
	wait    func() error
}

func runGoDriver() {
	var actors sync.Map
	var writing sync.Mutex
	emit := func(r report) {
		writing.Lock()
		defer writing.Unlock()
		_ = json.NewEncoder(os.Stdout).Encode(r) // fails only once the runner has gone
	}
	for commands := json.NewDecoder(os.Stdin); ; {
		var c command
		if commands.Decode(&c) != nil {
			return
		}
		go func() {
			a, _ := actors.LoadOrStore(c.Client, &goActor{name: c.Client, emit: emit})
			r, err := a.(*goActor).perform(context.Background(), c)
			r.Call = c.Call
			if err != nil {
				r.Error = &failure{Code: client.Code(err), Message: err.Error(), Moved: r.Count}
			}
			emit(r)
		}()
	}
}

func (a *goActor) perform(ctx context.Context, c command) (r report, err error) {
	payload := payloadOf(c)
	scope := client.Scope(c.Scope)
	wait := milliseconds(c.WaitMs)
	lease := milliseconds(c.LeaseMs)
	push := pushOptions(c)
	stored, _ := a.locked.Load(c.ID)
	held, _ := stored.(client.Message)
	switch c.Op {
	case "connect":
		gate, proceed := context.WithCancel(ctx)
		a.gate = gate.Done()
		a.proceed = proceed
		a.stop = func() {}
		a.Client, err = client.New(client.Config{
			URLs: c.URLs, Token: c.Token, Project: c.Project, RetryFor: milliseconds(c.RetryForMs),
			StallTimeout: milliseconds(c.StallMs),
		})
	case "send":
		r.Count, err = a.Send(ctx, c.Subject, payload, client.SendOptions{Scope: scope, Meta: c.Meta})
	case "request":
		reply, err := a.Request(ctx, c.Subject, payload, client.RequestOptions{Meta: c.Meta, Timeout: milliseconds(c.TimeoutMs)})
		return report{Payload: string(reply.Payload)}, err
	case "push":
		r.ID, err = a.Push(ctx, c.Subject, payload, push)
	case "pushReport":
		return reported(a.PushReport(ctx, c.Subject, payload, push))
	case "pushBatch":
		pushed, err := a.PushBatchReport(ctx, client.Batch{Messages: each(c.Drafts, clientDraft)})
		return report{IDs: pushed.IDs, KeptAt: pushed.Kept, Replaced: int(pushed.Replaced)}, err
	case "take":
		return a.received(a.Take(ctx, c.Subject, client.TakeOptions{Max: c.Max, Wait: wait}))
	case "lock":
		return a.received(a.Lock(ctx, c.Subject, client.LockOptions{Max: c.Max, Wait: wait, Lease: lease}))
	case "delete":
		err = a.Delete(ctx, held.Receipt)
	case "extend":
		_, err = a.Extend(ctx, lease, held.Receipt)
	case "release":
		err = a.Release(ctx, client.ReleaseOptions{Dead: c.Dead, Uncounted: c.Count != nil && !*c.Count}, held.Receipt)
	case "reply":
		err = a.Reply(ctx, held.ReplyTo, payload)
	case "ask":
		return answered(a.Ask(ctx, c.Subject, payload, wait, push))
	case "answer":
		return answered(a.Answer(ctx, c.ID, wait))
	case "status":
		return statusReport(a.Status(ctx, c.ID, client.StatusOptions{After: c.After, Wait: wait}))
	case "cancel":
		return statusReport(a.Cancel(ctx, c.ID))
	case "follow":
		return a.follow(ctx, c.ID)
	case "children":
		page, err := a.Children(ctx, c.ID, client.Page{})
		return a.received(page.Messages, err)
	case "subscribe":
		options := client.SubscribeOptions{Patterns: []string{c.Subject}, Group: c.Group, Retained: c.Retained, OnGap: a.onGap}
		err = a.listening(a.Subscribe(ctx, options, func(ctx context.Context, m client.BusMessage) { _, _ = a.onBus(ctx, m) }))
	case "respond":
		options := client.RespondOptions{Patterns: []string{c.Subject}, Concurrency: c.Concurrency, OnGap: a.onGap}
		err = a.listening(a.Respond(ctx, options, a.onBus))
	case "work":
		a.work(ctx, c.Subject, client.WorkOptions{
			Concurrency: c.Concurrency, Lease: lease, Drain: milliseconds(c.DrainMs), Grace: milliseconds(c.GraceMs),
		})
	case "proceed":
		a.proceed()
	case "stop":
		a.stop()
	case "wait":
		err = a.wait()
	case "close":
		a.stop()
		a.Close()
	default:
		return a.manage(ctx, c)
	}
	return r, err
}

func (a *goActor) received(messages []client.Message, err error) (r report, _ error) {
	for _, m := range messages {
		a.locked.Store(m.ID, m)
		r.Messages = append(r.Messages, describe(m))
	}
	return r, err
}

func (a *goActor) listening(subscription *client.Subscription, err error) error {
	if err == nil {
		a.wait = subscription.Wait
		a.stop = func() { _ = subscription.Close() }
	}
	return err
}

func (a *goActor) work(ctx context.Context, pattern string, options client.WorkOptions) {
	ctx, cancel := context.WithCancel(ctx)
	a.wait = sync.OnceValue(func() error {
		return a.Work(ctx, pattern, options, a.handleJob)
	})
	a.stop = func() { cancel(); _ = a.wait() }
	go func() { _ = a.wait() }()
}

func (a *goActor) onGap(g client.Gap) { a.emit(report{Client: a.name, Gap: &gap{g.Dropped}}) }

func (a *goActor) onBus(ctx context.Context, m client.BusMessage) (any, error) {
	heard := message{
		Subject: m.Subject, Payload: string(m.Payload), Meta: m.Meta, Hops: m.Hops,
		Entity: m.Entity, Priority: m.Priority, Origin: m.Origin, Omitted: m.Omitted, Retained: m.Retained,
		Removed: m.Removed,
	}
	return a.handle(ctx, heard.with(m.Bytes()))
}

func (a *goActor) handle(ctx context.Context, m message) (any, error) {
	a.emit(report{Client: a.name, Heard: &m})
	switch m.Subject[strings.LastIndexByte(m.Subject, '.')+1:] {
	case "fail":
		return nil, errors.New("boom")
	case "silent":
		return nil, nil
	case "hold":
		<-a.gate
	case "linger":
		<-ctx.Done()
		return nil, ctx.Err()
	case "bounce":
		return a.Send(ctx, m.Subject, nil, client.SendOptions{})
	}
	return json.RawMessage(m.Payload), nil
}

func describe(m client.Message) message {
	return message{
		ID: m.ID, Subject: m.Subject, Payload: string(m.Payload), Meta: m.Meta, Attempts: m.Attempts,
		Entity: m.Entity, Priority: m.Priority, Origin: m.Origin, FirstID: m.FirstID,
		LastProgress: string(m.LastProgress), Parent: m.Parent, Children: m.Children,
	}.with(m.Bytes())
}

func (m message) with(data client.Bytes, binary bool) message {
	if binary {
		m.Payload = bytesOf(data)
		m.Binary = true
	}
	return m
}

func payloadOf(c command) any {
	var data client.Bytes
	if c.Binary && json.Unmarshal([]byte(c.Payload), &data) == nil {
		return data
	}
	return json.RawMessage(c.Payload)
}

func reported(pushed wire.Pushed, err error) (report, error) {
	r := report{ID: pushed.ID, Kept: pushed.Kept, Replaced: int(pushed.Replaced)}
	if pushed.Copies != nil {
		r.Copies = *pushed.Copies
	}
	return r, err
}

func answered(answer client.Answer, err error) (report, error) {
	return report{ID: answer.ID, Payload: string(answer.Payload)}, err
}

func milliseconds(count int) time.Duration { return time.Duration(count) * time.Millisecond }
