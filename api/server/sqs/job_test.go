package sqs_test

import (
	"net/http"
	"testing"
)

func TestAReceiveIsHeldToAMessagesOwnLimits(t *testing.T) {
	u := newUser(t)
	u.create("q", nil)
	u.callNative(http.MethodPost, "/v1/queues/q/messages?max_run=1s&max_attempts=1", object{})
	received := u.receive("q", 600)
	id, receipt := received.at("Messages/0/MessageId").(string), received.at("Messages/0/ReceiptHandle")
	// On a slow machine the attempt may be over already, so the change may be refused.
	u.call("ChangeMessageVisibility", "q", object{"ReceiptHandle": receipt, "VisibilityTimeout": 3600})
	status := func() answer { return u.callNative(http.MethodGet, "/v1/messages/"+id+"/status", nil) }
	u.eventually("the attempt to end", func() bool { return status().at("state") == "dead" })
	equal(t, status().at("reason"), "max_run exceeded")
}

func TestACancelledMessageIsNotReceivedAgainOrDeadLettered(t *testing.T) {
	u := newUser(t)
	u.create("dead", nil)
	u.create("q", redriveTo("dead", 1))
	id := u.send("q", "m").at("MessageId").(string)
	receipt := u.receive("q", 600).at("Messages/0/ReceiptHandle")
	equal(t, u.callNative(http.MethodPost, "/v1/messages/"+id+"/cancel", nil).at("state"), "locked")
	u.call("ChangeMessageVisibility", "q", object{"ReceiptHandle": receipt, "VisibilityTimeout": 0}).ok()
	equal(t, u.receive("q", 600).at("Messages"), nil)
	equal(t, u.receive("dead", 600).at("Messages"), nil)
	equal(t, u.callNative(http.MethodGet, "/v1/messages/"+id+"/status", nil).at("state"), "cancelled")
}
