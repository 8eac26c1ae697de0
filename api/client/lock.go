package client

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
)

// Message is a message of a queue.
type Message struct {
	ID      string            `json:"id"`
	Subject string            `json:"subject"`
	Payload jsontext.Value    `json:"payload"`
	Meta    map[string]string `json:"meta,omitempty"`
	// Attempts counts the times that the message was handed out, this one included.
	Attempts int       `json:"attempts"`
	PushedAt time.Time `json:"pushed_at"`
	// ExpiresAt is nil if the message never expires.
	ExpiresAt *time.Time `json:"expires_at"`

	// Receipt and LockedUntil are set by a lock, and ReplyTo too if the message is a queued request.
	Receipt     string    `json:"receipt,omitempty"`
	LockedUntil time.Time `json:"locked_until,omitzero"`
	ReplyTo     string    `json:"reply_to,omitempty"`
	// Hops is set by a lock. It counts the messages that led to this one.
	Hops int `json:"hops,omitzero"`
	// InDoubt is set by a lock with [LockOptions.Carrier] if another carrier may have stored the message elsewhere.
	InDoubt bool `json:"in_doubt,omitzero"`
	// CarriedBefore, in such a lock, means that some carrier may have, perhaps this one.
	CarriedBefore bool `json:"carried_before,omitzero"`

	// State and Reason are set by a peek, and ReadyAt too if the message is delayed.
	State   string    `json:"state,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	ReadyAt time.Time `json:"ready_at,omitzero"`
	// Retrying is set by a peek if a delayed message waits for a retry, which holds up the messages behind it.
	Retrying bool `json:"retrying,omitzero"`
	// BeenDead is set by a peek if a redrive or a move has revived the message. Expiry then makes it dead again.
	BeenDead bool `json:"been_dead,omitzero"`
	// Cancelling is set by a peek if a locked message has been cancelled, and ends when its lock does.
	Cancelling bool `json:"cancelling,omitzero"`

	Entity   string `json:"entity,omitempty"`
	Priority int    `json:"priority,omitzero"`
	// Binary means that Payload is a string of base64, which [Message.Bytes] decodes.
	Binary bool `json:"binary,omitzero"`
	// Origin is the subject that a binding's copy was pushed to, and FirstID the id that a moved message had first.
	Origin  string `json:"origin,omitempty"`
	FirstID string `json:"first_id,omitempty"`
	// By is the name of the token that pushed the message.
	By string `json:"by,omitempty"`

	// MaxAttempts, RetryDelay and MaxRun are set if the message was pushed with its own.
	MaxAttempts *int           `json:"max_attempts,omitzero"`
	RetryDelay  *wire.Duration `json:"retry_delay,omitzero"`
	MaxRun      *wire.Duration `json:"max_run,omitzero"`
	// RunUntil is when a locked message's attempt fails, under its own max_run or its policy's. It is zero if there is none.
	RunUntil time.Time `json:"run_until,omitzero"`
	// LastProgress is the progress that was stored when the message was read. A handler can resume from it.
	LastProgress jsontext.Value `json:"progress,omitzero"`
	// Children is set in a message that was pushed with children, and Parent is the id of a child's parent.
	Children *wire.ChildCounts `json:"children,omitzero"`
	Parent   string            `json:"parent,omitempty"`

	// progress is where Progress sends its values. Only a worker's message has one.
	progress ProgressReceiver
}

// TakeOptions are the options of a take. The zero value asks for one message and does not wait.
type TakeOptions struct {
	Max int
	// Wait is how long to wait for the first message: 60 s at most, and best [LongPoll].
	Wait time.Duration
}

// LockOptions are the options of a lock. The zero value asks for one message for 10 minutes and does not wait.
type LockOptions struct {
	Max   int
	Wait  time.Duration
	Lease time.Duration
	// Key replaces the client's own idempotency key.
	Key string
	// Run locks each queue's next messages in order, also several of one entity or of an ordered queue. The queue hands
	// out nothing else until they are settled or lapse. Such a lock is not an attempt, so a lapse changes nothing.
	Run bool
	// Consumer is the name that the list of consumers shows beside the token's. It is spelled like a subject.
	Consumer string
	// Carrier names the program that will store a run's messages elsewhere, and is spelled like a subject. If the lock lapses,
	// any other carrier then gets them with [Message.InDoubt].
	Carrier string
}

type messageList struct {
	Messages []Message
	// Failed lists the receipts that a lock was to delete, and that no longer held.
	Failed []string
	// clock lets a worker keep to RunUntil although its own clock is wrong.
	clock answerClock
}

// Take removes and returns the oldest ready messages under a pattern. If the answer is lost, so are the messages,
// and the error is [ErrOutcomeUnknown]; use Lock where that matters.
func (c *Client) Take(ctx context.Context, pattern string, options TakeOptions) ([]Message, error) {
	answer, err := fetch[messageList](ctx, c, &call{
		method: http.MethodPost, path: "/v1/queues/" + pattern + "/take", query: query("").number("max", options.Max),
		wait: options.Wait, longPoll: true, repeat: ifUnapplied, invalid: checkSubject(pattern), expect: `"messages"`,
	})
	if err != nil {
		return nil, err
	}
	return answer.Messages, nil
}

// Lock returns the oldest ready messages under a pattern, and hides them from others until they are deleted or
// released or the lease lapses.
func (c *Client) Lock(ctx context.Context, pattern string, options LockOptions) ([]Message, error) {
	if err := errors.Join(checkSubject(pattern), checkKey(options.Key)); err != nil {
		return nil, err
	}
	if !c.merging || options.Key != "" || options.Run || options.Consumer != "" || options.Max != 0 && options.Max != 1 {
		return c.lock(ctx, pattern, options)
	}
	kind := lockKind{pattern: pattern, lease: options.Lease}
	shared, alone := c.locks.enter(c, kind)
	defer c.locks.leave(kind)
	// While other callers wait, the queues are most likely empty, and a shared call would only prove it.
	if !alone && (options.Wait == 0 || shared.parked.Load() == 0) {
		messages, err := shared.do(ctx, options.Wait > 0)
		if !errors.Is(err, errCallAlone) {
			return messages, err
		}
		shared.parked.Add(1)
		defer shared.parked.Add(-1)
	}
	return c.lock(ctx, pattern, options)
}

// DeleteAndLock finishes locked messages and then locks, in one call. It also returns the receipts that no longer held.
func (c *Client) DeleteAndLock(
	ctx context.Context, receipts []string, pattern string, options LockOptions,
) (locked []Message, failed []string, err error) {
	if err := checkKey(options.Key); err != nil {
		return nil, nil, err
	}
	var answer messageList
	err = c.jobs.settle(ctx, receipts, func() (err error) {
		answer, err = c.deleteAndLock(ctx, pattern, options, receipts)
		return err
	})
	return answer.Messages, answer.Failed, err
}

func (c *Client) lock(ctx context.Context, pattern string, options LockOptions) ([]Message, error) {
	answer, err := c.deleteAndLock(ctx, pattern, options, nil)
	return answer.Messages, err
}

func (c *Client) deleteAndLock(ctx context.Context, pattern string, options LockOptions, receipts []string) (messageList, error) {
	if options.Key == "" {
		options.Key = newKey()
	}
	lock := &call{
		method: http.MethodPost, path: "/v1/queues/" + pattern + "/lock", invalid: checkSubject(pattern),
		query: query("").number("max", options.Max).duration("lease", options.Lease).
			flag("run", options.Run).text("consumer", options.Consumer).text("carrier", options.Carrier),
		key: options.Key, wait: options.Wait, longPoll: true, expect: `"messages"`,
	}
	if len(receipts) > 0 {
		lock.body = encode(map[string][]string{"delete": receipts})
	}
	answer := messageList{Messages: make([]Message, 0, min(max(options.Max, 1), wire.DefaultPageSize))}
	if err := c.do(ctx, lock, &answer); err != nil {
		return messageList{}, err
	}
	return answer, nil
}

// A lockKind is what locks must have in common to share a call.
type lockKind struct {
	pattern string
	lease   time.Duration
}

// A lockMerger merges locks of one message. Each item says whether its caller is willing to wait. The shared call
// itself never waits: a caller
// could give up meanwhile, and a message would then be locked for nobody. A caller that gets no message then waits in a
// call of its own.
type lockMerger struct {
	merger[bool, []Message]
	// callers counts those who use the merger now. The mutex of lockMergers guards it.
	callers int
	// parked counts the callers that a shared call left with nothing, and that now wait alone.
	parked atomic.Int64
}

// lockMergers holds a merger for each kind of lock that has callers now.
type lockMergers struct {
	mu     sync.Mutex
	byKind map[lockKind]*lockMerger
}

func (l *lockMergers) enter(c *Client, kind lockKind) (shared *lockMerger, alone bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	shared = l.byKind[kind]
	if shared == nil {
		shared = &lockMerger{}
		shared.send = func(ctx context.Context, callers []*mergedCaller[bool, []Message]) { c.sendLocks(ctx, kind, callers) }
		if l.byKind == nil {
			l.byKind = map[lockKind]*lockMerger{}
		}
		l.byKind[kind] = shared
	}
	shared.callers++
	return shared, shared.callers == 1
}

func (l *lockMergers) leave(kind lockKind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byKind[kind].callers--
	if l.byKind[kind].callers == 0 {
		delete(l.byKind, kind)
	}
}

func (c *Client) sendLocks(ctx context.Context, kind lockKind, callers []*mergedCaller[bool, []Message]) {
	messages, err := c.lock(ctx, kind.pattern, LockOptions{Max: len(callers), Lease: kind.lease})
	if err != nil {
		failCallers(callers, err)
		return
	}
	// A short answer does not prove the queues empty, since an answer is also limited in bytes.
	empty := len(messages) == 0
	for _, caller := range callers {
		switch willWait := caller.item; {
		case caller.ctx.Err() != nil:
			caller.err = caller.ctx.Err()
		case len(messages) > 0:
			caller.result = messages[:1:1]
			messages = messages[1:]
		case willWait || !empty:
			caller.err = errCallAlone
		}
	}
}
