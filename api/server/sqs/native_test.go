package sqs_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func TestQueuesAreListedAndSetNatively(t *testing.T) {
	u := newUser(t)
	u.create("dead.fifo", object{"FifoQueue": "true"})
	attributes := redriveTo("dead.fifo", 3)
	attributes["FifoQueue"] = "true"
	attributes["DelaySeconds"] = "5"
	u.call("CreateQueue", "", object{"QueueName": "q.fifo", "Attributes": attributes, "tags": object{"team": "billing"}}).ok()
	listed, err := u.native.SQSQueues(t.Context(), client.Page{})
	must(t, err)
	equal(t, listed.Queues[0], wire.SQSQueueRule{Name: "dead.fifo"})

	other := connect(t, u.url, u.token, u.project+"2")
	for _, rule := range listed.Queues {
		stored, err := other.native.SetSQSQueue(t.Context(), rule)
		must(t, err)
		equal(t, stored, rule)
	}
	for name, value := range attributes {
		equal(t, other.attribute("q.fifo", name), value)
	}
	equal(t, other.call("ListQueueTags", "q.fifo", nil).at("Tags"), object{"team": "billing"})

	other.call("SendMessage", "q.fifo", object{"MessageBody": "m", "MessageGroupId": "g", "MessageDeduplicationId": "d"}).ok()
	_, err = other.native.SetSQSQueue(t.Context(), wire.SQSQueueRule{Name: "q.fifo"})
	must(t, err)
	equal(t, other.attribute("q.fifo", "DelaySeconds"), 0)
	equal(t, other.attribute("q.fifo", "ApproximateNumberOfMessagesDelayed"), 1)

	for _, bad := range []wire.SQSQueueRule{{Name: "a.b"}, {Name: "q", Attributes: map[string]string{"Colour": "red"}}} {
		_, err := other.native.SetSQSQueue(t.Context(), bad)
		requireCode(t, err, wire.CodeInvalidRequest)
	}
}

func requireCode(t *testing.T, err error, code wire.Code) {
	t.Helper()
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != string(code) {
		t.Fatalf("got %v, want %s", err, code)
	}
}

func TestTheLargestMessagesCanBeCopiedMovedAndImported(t *testing.T) {
	u := newUser(t)
	// Quotes grow the most when they are stored as JSON, and twice over in an attribute that is not a plain String.
	quotes := strings.Repeat(`"`, 1<<20-100)
	for name, message := range map[string]object{
		"body":      {"MessageBody": quotes},
		"attribute": {"MessageBody": "m", "MessageAttributes": object{"stack": typed("String.trace", quotes)}},
	} {
		for _, queue := range []string{name, name + "-imported"} {
			u.create(queue, nil)
		}
		_, err := u.native.SetBinding(t.Context(), name+"-copy", wire.BindingSpec{From: []string{name}})
		must(t, err)
		u.call("SendMessage", name, message).ok()
		u.callNative("POST", "/v1/queues/"+name+"-copy/move?state=all&to="+name+"-moved", nil).ok()

		stored := u.callNative("GET", "/v1/queues/"+name+"-moved/messages", nil).at("messages/0").(object)
		line := object{"subject": name + "-imported", "payload": stored["payload"]}
		if stored["meta"] != nil {
			line["meta"] = stored["meta"]
		}
		batch := object{"messages": []object{line}}
		equal(t, u.callNative("POST", "/v1/queues", batch).status, 413)
		equal(t, u.callNative("POST", "/v1/queues?import=true", batch).status, 201)

		got := u.receive(name+"-imported", 0)
		equal(t, got.at("Messages/0/Body"), message["MessageBody"])
		equal(t, got.at("Messages/0/MessageAttributes"), message["MessageAttributes"])
	}

	tooLarge := object{"subject": "q", "payload": strings.Repeat("x", 3<<20), "meta": object{"a": strings.Repeat("x", 3<<20)}}
	equal(t, u.callNative("POST", "/v1/queues?import=true", object{"messages": []object{tooLarge}}).status, 413)
}
