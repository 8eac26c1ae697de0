package sqs

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

const (
	// maxMessageBytes bounds a message with its attributes, and likewise a batch.
	maxMessageBytes = 1 << 20
	maxDelaySeconds = 900
	// maxTokenBytes bounds the id of a group, a deduplication or a receive attempt.
	maxTokenBytes       = 128
	traceHeader         = "AWSTraceHeader"
	maxTraceHeaderBytes = 4096
)

type outgoing struct {
	entryID
	MessageBody      string
	DelaySeconds     *int
	Attributes       messageAttributes `json:"MessageAttributes" xml:"MessageAttribute"`
	SystemAttributes messageAttributes `json:"MessageSystemAttributes" xml:"MessageSystemAttribute"`
	DeduplicationID  string            `json:"MessageDeduplicationId" xml:"MessageDeduplicationId"`
	GroupID          string            `json:"MessageGroupId" xml:"MessageGroupId"`
}

type sendInput struct {
	queueInput
	outgoing
}

type sendOutput struct {
	MessageID                    string `json:"MessageId" xml:"MessageId"`
	MD5OfMessageBody             string
	MD5OfMessageAttributes       string `json:",omitzero" xml:",omitempty"`
	MD5OfMessageSystemAttributes string `json:",omitzero" xml:",omitempty"`
	SequenceNumber               string `json:",omitzero" xml:",omitempty"`
}

type sendBatchInput struct {
	queueInput
	Entries []outgoing `xml:"SendMessageBatchRequestEntry"`
}

type sentEntry struct {
	entryID
	sendOutput
}

type sendBatchOutput struct {
	Successful []sentEntry   `json:",omitempty" xml:"SendMessageBatchResultEntry"`
	Failed     []failedEntry `json:",omitempty" xml:"BatchResultErrorEntry"`
}

// A sendResult is how one message fared.
type sendResult struct {
	sendOutput
	err error
}

func (h *Handler) sendMessage(ctx context.Context, c *Call, in *sendInput) (sendOutput, error) {
	results, err := h.send(ctx, c, in.queueInput, []outgoing{in.outgoing})
	if err != nil {
		return sendOutput{}, err
	}
	return results[0].sendOutput, results[0].err
}

func (h *Handler) sendMessageBatch(ctx context.Context, c *Call, in *sendBatchInput) (out sendBatchOutput, err error) {
	if err := checkBatch(in.Entries); err != nil {
		return out, err
	}
	size := 0
	for i := range in.Entries {
		size += in.Entries[i].size()
	}
	if size > maxMessageBytes {
		return out, batchTooLong.fault("Batch requests cannot be longer than %d bytes. You have sent %d bytes.", maxMessageBytes, size)
	}
	results, err := h.send(ctx, c, in.queueInput, in.Entries)
	out.Successful = make([]sentEntry, 0, len(results))
	for i, result := range results {
		if id := in.Entries[i].entryID; result.err != nil {
			out.Failed = append(out.Failed, failure(id, result.err))
		} else {
			out.Successful = append(out.Successful, sentEntry{id, result.sendOutput})
		}
	}
	return out, err
}

// send pushes the messages that are valid.
func (h *Handler) send(ctx context.Context, c *Call, to queueInput, messages []outgoing) (results []sendResult, err error) {
	err = h.withQueue(ctx, c, to, cached, func(q *declared) error {
		results = make([]sendResult, len(messages))
		push := queue.PushCall{Caller: c.Caller, Route: queue.PushBatch, Key: c.idempotencyKey(), Declared: q.Version}
		push.Messages = make([]state.Draft, 0, len(messages))
		for i := range messages {
			m, result := &messages[i], &results[i]
			fatal := m.checkIDs(q.settings)
			switch result.err = cmp.Or(fatal, m.check(q.settings)); {
			case result.err == nil:
				var draft state.Draft
				draft, result.sendOutput = m.draft(q)
				push.Messages = append(push.Messages, draft)
			case !q.fresh:
				return errStale
			case fatal != nil:
				return fatal
			}
		}
		ids, refusal, err := h.push(ctx, push)
		for i := range results {
			switch result := &results[i]; {
			case result.err != nil:
			case len(ids) == 0:
				result.err = refusal
			default:
				if result.MessageID = state.UUID(ids[0]); q.fifo {
					result.SequenceNumber = sequenceNumber(ids[0])
				}
				ids = ids[1:]
			}
		}
		return err
	})
	return results, err
}

// push stores as many of the first messages as there is room for. If that is only some, refusal says why not the rest.
func (h *Handler) push(ctx context.Context, push queue.PushCall) (ids []string, refusal, err error) {
	if len(push.Messages) == 0 {
		return nil, nil, nil
	}
	pushed, err := h.service.Push(ctx, push)
	if len(push.Messages) == 1 || !hasCode(err, wire.CodeQueueFull) && !hasCode(err, wire.CodeProjectFull) {
		return pushed.IDs, nil, err
	}
	for i := range push.Messages {
		one := push
		if one.Messages = push.Messages[i : i+1]; push.Key != "" {
			one.Key = fmt.Sprint(push.Key, "/", i)
		}
		if pushed, err = h.service.Push(ctx, one); err != nil && i == 0 {
			return nil, nil, err
		} else if err != nil {
			return ids, err, nil
		}
		ids = append(ids, pushed.IDs[0])
	}
	return ids, nil, nil
}

// sequenceNumber has a fixed width, so that it sorts as text too.
func sequenceNumber(id string) string { return fmt.Sprintf("%020d", state.Sequence(id)) }

func (m *outgoing) size() int { return len(m.MessageBody) + m.Attributes.size() }

// checkIDs finds the faults that fail a whole batch, in which later entries would otherwise overtake this one.
func (m *outgoing) checkIDs(s *settings) error {
	switch {
	case s.fifo && m.GroupID == "":
		return missing("MessageGroupId")
	case s.fifo && m.DeduplicationID == "" && !s.deduplicatesContent:
		return invalidParameter.fault("The queue should either have ContentBasedDeduplication enabled or MessageDeduplicationId provided explicitly")
	default:
		return nil
	}
}

func (m *outgoing) check(s *settings) error {
	switch {
	case m.MessageBody == "":
		return missing("MessageBody")
	case m.size() > s.maxMessageBytes:
		return invalidParameter.fault("One or more parameters are invalid. Reason: Message must be shorter than %d bytes.", s.maxMessageBytes)
	case !isText(m.MessageBody):
		return errForbiddenCharacter
	case s.fifo && valueOr(m.DelaySeconds, 0) != 0:
		return notForQueueType("DelaySeconds", *m.DelaySeconds)
	case !s.fifo && m.DeduplicationID != "":
		return notForQueueType("MessageDeduplicationId", m.DeduplicationID[:min(len(m.DeduplicationID), maxTokenBytes)])
	}
	for name, attribute := range m.SystemAttributes {
		if name != traceHeader || attribute.DataType != stringType || attribute.flaw() != "" || len(attribute.StringValue) > maxTraceHeaderBytes {
			return invalidParameter.fault("The only message system attribute is %s, a String of 1 to %d bytes.", traceHeader, maxTraceHeaderBytes)
		}
	}
	return cmp.Or(checkRange("DelaySeconds", valueOr(m.DelaySeconds, 0), 0, maxDelaySeconds), m.Attributes.check(),
		checkToken("MessageGroupId", m.GroupID), checkToken("MessageDeduplicationId", m.DeduplicationID))
}

func notForQueueType(parameter string, value any) error {
	return invalidParameter.fault("Value %#v for parameter %s is invalid. Reason: The request includes a parameter that is not valid for this queue type.", value, parameter)
}

func checkToken(parameter, token string) error {
	if len(token) > maxTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return invalidParameter.fault("Value %.128q for parameter %s is invalid. Reason: It can only include alphanumeric and punctuation characters, 1 to %d in length.",
			token, parameter, maxTokenBytes)
	}
	return nil
}

// draft translates a message that has been checked, and begins its answer.
func (m *outgoing) draft(q *declared) (state.Draft, sendOutput) {
	body := []byte(m.MessageBody)
	draft := state.Draft{Subject: q.Subject, Expiry: q.retention, Delay: q.delay}
	kept := extras{Attributes: m.Attributes, TraceHeader: m.SystemAttributes[traceHeader].StringValue, DeduplicationID: m.DeduplicationID}
	if q.fifo {
		id := m.DeduplicationID
		if id == "" {
			id = contentID(body)
		}
		if q.deduplicatesByGroup {
			id = m.GroupID + " " + id // neither has a space
		}
		draft.Entity, draft.Dedup = m.GroupID, []byte(id)
	} else if kept.GroupID = m.GroupID; m.DelaySeconds != nil {
		draft.Delay = seconds(*m.DelaySeconds)
	}
	draft.Payload, draft.Meta = payloadOf(body), kept.meta()
	return draft, sendOutput{
		MD5OfMessageBody: md5Hex(body), MD5OfMessageAttributes: m.Attributes.digest(), MD5OfMessageSystemAttributes: m.SystemAttributes.digest(),
	}
}

func valueOr(given *int, otherwise int) int {
	if given == nil {
		return otherwise
	}
	return *given
}

func seconds(count int) time.Duration { return time.Duration(count) * time.Second }
