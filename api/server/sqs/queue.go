package sqs

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

const maxPageSize = 1000

type createInput struct {
	QueueName  string
	Attributes attributes `xml:"Attribute"`
	Tags       tags       `json:"tags,case:ignore" xml:"Tag"`
}

type urlOutput struct {
	QueueURL string `json:"QueueUrl" xml:"QueueUrl"`
}

func (h *Handler) createQueue(ctx context.Context, c *Call, in *createInput) (urlOutput, error) {
	name, fifo := in.QueueName, strings.EqualFold(in.Attributes["FifoQueue"], "true")
	if !isQueueName(name) || strings.HasSuffix(name, fifoSuffix) != fifo {
		return urlOutput{}, invalidParameter.fault("The name of a queue can only include alphanumeric characters, hyphens, or underscores, 1 to %d in length. "+
			"It ends with %s if, and only if, the attribute FifoQueue is true.", maxQueueNameBytes, fifoSuffix)
	}
	values, err := presets(fifo).with(in.Attributes, fifo)
	if err := cmp.Or(err, in.Tags.check()); err != nil {
		return urlOutput{}, err
	}
	return urlOutput{c.queueURL(name)}, untilCurrent(func() error {
		existing, err := h.lookUp(ctx, c, name, fresh)
		if errors.Is(err, errNoQueue) {
			return h.declare(ctx, c, state.Declaration{Subject: name, Runs: fifo, Tags: in.Tags.encode()}, values, in.Attributes)
		} else if err != nil {
			return err
		}
		for _, attribute := range slices.Sorted(maps.Keys(in.Attributes)) {
			if !equivalent(existing.values[attribute], values[attribute]) {
				return queueNameExists.fault("A queue already exists with the same name and a different value for attribute %s", attribute)
			}
		}
		return nil
	})
}

// equivalent compares the values of an attribute, which may be JSON that is laid out in two ways.
func equivalent(a, b string) bool {
	first, second := jsontext.Value(a), jsontext.Value(b)
	return a == b || first.Canonicalize() == nil && second.Canonicalize() == nil && slices.Equal(first, second)
}

// declare stores a queue's attributes, and what the state must know of them.
func (h *Handler) declare(ctx context.Context, c *Call, declaration state.Declaration, values, changes attributes) error {
	declaration.Attributes, declaration.Expiry = encodeStored(values), seconds(values.number("MessageRetentionPeriod"))
	redrive, _ := parseRedrivePolicy(values["RedrivePolicy"]) // it is valid, or there is none
	declaration.DeadLetterQueue, declaration.MaxReceives = redrive.queue, redrive.maxReceives
	if changes["RedrivePolicy"] != "" {
		if err := h.checkDeadLetterQueue(ctx, c, &declaration); err != nil {
			return err
		}
	}
	_, err := h.service.Declare(ctx, c.Caller, declaration)
	return err
}

func (h *Handler) deleteQueue(ctx context.Context, c *Call, in *queueInput) (none, error) {
	return none{}, h.withQueue(ctx, c, *in, fresh, func(q *declared) error { return h.service.Undeclare(ctx, c.Caller, q.Subject) })
}

func (h *Handler) purgeQueue(ctx context.Context, c *Call, in *queueInput) (none, error) {
	return none{}, h.withQueue(ctx, c, *in, fresh, func(q *declared) error {
		_, err := h.service.Purge(ctx, c.Caller, state.Purge{Subject: q.Subject, States: state.AnyState})
		return err
	})
}

type nameInput struct{ QueueName string }

func (h *Handler) getQueueURL(ctx context.Context, c *Call, in *nameInput) (urlOutput, error) {
	if in.QueueName == "" {
		return urlOutput{}, missing("QueueName")
	}
	_, err := h.lookUp(ctx, c, in.QueueName, fresh)
	return urlOutput{c.queueURL(in.QueueName)}, err
}

type pageInput struct {
	NextToken  string
	MaxResults *int
}

type listInput struct {
	pageInput
	QueueNamePrefix string
}

type listOutput struct {
	QueueURLs []string `json:"QueueUrls,omitempty" xml:"QueueUrl"`
	NextToken string   `json:",omitzero" xml:",omitempty"`
}

func (h *Handler) listQueues(ctx context.Context, c *Call, in *listInput) (out listOutput, err error) {
	// No name is longer, so the rest of a prefix changes nothing.
	prefix := in.QueueNamePrefix[:min(len(in.QueueNamePrefix), maxQueueNameBytes+1)]
	out.QueueURLs, out.NextToken, err = h.page(ctx, c, state.DeclarationQuery{Prefix: prefix}, in.pageInput)
	return out, err
}

// page lists queues. As in SQS, only a caller who gives MaxResults is told that there are more.
func (h *Handler) page(ctx context.Context, c *Call, query state.DeclarationQuery, in pageInput) (urls []string, next string, err error) {
	after, err := base64.RawURLEncoding.DecodeString(in.NextToken)
	if query.After, query.Max = string(after), valueOr(in.MaxResults, maxPageSize); err != nil || in.NextToken != "" && !isQueueName(query.After) {
		return nil, "", invalidParameter.fault("Invalid NextToken value.")
	}
	if err := checkRange("MaxResults", query.Max, 1, maxPageSize); err != nil {
		return nil, "", err
	}
	page, err := h.service.Declarations(ctx, c.Caller, query)
	for _, name := range page.Subjects {
		urls = append(urls, c.queueURL(name))
	}
	if in.MaxResults != nil {
		next = base64.RawURLEncoding.EncodeToString([]byte(page.Next))
	}
	return urls, next, err
}

type getAttributesInput struct {
	queueInput
	AttributeNames []string `xml:"AttributeName"`
}

type attributesOutput struct {
	Attributes attributes `json:",omitempty" xml:"Attribute"`
}

const countPrefix = "ApproximateNumberOfMessages"

func (h *Handler) getQueueAttributes(ctx context.Context, c *Call, in *getAttributesInput) (out attributesOutput, err error) {
	wanted := func(name string) bool {
		return slices.Contains(in.AttributeNames, all) || slices.Contains(in.AttributeNames, name)
	}
	err = h.withQueue(ctx, c, in.queueInput, fresh, func(q *declared) (err error) {
		var counts state.Counts
		if slices.ContainsFunc(in.AttributeNames, func(name string) bool { return name == all || strings.HasPrefix(name, countPrefix) }) {
			if counts, err = h.service.Count(ctx, c.Caller, q.Subject); err != nil {
				return err
			}
		}
		const millisecondsPerSecond = 1000
		out.Attributes = maps.Clone(q.values)
		out.Attributes["QueueArn"] = c.queueARN(q.Subject)
		for name, number := range map[string]int64{
			"CreatedTimestamp": c.wallTime(q.CreatedAt) / millisecondsPerSecond, "LastModifiedTimestamp": c.wallTime(q.ChangedAt) / millisecondsPerSecond,
			countPrefix: counts.Ready, countPrefix + "NotVisible": counts.Locked, countPrefix + "Delayed": counts.Delayed,
		} {
			out.Attributes[name] = strconv.FormatInt(number, 10)
		}
		for _, name := range in.AttributeNames {
			if _, settable := rules[name]; !settable && name != all && out.Attributes[name] == "" {
				return unknownAttribute(name)
			}
		}
		maps.DeleteFunc(out.Attributes, func(name, _ string) bool { return !wanted(name) })
		return nil
	})
	return out, err
}

// Describe returns what a queue has been given through the SQS API, or nil if it was not created here.
func (h *Handler) Describe(ctx context.Context, caller queue.Caller, name string) (*wire.SQSQueue, error) {
	q, err := h.lookUp(ctx, &Call{Caller: caller}, name, fresh)
	if errors.Is(err, errNoQueue) || hasCode(err, wire.CodeUpgradeNeeded) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	stored, err := q.tags()
	return &wire.SQSQueue{Attributes: q.values, Tags: stored}, err
}

type setAttributesInput struct {
	queueInput
	Attributes attributes `xml:"Attribute"`
}

func (h *Handler) setQueueAttributes(ctx context.Context, c *Call, in *setAttributesInput) (none, error) {
	if len(in.Attributes) == 0 {
		return none{}, missing("Attributes")
	}
	return none{}, h.withQueue(ctx, c, in.queueInput, fresh, func(q *declared) error {
		values, err := q.values.with(in.Attributes, q.fifo)
		if err != nil {
			return err
		}
		return h.declare(ctx, c, q.Declaration, values, in.Attributes)
	})
}
