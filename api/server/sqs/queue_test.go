package sqs_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

func TestAQueueIsCreatedChangedAndDeleted(t *testing.T) {
	u := newUser(t)
	missing := u.call("GetQueueUrl", "", object{"QueueName": "q"}).refused(400, "NonExistentQueue").
		has(`"com.amazonaws.sqs#QueueDoesNotExist"`)
	equal(t, missing.header.Get("X-Amzn-Query-Error"), "AWS.SimpleQueueService.NonExistentQueue;Sender")
	u.create("q", object{"VisibilityTimeout": "45"})
	u.create("q", object{"VisibilityTimeout": "045", "DelaySeconds": "0"})
	u.call("CreateQueue", "", object{"QueueName": "q", "Attributes": object{"DelaySeconds": "1"}}).
		refused(400, "QueueAlreadyExists")
	equal(t, u.call("GetQueueUrl", "", object{"QueueName": "q"}).at("QueueUrl"), u.url+"/000000000000/q")
	u.call("GetQueueAttributes", "https://elsewhere.example/123456789012/q", object{"AttributeNames": []string{"All"}}).
		has(`"VisibilityTimeout":"45"`, `"MessageRetentionPeriod":"345600"`, `"SqsManagedSseEnabled":"false"`, arn("q"))
	u.call("GetQueueAttributes", "q", object{"AttributeNames": []string{"Colour"}}).refused(400, "InvalidAttributeName")

	shown, err := u.native.Queue(t.Context(), "q")
	must(t, err)
	equal(t, shown.SQS.Attributes["VisibilityTimeout"], 45)

	u.send("q", "m").ok()
	u.call("DeleteQueue", "q", nil).ok()
	u.send("q", "m").refused(400, "NonExistentQueue")
	u.receive("q", 0).refused(400, "NonExistentQueue")
	shown, err = u.native.Queue(t.Context(), "q")
	must(t, err)
	equal(t, []any{shown.Ready, shown.SQS == nil}, "[0 true]")
}

func TestBadAttributesAndNamesCreateNothing(t *testing.T) {
	u := newUser(t)
	for _, c := range [][4]string{
		{"a.b", "DelaySeconds", "0", "InvalidParameterValue"},
		{strings.Repeat("q", 81), "DelaySeconds", "0", "InvalidParameterValue"},
		{"q.fifo", "DelaySeconds", "0", "InvalidParameterValue"},
		{"q", "FifoQueue", "true", "InvalidParameterValue"},
		{"q", "ContentBasedDeduplication", "true", "InvalidAttributeName"},
		{"q", "FifoQueue", "false", "InvalidAttributeName"},
		{"q", "QueueArn", "x", "InvalidAttributeName"},
		{"q", "VisibilityTimeout", "43201", "InvalidAttributeValue"},
		{"q", "MessageRetentionPeriod", "", "InvalidAttributeValue"},
		{"q", "Policy", "{}", "InvalidAttributeValue"},
		{"q", "KmsMasterKeyId", "alias/aws/sqs", "InvalidAttributeValue"},
		{"q", "SqsManagedSseEnabled", "true", "InvalidAttributeValue"},
		{"q", "RedrivePolicy", `{"deadLetterTargetArn":"dead"}`, "InvalidAttributeValue"},
		{"q", "RedrivePolicy", `{"deadLetterTargetArn":"` + arn("dead") + `","maxReceiveCount":1}`, "InvalidParameterValue"},
		{"q", "RedriveAllowPolicy", `{"redrivePermission":"byQueue"}`, "InvalidAttributeValue"},
	} {
		u.call("CreateQueue", "", object{"QueueName": c[0], "Attributes": object{c[1]: c[2]}}).refused(400, c[3])
	}
	u.call("AddPermission", "q", nil).refused(400, "UnsupportedOperation")
	equal(t, u.call("ListQueues", "", nil).ok().body, "{}")
}

func TestQueueURLsHaveTheSchemeThatTheCallerUsed(t *testing.T) {
	u := newUser(t)
	u.create("q", nil)
	for _, c := range []struct{ header, value, scheme string }{
		{header: "X-Forwarded-Proto", value: "http", scheme: "http"},
		{header: "X-Forwarded-Proto", value: "HTTPS, http", scheme: "https"},
		{header: "Forwarded", value: "for=192.0.2.1;proto=https, proto=http", scheme: "https"},
	} {
		request := u.request("GetQueueUrl", "/", `{"QueueName":"q"}`)
		request.Header.Set(c.header, c.value)
		u.do(request).ok().has(`"` + c.scheme + "://")
	}
}

func TestQueuesCountAgainstTheProjectsQuota(t *testing.T) {
	u := newUser(t)
	limit := func(maxBytes int) { u.callNative("PUT", "/v1/projects/"+u.project, object{"max_bytes": maxBytes}).ok() }
	tags := object{"note": strings.Repeat("x", 256)}
	limit(800)
	u.call("CreateQueue", "", object{"QueueName": "first", "tags": tags}).ok()
	u.call("CreateQueue", "", object{"QueueName": "second", "tags": tags}).refused(403, "OverLimit")

	limit(1)
	u.call("TagQueue", "first", object{"Tags": object{"more": "1"}}).refused(403, "OverLimit")
	u.call("SetQueueAttributes", "first", object{"Attributes": object{"MessageRetentionPeriod": "1209600"}}).ok()
	u.call("DeleteQueue", "first", nil).ok()

	limit(800)
	u.call("CreateQueue", "", object{"QueueName": "second", "tags": tags}).ok()
}

func TestAChangeHoldsAtOnceOnEveryNode(t *testing.T) {
	u := newUser(t)
	u.create("q", nil)
	for i, url := range shared().URLs() {
		other := connect(t, url, u.token, u.project)
		limit := 1024 + i
		u.call("SetQueueAttributes", "q", object{"Attributes": object{"MaximumMessageSize": fmt.Sprint(limit)}}).ok()
		other.send("q", strings.Repeat("x", limit)).ok()
		other.send("q", strings.Repeat("x", limit+1)).refused(400, "InvalidParameterValue")
	}
}

func TestQueuesAreListedInPages(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{"a", "b1", "b2", "b3", "c"} {
		u.create(name, nil)
	}
	base := u.url + "/000000000000/"
	input := object{"QueueNamePrefix": "b", "MaxResults": 2}
	first := u.call("ListQueues", "", input)
	equal(t, first.at("QueueUrls"), []string{base + "b1", base + "b2"})
	input["NextToken"] = first.at("NextToken")
	equal(t, u.call("ListQueues", "", input).ok().body, `{"QueueUrls":["`+base+`b3"]}`)
	u.call("ListQueues", "", object{"NextToken": "?"}).refused(400, "InvalidParameterValue")
	u.call("ListQueues", "", object{"MaxResults": 1001}).refused(400, "InvalidParameterValue")
}

func TestTagsSetAtOnceAreAllKept(t *testing.T) {
	u := newUser(t)
	u.call("CreateQueue", "", object{"QueueName": "q", "tags": object{"first": ""}}).ok()
	var calls sync.WaitGroup
	for _, key := range []string{"a", "b", "c", "d"} {
		calls.Go(func() { u.call("TagQueue", "q", object{"Tags": object{key: "1"}}) })
	}
	calls.Wait()
	u.call("UntagQueue", "q", object{"TagKeys": []string{"b", "absent"}}).ok()
	u.call("TagQueue", "q", object{"Tags": object{"aws:x": "1"}}).refused(400, "InvalidParameterValue")
	equal(t, u.call("ListQueueTags", "q", nil).at("Tags"), object{"a": 1, "c": 1, "d": 1, "first": ""})
}

func TestADeadLetterQueueMustFitAndAgree(t *testing.T) {
	u := newUser(t)
	u.create("dead", object{"RedriveAllowPolicy": `{"redrivePermission":"byQueue","sourceQueueArns":["` + arn("q") + `"]}`})
	u.create("dead.fifo", object{"FifoQueue": "true"})
	u.call("CreateQueue", "", object{"QueueName": "other", "Attributes": redriveTo("dead", 1)}).
		refused(400, "InvalidParameterValue").has("RedriveAllowPolicy")
	u.call("CreateQueue", "", object{"QueueName": "q", "Attributes": redriveTo("dead.fifo", 1)}).
		refused(400, "InvalidParameterValue").has("same type")
	uncounted := object{"RedrivePolicy": `{"deadLetterTargetArn":"` + arn("dead") + `"}`}
	u.call("CreateQueue", "", object{"QueueName": "q", "Attributes": uncounted}).refused(400, "InvalidParameterValue").
		has("maxReceiveCount")
	u.create("q", redriveTo("dead", 1))
	equal(t, u.attribute("q", "RedrivePolicy"), redriveTo("dead", 1)["RedrivePolicy"])
	equal(t, u.call("ListDeadLetterSourceQueues", "dead", nil).at("queueUrls"), []string{u.url + "/000000000000/q"})
	u.call("SetQueueAttributes", "q", object{"Attributes": object{"RedrivePolicy": ""}}).ok()
	equal(t, u.call("ListDeadLetterSourceQueues", "dead", nil).ok().body, "{}")
}

func TestDeadLettersMoveAndAreMovedBack(t *testing.T) {
	u := newUser(t)
	u.create("dead", nil)
	u.create("q", redriveTo("dead", 1))
	id := u.send("q", "m").at("MessageId")
	equal(t, u.receive("q", 0).at("Messages/*/Body"), "[m]")
	equal(t, u.receive("q", 0).ok().body, "{}")
	dead := u.receive("dead", 0).has(`"DeadLetterQueueSourceArn":"`+arn("q"), `"ApproximateReceiveCount":"2"`)
	equal(t, dead.at("Messages/0/MessageId"), id)

	source := object{"SourceArn": arn("dead")}
	u.call("StartMessageMoveTask", "", object{"SourceArn": arn("q")}).refused(400, "InvalidParameterValue")
	u.call("StartMessageMoveTask", "", object{"SourceArn": arn("absent")}).refused(404, "ResourceNotFoundException")
	u.call("StartMessageMoveTask", "", source).ok()
	u.eventually("the task", func() bool {
		return u.call("ListMessageMoveTasks", "", source).at("Results/0/Status") == "COMPLETED"
	})
	u.query("/", "Action=ListMessageMoveTasks&SourceArn="+arn("dead")).has("<ListMessageMoveTasksResultEntry>",
		"<ApproximateNumberOfMessagesMoved>1<")
	equal(t, u.receive("q", 0).at("Messages/*/Body"), "[m]")
}

func TestOneMoveTaskRunsUntilItIsCancelled(t *testing.T) {
	u := newUser(t)
	u.create("dead", nil)
	u.create("q", redriveTo("dead", 1))
	for range 10 {
		u.call("SendMessageBatch", "dead", entries(strings.Split("abcdefghij", "")...)).ok()
	}
	task := object{"SourceArn": arn("dead"), "DestinationArn": arn("q"), "MaxNumberOfMessagesPerSecond": 1}
	handle := object{"TaskHandle": u.call("StartMessageMoveTask", "", task).at("TaskHandle")}
	u.call("StartMessageMoveTask", "", task).refused(400, "InvalidParameterValue")
	equal(t, u.call("ListMessageMoveTasks", "", task).at("Results/0/TaskHandle"), handle["TaskHandle"])
	moved := u.call("CancelMessageMoveTask", "", handle).at("ApproximateNumberOfMessagesMoved")
	equal(t, u.attribute("q", "ApproximateNumberOfMessages"), moved)
	u.call("ListMessageMoveTasks", "", task).has(`"CANCELLED"`, `"ApproximateNumberOfMessagesToMove":100`)
	u.call("CancelMessageMoveTask", "", handle).refused(404, "ResourceNotFoundException")
	u.call("CancelMessageMoveTask", "", object{"TaskHandle": "garbage"}).refused(400, "InvalidParameterValue")
}
