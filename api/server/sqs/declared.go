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
	// maxLookups bounds how often a call starts over because its queue's attributes have changed.
	maxLookups = 32
	// queueCacheLife bounds how stale the attributes can be that a delete or a change of visibility uses. Sends and receives
	// need no such bound, because they name the version of the attributes.
	queueCacheLife = time.Second
)

// A freshness says where a look-up reads a queue's attributes.
type freshness bool

const (
	fromCache  freshness = false
	fromLeader freshness = true
)

var (
	errNoQueue = queueDoesNotExist.fault("The specified queue does not exist.")
	errBusy    = serviceUnavailable.fault("the queue's attributes keep changing; retry shortly")
	// errStale makes withQueue read the attributes from the leader, so that no call is refused because of a stale cache.
	errStale = errors.New("the cached declaration may be stale")
)

// queueInput is embedded in the input of each action that names a queue by its URL.
type queueInput struct {
	QueueURL string `json:"QueueUrl" xml:"QueueUrl"`
}

// A declaredQueue is a queue that was created through the SQS API. Unless its source is the leader, its Declaration may
// have only a Subject and a Version.
type declaredQueue struct {
	state.Declaration
	*settings
	source freshness
}

// A queueKey is the key of a cached queue. It includes the token, because a hit skips the check of the token's rights.
type queueKey struct{ project, tokenID, name string }

type cachedQueue struct {
	*declaredQueue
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

// nameInARN returns the queue's name in an ARN. It ignores the partition, the region and the account.
func nameInARN(arn string) (name string, valid bool) {
	const arnParts = 6
	parts := strings.SplitN(arn, ":", arnParts)
	if len(parts) < arnParts || parts[0] != "arn" || parts[2] != "sqs" {
		return "", false
	}
	return parts[arnParts-1], true
}

// queueName returns the last segment of the call's QueueUrl. Old SDKs leave that out, and post to the queue's URL instead.
func (c *Call) queueName(in queueInput) (string, error) {
	if address := strings.TrimSuffix(in.QueueURL, "/"); address != "" {
		return address[strings.LastIndexByte(address, '/')+1:], nil
	}
	if name := queueInPath(c.request.URL.Path); name != "" {
		return name, nil
	}
	return "", missing("QueueUrl")
}

// lookUp finds a queue. It reports that a queue does not exist only after asking the leader.
func (h *Handler) lookUp(ctx context.Context, c *Call, name string, from freshness) (*declaredQueue, error) {
	if !isQueueName(name) {
		return nil, errNoQueue
	}
	key := queueKey{project: c.Caller.Project, tokenID: c.Caller.TokenID, name: name}
	if known, found := h.queues.get(key); found && from == fromCache && time.Since(known.readAt) < queueCacheLife {
		return known.declaredQueue, nil
	}
	declaration, err := h.service.Declared(ctx, c.Caller, name, from == fromLeader)
	if hasCode(err, wire.CodeNotFound) {
		return nil, errNoQueue
	}
	if err != nil {
		return nil, err
	}
	parsed, err := storedSettings(&declaration)
	if err != nil {
		return nil, err
	}
	// The names are copied, because they may be substrings that would keep a large request in memory.
	key.project = strings.Clone(key.project)
	key.name = strings.Clone(name)
	brief := &declaredQueue{Declaration: state.Declaration{Subject: key.name, Version: declaration.Version}, settings: parsed}
	h.queues.put(key, cachedQueue{declaredQueue: brief, readAt: time.Now()})
	return &declaredQueue{Declaration: declaration, settings: parsed, source: from}, nil
}

// withQueue looks up a call's queue and passes it to act. If act finds that the queue has changed meanwhile, withQueue
// reads it again from the leader and repeats act.
func (h *Handler) withQueue(ctx context.Context, c *Call, in queueInput, from freshness, act func(*declaredQueue) error) error {
	name, err := c.queueName(in)
	if err != nil {
		return err
	}
	return retryWhileStale(func() error {
		q, err := h.lookUp(ctx, c, name, from)
		if err != nil {
			return err
		}
		from = fromLeader
		return act(q)
	})
}

func retryWhileStale(try func() error) error {
	for range maxLookups {
		if err := try(); !errors.Is(err, errStale) && !queue.IsChanged(err) {
			return err
		}
	}
	return errBusy
}
