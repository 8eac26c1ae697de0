package sqs

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

const (
	maxQueueNameBytes = 80
	fifoSuffix        = ".fifo"
	// maxLookups bounds how often a call starts over because its queue has changed.
	maxLookups = 32
	// queueCacheLife bounds how stale a queue is to a delete or a change of visibility. Sends and receives name its version.
	queueCacheLife = time.Second

	// Where a look-up reads: this node's copy, or the leader's.
	cached, fresh = false, true
)

var (
	errNoQueue = queueDoesNotExist.fault("The specified queue does not exist.")
	errBusy    = serviceUnavailable.fault("the queue's attributes keep changing; retry shortly")
	// errStale asks for a fresh look, before a refusal that rests on a cached attribute.
	errStale = errors.New("the cached declaration may be stale")
)

// queueInput is in the input of each action on one queue.
type queueInput struct {
	QueueURL string `json:"QueueUrl" xml:"QueueUrl"`
}

// declared is a queue that was created through the SQS API. Unless it is fresh, its Declaration may have only a Subject and a Version.
type declared struct {
	state.Declaration
	*settings
	fresh bool
}

// A queueKey names a queue as one token looks it up, so that a cached one has passed the check of that token's rights.
type queueKey struct{ project, tokenID, name string }

type cachedQueue struct {
	*declared
	readAt time.Time
}

// isName reports whether text is 1 to limit letters, digits, '_' and '-'.
func isName(text string, limit int) bool {
	return text != "" && len(text) <= limit && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	})
}

func isQueueName(name string) bool {
	return len(name) <= maxQueueNameBytes && isName(strings.TrimSuffix(name, fifoSuffix), maxQueueNameBytes)
}

// nameInARN ignores the partition, the region and the account.
func nameInARN(arn string) (name string, valid bool) {
	const arnParts = 6
	parts := strings.SplitN(arn, ":", arnParts)
	if len(parts) < arnParts || parts[0] != "arn" || parts[2] != "sqs" {
		return "", false
	}
	return parts[arnParts-1], true
}

// queueName ignores the scheme, host and account of the URL, for which the request's own may stand.
func (c *Call) queueName(in queueInput) (string, error) {
	if address := strings.TrimSuffix(in.QueueURL, "/"); address != "" {
		return address[strings.LastIndexByte(address, '/')+1:], nil
	}
	if name := queueInPath(c.request.URL.Path); name != "" {
		return name, nil
	}
	return "", missing("QueueUrl")
}

// lookUp says that a queue does not exist only on the leader's word.
func (h *Handler) lookUp(ctx context.Context, c *Call, name string, fromLeader bool) (*declared, error) {
	if !isQueueName(name) {
		return nil, errNoQueue
	}
	key := queueKey{c.Caller.Project, c.Caller.TokenID, name}
	if known, found := h.queues.get(key); found && !fromLeader && time.Since(known.readAt) < queueCacheLife {
		return known.declared, nil
	}
	declaration, err := h.service.Declared(ctx, c.Caller, name, fromLeader)
	switch absent := hasCode(err, wire.CodeNotFound); {
	case absent && !fromLeader:
		return h.lookUp(ctx, c, name, fresh)
	case absent:
		return nil, errNoQueue
	case err != nil:
		return nil, err
	}
	parsed, err := storedSettings(&declaration)
	if err != nil {
		return nil, err
	}
	// The names are copied because they may be parts of a large request.
	key.project, key.name = strings.Clone(key.project), strings.Clone(name)
	brief := state.Declaration{Subject: key.name, Version: declaration.Version}
	h.queues.put(key, cachedQueue{&declared{brief, parsed, cached}, time.Now()})
	return &declared{declaration, parsed, fromLeader}, nil
}

// withQueue acts on a queue, and again for as long as the act finds that the queue has changed.
func (h *Handler) withQueue(ctx context.Context, c *Call, in queueInput, fromLeader bool, act func(*declared) error) error {
	name, err := c.queueName(in)
	if err != nil {
		return err
	}
	return untilCurrent(func() error {
		q, err := h.lookUp(ctx, c, name, fromLeader)
		if fromLeader = fresh; err != nil {
			return err
		}
		return act(q)
	})
}

func untilCurrent(try func() error) error {
	for range maxLookups {
		if err := try(); err == nil || !errors.Is(err, errStale) && !queue.IsChanged(err) {
			return err
		}
	}
	return errBusy
}
