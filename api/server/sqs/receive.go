package sqs

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

const (
	maxWaitSeconds       = 20
	maxVisibilitySeconds = 43_200
	// all selects every attribute.
	all = "All"
)

type receiveInput struct {
	queueInput
	AttributeNames                                          []string `xml:"AttributeName"`
	MessageSystemAttributeNames                             []string `xml:"MessageSystemAttributeName"`
	MessageAttributeNames                                   []string `xml:"MessageAttributeName"`
	MaxNumberOfMessages, VisibilityTimeout, WaitTimeSeconds *int
	AttemptID                                               string `json:"ReceiveRequestAttemptId" xml:"ReceiveRequestAttemptId"`
}

type receiveOutput struct {
	Messages []incomingMessage `json:",omitempty" xml:"Message"`
}

type incomingMessage struct {
	MessageID                      string `json:"MessageId" xml:"MessageId"`
	ReceiptHandle, MD5OfBody, Body string
	Attributes                     attributes        `json:",omitempty" xml:"Attribute"`
	MD5OfMessageAttributes         string            `json:",omitzero" xml:",omitempty"`
	MessageAttributes              messageAttributes `json:",omitempty" xml:"MessageAttribute"`
}

func (h *Handler) receiveMessage(ctx context.Context, c *Call, in *receiveInput) (out receiveOutput, err error) {
	if err := cmp.Or(
		checkRange("MaxNumberOfMessages", valueOr(in.MaxNumberOfMessages, 1), 1, maxEntries),
		checkRange("VisibilityTimeout", valueOr(in.VisibilityTimeout, 0), 0, maxVisibilitySeconds),
		checkRange("WaitTimeSeconds", valueOr(in.WaitTimeSeconds, 0), 0, maxWaitSeconds),
		checkToken("ReceiveRequestAttemptId", in.AttemptID),
	); err != nil {
		return out, err
	}
	start := time.Now()
	waiting := false
	err = h.withQueue(ctx, c, in.queueInput, fromCache, func(q *declaredQueue) (err error) {
		handOut := queue.HandOutCall{
			Caller: c.Caller, Pattern: q.Subject, Declared: q.Version, Key: c.idempotencyKey(),
			Max: valueOr(in.MaxNumberOfMessages, 1), Lease: seconds(valueOr(in.VisibilityTimeout, q.visibilitySeconds)),
		}
		if q.fifo && in.AttemptID != "" {
			handOut.Key = "attempt " + in.AttemptID
		}
		// If the queue's attributes change during the wait, this function runs again, and waits for the time that is left.
		wait := max(seconds(valueOr(in.WaitTimeSeconds, q.waitSeconds))-time.Since(start), 0)
		if wait > 0 && !waiting {
			ctx, err = c.BeginWait()
			if err != nil {
				return err
			}
			waiting = true
		}
		messages, err := h.service.HandOut(ctx, handOut, wait)
		out.Messages = make([]incomingMessage, len(messages))
		for i := range messages {
			out.Messages[i] = c.translate(in, q, &messages[i])
		}
		return err
	})
	return out, err
}

// translate turns a stored message into one that ReceiveMessage returns, with the attributes that the call asked for.
func (c *Call) translate(in *receiveInput, q *declaredQueue, m *state.Message) incomingMessage {
	body := bodyOf(m.Payload, m.Binary)
	if !c.speaksJSON {
		// A native push can store characters that XML cannot carry. They are replaced before the MD5 is taken.
		body = bytes.Map(func(r rune) rune {
			if forbidden(r) {
				return utf8.RuneError
			}
			return r
		}, body)
	}
	shown := incomingMessage{
		MessageID: state.UUID(cmp.Or(m.FirstID, m.ID)), ReceiptHandle: m.Receipt, MD5OfBody: md5Hex(body), Body: string(body),
	}
	wanted := slices.Concat(in.AttributeNames, in.MessageSystemAttributeNames)
	if len(wanted)+len(in.MessageAttributeNames) == 0 {
		return shown
	}
	kept := extrasOf(m.Meta)
	kept.Attributes.keep(in.MessageAttributeNames)
	shown.MessageAttributes = kept.Attributes
	shown.MD5OfMessageAttributes = kept.Attributes.digest()
	if len(wanted) > 0 {
		if q.fifo && kept.DeduplicationID == "" {
			kept.DeduplicationID = contentID(body)
		}
		shown.Attributes = c.systemAttributes(q, m, &kept)
		everything := slices.Contains(wanted, all) || slices.Contains(wanted, ".*")
		maps.DeleteFunc(shown.Attributes, func(name, value string) bool {
			return value == "" || !everything && !slices.Contains(wanted, name)
		})
	}
	return shown
}

// systemAttributes returns the attributes that SQS itself gives a message. Those that the message lacks are "".
func (c *Call) systemAttributes(q *declaredQueue, m *state.Message, kept *extras) attributes {
	shown := attributes{
		"SenderId":                         account,
		"SentTimestamp":                    strconv.FormatInt(c.wallTime(m.PushedAt), 10),
		"ApproximateReceiveCount":          strconv.Itoa(m.Attempts),
		"ApproximateFirstReceiveTimestamp": strconv.FormatInt(c.wallTime(m.FirstReceivedAt), 10),
		"MessageGroupId":                   cmp.Or(m.Entity, kept.GroupID),
		"MessageDeduplicationId":           kept.DeduplicationID,
		traceHeader:                        kept.TraceHeader,
	}
	if q.fifo {
		shown["SequenceNumber"] = sequenceNumber(m.ID)
	}
	if m.MovedFrom != "" {
		shown["DeadLetterQueueSourceArn"] = c.queueARN(m.MovedFrom)
	}
	return shown
}
