package sqs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

const (
	// maxMessageBytes bounds a message with its attributes, and also a whole batch.
	maxMessageBytes = 1 << 20
	maxDelaySeconds = 900
	// maxTokenBytes bounds the id of a group, a deduplication or a receive attempt.
	maxTokenBytes       = 128
	traceHeader         = "AWSTraceHeader"
	maxTraceHeaderBytes = 4096
)

var errNoGroup = missing("MessageGroupId")

// An outgoingMessage is a message as SendMessage or an entry of SendMessageBatch gives it.
type outgoingMessage struct {
	entryID
	MessageBody      string
	DelaySeconds     *int
	Attributes       messageAttributes `json:"MessageAttributes" xml:"MessageAttribute"`
	SystemAttributes messageAttributes `json:"MessageSystemAttributes" xml:"MessageSystemAttribute"`
	DeduplicationID  string            `json:"MessageDeduplicationId" xml:"MessageDeduplicationId"`
	GroupID          *string           `json:"MessageGroupId" xml:"MessageGroupId"`
}

type sendInput struct {
	queueInput
	outgoingMessage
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
	Entries []outgoingMessage `xml:"SendMessageBatchRequestEntry"`
}

type sentEntry struct {
	entryID
	sendOutput
}

type sendBatchOutput struct {
	Successful []sentEntry   `json:",omitempty" xml:"SendMessageBatchResultEntry"`
	Failed     []failedEntry `json:",omitempty" xml:"BatchResultErrorEntry"`
}

// A sendResult is the answer or the error for one message of a send.
type sendResult struct {
	sendOutput
	err error
}

func (h *Handler) sendMessage(ctx context.Context, c *Call, in *sendInput) (sendOutput, error) {
	results, err := h.send(ctx, c, in.queueInput, []outgoingMessage{in.outgoingMessage})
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
		return out, batchTooLong.fault("Batch requests cannot be longer than %d bytes. You have sent %d bytes.",
			maxMessageBytes, size)
	}
	results, err := h.send(ctx, c, in.queueInput, in.Entries)
	if errors.Is(err, errNoGroup) { // AWS uses another code for this in a batch.
		return out, invalidParameter.fault("The request must contain the parameter MessageGroupId.")
	}
	out.Successful = make([]sentEntry, 0, len(results))
	for i, result := range results {
		if id := in.Entries[i].entryID; result.err != nil {
			out.Failed = append(out.Failed, failure(id, result.err))
		} else {
			out.Successful = append(out.Successful, sentEntry{entryID: id, sendOutput: result.sendOutput})
		}
	}
	return out, err
}

// send stores the messages that are valid, and returns a result for each message.
func (h *Handler) send(
	ctx context.Context, c *Call, to queueInput, messages []outgoingMessage,
) (results []sendResult, err error) {
	err = h.withQueue(ctx, c, to, fromCache, func(q *declaredQueue) error {
		results = make([]sendResult, len(messages))
		push := queue.PushCall{Caller: c.Caller, Route: queue.PushBatch, Key: c.idempotencyKey(), Declared: q.Version}
		push.Messages = make([]state.Draft, 0, len(messages))
		for i := range messages {
			batchErr := messages[i].checkFIFO(q.settings)
			results[i].err = cmp.Or(batchErr, messages[i].check(q.settings))
			switch {
			case results[i].err == nil:
				draft, output := messages[i].draft(q)
				push.Messages = append(push.Messages, draft)
				results[i].sendOutput = output
			case q.source == fromCache:
				return errStale
			case batchErr != nil:
				return batchErr
			}
		}
		ids, refusal, err := h.push(ctx, push)
		completeResults(results, ids, refusal, q.fifo)
		return err
	})
	return results, err
}

// completeResults gives the valid messages their ids, in order. Those for which no id is left get the refusal.
func completeResults(results []sendResult, ids []string, refusal error, fifo bool) {
	for i := range results {
		result := &results[i]
		if result.err != nil {
			continue
		}
		if len(ids) == 0 {
			result.err = refusal
			continue
		}
		result.MessageID = state.UUID(ids[0])
		if fifo {
			result.SequenceNumber = sequenceNumber(ids[0])
		}
		ids = ids[1:]
	}
}

// push stores the messages, or as many of the first ones as there is room for. If it stores some but not all, refusal
// says why it did not store the rest.
func (h *Handler) push(ctx context.Context, push queue.PushCall) (ids []string, refusal, err error) {
	if len(push.Messages) == 0 {
		return nil, nil, nil
	}
	pushed, err := h.service.Push(ctx, push)
	if len(push.Messages) == 1 || !hasCode(err, wire.CodeQueueFull) && !hasCode(err, wire.CodeProjectFull) {
		return pushed.IDs, nil, err
	}
	for i := range push.Messages {
		single := push
		single.Messages = push.Messages[i : i+1]
		if push.Key != "" {
			single.Key = fmt.Sprint(push.Key, "/", i)
		}
		pushed, err := h.service.Push(ctx, single)
		if err != nil && i == 0 {
			return nil, nil, err
		}
		if err != nil {
			return ids, err, nil
		}
		ids = append(ids, pushed.IDs[0])
	}
	return ids, nil, nil
}

// sequenceNumber returns a message's SequenceNumber. It has a fixed width, so that it also sorts as text.
func sequenceNumber(id string) string { return fmt.Sprintf("%020d", state.Sequence(id)) }

func (m *outgoingMessage) size() int { return len(m.MessageBody) + m.Attributes.size() }

// checkFIFO checks that a message for a FIFO queue has a group and a deduplication id. An error here fails the whole batch,
// whose later entries would otherwise overtake this one.
func (m *outgoingMessage) checkFIFO(s *settings) error {
	switch {
	case s.fifo && valueOr(m.GroupID, "") == "":
		return errNoGroup
	case s.fifo && m.DeduplicationID == "" && !s.deduplicatesContent:
		return invalidParameter.fault("The queue should either have ContentBasedDeduplication enabled " +
			"or MessageDeduplicationId provided explicitly")
	default:
		return nil
	}
}

func (m *outgoingMessage) check(s *settings) error {
	switch {
	case m.MessageBody == "":
		return missing("MessageBody")
	case m.size() > s.maxMessageBytes:
		return invalidParameter.fault("One or more parameters are invalid. Reason: Message must be shorter than %d bytes.",
			s.maxMessageBytes)
	case !isText(m.MessageBody):
		return errForbiddenCharacter
	case s.fifo && valueOr(m.DelaySeconds, 0) != 0:
		return notForQueueType("DelaySeconds", *m.DelaySeconds)
	case m.GroupID != nil && *m.GroupID == "":
		return invalidToken("MessageGroupId", "")
	case !s.fifo && m.DeduplicationID != "":
		return notForQueueType("MessageDeduplicationId", m.DeduplicationID[:min(len(m.DeduplicationID), maxTokenBytes)])
	}
	for name, attribute := range m.SystemAttributes {
		isTrace := name == traceHeader && attribute.DataType == stringType && attribute.whyInvalid() == ""
		if !isTrace || len(attribute.StringValue) > maxTraceHeaderBytes {
			return invalidParameter.fault("The only message system attribute is %s, a String of 1 to %d bytes.",
				traceHeader, maxTraceHeaderBytes)
		}
	}
	return cmp.Or(checkRange("DelaySeconds", valueOr(m.DelaySeconds, 0), 0, maxDelaySeconds), m.Attributes.check(),
		checkToken("MessageGroupId", valueOr(m.GroupID, "")), checkToken("MessageDeduplicationId", m.DeduplicationID))
}

func notForQueueType(parameter string, value any) error {
	return invalidParameter.fault("Value %#v for parameter %s is invalid. "+
		"Reason: The request includes a parameter that is not valid for this queue type.", value, parameter)
}

func checkToken(parameter, token string) error {
	if len(token) > maxTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return invalidToken(parameter, token)
	}
	return nil
}

func invalidToken(parameter, token string) error {
	return invalidParameter.fault("Value %.128q for parameter %s is invalid. "+
		"Reason: It can only include alphanumeric and punctuation characters, 1 to %d in length.", token, parameter,
		maxTokenBytes)
}

// draft translates a message that has been checked. It also returns the message's answer, which still lacks the id.
func (m *outgoingMessage) draft(q *declaredQueue) (state.Draft, sendOutput) {
	body := []byte(m.MessageBody)
	group := valueOr(m.GroupID, "")
	draft := state.Draft{Subject: q.Subject, Expiry: q.retention, Delay: q.delay}
	kept := extras{
		Attributes: m.Attributes, TraceHeader: m.SystemAttributes[traceHeader].StringValue, DeduplicationID: m.DeduplicationID,
	}
	if q.fifo {
		id := m.DeduplicationID
		if id == "" {
			id = contentID(body)
		}
		if q.deduplicatesByGroup {
			id = group + " " + id // Neither part can contain a space.
		}
		draft.Entity = group
		draft.Dedup = []byte(id)
	} else {
		kept.GroupID = group
		if m.DelaySeconds != nil {
			draft.Delay = seconds(*m.DelaySeconds)
		}
	}
	draft.Payload = payloadOf(body)
	draft.Meta = kept.meta()
	return draft, sendOutput{
		MD5OfMessageBody:             md5Hex(body),
		MD5OfMessageAttributes:       m.Attributes.digest(),
		MD5OfMessageSystemAttributes: m.SystemAttributes.digest(),
	}
}

func valueOr[Value any](given *Value, otherwise Value) Value {
	if given == nil {
		return otherwise
	}
	return *given
}

func seconds(count int) time.Duration { return time.Duration(count) * time.Second }
