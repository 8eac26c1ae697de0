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

var errQueueName = invalidParameter.fault("The name of a queue can only include alphanumeric characters, hyphens, or underscores, "+
	"1 to %d in length. It ends with %s if, and only if, the attribute FifoQueue is true.", maxQueueNameBytes, fifoSuffix)

func (h *Handler) createQueue(ctx context.Context, c *Call, in *createInput) (urlOutput, error) {
	name := in.QueueName
	fifo := strings.EqualFold(in.Attributes["FifoQueue"], "true")
	if !isQueueName(name) || strings.HasSuffix(name, fifoSuffix) != fifo {
		return urlOutput{}, errQueueName
	}
	values, err := defaultAttributes(fifo).with(in.Attributes, fifo)
	if err := cmp.Or(err, in.Tags.check()); err != nil {
		return urlOutput{}, err
	}
	return urlOutput{QueueURL: c.queueURL(name)}, retryWhileStale(func() error {
		existing, err := h.lookUp(ctx, c, name, fromLeader)
		if errors.Is(err, errNoQueue) {
			return h.declare(ctx, c, state.Declaration{Subject: name, Runs: fifo, Tags: in.Tags.encode()}, values, in.Attributes)
		}
		if err != nil {
			return err
		}
		for _, attribute := range slices.Sorted(maps.Keys(in.Attributes)) {
			if !equivalent(existing.values[attribute], values[attribute]) {
				return queueNameExists.fault("A queue already exists with the same name and a different value for attribute %s",
					attribute)
			}
		}
		return nil
	})
}

// equivalent reports whether two values of an attribute are equal, or are JSON that differs only in its layout.
func equivalent(a, b string) bool {
	if a == b {
		return true
	}
	first := jsontext.Value(a)
	second := jsontext.Value(b)
	err := errors.Join(first.Canonicalize(), second.Canonicalize())
	return err == nil && slices.Equal(first, second)
}

// declare stores a queue with the attributes in values, and copies into its declaration those that the state machine
// enforces. changes holds the attributes that the caller has just set.
func (h *Handler) declare(ctx context.Context, c *Call, declaration state.Declaration, values, changes attributes) error {
	declaration.Attributes = encodeStored(values)
	declaration.Expiry = seconds(values.number("MessageRetentionPeriod"))
	redrive, _ := parseRedrivePolicy(values["RedrivePolicy"]) // The policy is valid or absent.
	declaration.DeadLetterQueue = redrive.queue
	declaration.MaxReceives = redrive.maxReceives
	if changes["RedrivePolicy"] != "" {
		if err := h.checkDeadLetterQueue(ctx, c, &declaration); err != nil {
			return err
		}
	}
	_, err := h.service.Declare(ctx, c.Caller, declaration)
	return err
}

func (h *Handler) deleteQueue(ctx context.Context, c *Call, in *queueInput) (none, error) {
	return none{}, h.withQueue(ctx, c, *in, fromLeader, func(q *declaredQueue) error {
		return h.service.Undeclare(ctx, c.Caller, q.Subject)
	})
}

func (h *Handler) purgeQueue(ctx context.Context, c *Call, in *queueInput) (none, error) {
	return none{}, h.withQueue(ctx, c, *in, fromLeader, func(q *declaredQueue) error {
		_, err := h.service.Purge(ctx, c.Caller, state.Purge{Subject: q.Subject, States: state.AnyState})
		return err
	})
}

type nameInput struct{ QueueName string }

func (h *Handler) getQueueURL(ctx context.Context, c *Call, in *nameInput) (urlOutput, error) {
	if in.QueueName == "" {
		return urlOutput{}, missing("QueueName")
	}
	_, err := h.lookUp(ctx, c, in.QueueName, fromLeader)
	return urlOutput{QueueURL: c.queueURL(in.QueueName)}, err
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
	// A prefix that is longer than any name matches nothing, so the rest of it need not be sent to the leader.
	prefix := in.QueueNamePrefix[:min(len(in.QueueNamePrefix), maxQueueNameBytes+1)]
	out.QueueURLs, out.NextToken, err = h.listPage(ctx, c, state.DeclarationQuery{Prefix: prefix}, in.pageInput)
	return out, err
}

// listPage returns the URLs of a page of queues. As on AWS, only a caller who gives MaxResults gets a token for the next page.
func (h *Handler) listPage(
	ctx context.Context, c *Call, query state.DeclarationQuery, in pageInput,
) (urls []string, next string, err error) {
	after, err := base64.RawURLEncoding.DecodeString(in.NextToken)
	query.After = string(after)
	query.Max = valueOr(in.MaxResults, maxPageSize)
	if err != nil || in.NextToken != "" && !isQueueName(query.After) {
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
	needsCounts := slices.ContainsFunc(in.AttributeNames, func(name string) bool {
		return name == all || strings.HasPrefix(name, countPrefix)
	})
	err = h.withQueue(ctx, c, in.queueInput, fromLeader, func(q *declaredQueue) (err error) {
		var counts state.Counts
		if needsCounts {
			counts, err = h.service.Count(ctx, c.Caller, q.Subject)
			if err != nil {
				return err
			}
		}
		out.Attributes = c.queueAttributes(q, counts)
		for _, name := range in.AttributeNames {
			if _, settable := attributeRules[name]; !settable && name != all && out.Attributes[name] == "" {
				return unknownAttribute(name)
			}
		}
		maps.DeleteFunc(out.Attributes, func(name, _ string) bool { return !wanted(name) })
		return nil
	})
	return out, err
}

// queueAttributes returns all of a queue's attributes, including those that cannot be set.
func (c *Call) queueAttributes(q *declaredQueue, counts state.Counts) attributes {
	const millisecondsPerSecond = 1000
	numbers := map[string]int64{
		"CreatedTimestamp":         c.wallTime(q.CreatedAt) / millisecondsPerSecond,
		"LastModifiedTimestamp":    c.wallTime(q.ChangedAt) / millisecondsPerSecond,
		countPrefix:                counts.Ready,
		countPrefix + "NotVisible": counts.Locked,
		countPrefix + "Delayed":    counts.Delayed,
	}
	shown := maps.Clone(q.values)
	shown["QueueArn"] = c.queueARN(q.Subject)
	for name, number := range numbers {
		shown[name] = strconv.FormatInt(number, 10)
	}
	return shown
}

type setAttributesInput struct {
	queueInput
	Attributes attributes `xml:"Attribute"`
}

func (h *Handler) setQueueAttributes(ctx context.Context, c *Call, in *setAttributesInput) (none, error) {
	if len(in.Attributes) == 0 {
		return none{}, missing("Attributes")
	}
	return none{}, h.withQueue(ctx, c, in.queueInput, fromLeader, func(q *declaredQueue) error {
		values, err := q.values.with(in.Attributes, q.fifo)
		if err != nil {
			return err
		}
		return h.declare(ctx, c, q.Declaration, values, in.Attributes)
	})
}
