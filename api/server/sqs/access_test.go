package sqs_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/server/sqs"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/raft"
)

func TestKeysHaveTheRightsOfTheirToken(t *testing.T) {
	u := newUser(t)
	u.create("mine", nil)
	u.create("other", nil)
	device, _ := u.issue(wire.Issue{Role: wire.RoleDevice, Send: []string{"mine"}, Receive: []string{}})
	device.send("mine", "m").ok()
	equal(t, device.attribute("mine", "ApproximateNumberOfMessages"), 1)
	equal(t, device.call("ListQueues", "", nil).at("QueueUrls"), []string{u.url + "/000000000000/mine"})
	monitor, _ := u.issue(wire.Issue{Role: wire.RoleMonitor})
	equal(t, monitor.attribute("mine", "ApproximateNumberOfMessages"), 1)
	viewer, _ := u.issue(wire.Issue{Role: wire.RoleViewer})
	service, _ := u.issue(wire.Issue{Role: wire.RoleService, Send: []string{"mine"}})
	for _, denied := range []answer{
		device.send("other", "m"), device.receive("mine", 0), device.call("PurgeQueue", "mine", nil),
		device.call("CreateQueue", "", object{"QueueName": "new"}),
		monitor.receive("mine", 0), monitor.call("DeleteQueue", "mine", nil), viewer.call("ListQueues", "", nil),
		service.call("SetQueueAttributes", "mine", object{"Attributes": redriveTo("other", 1)}),
	} {
		denied.refused(403, "AccessDenied")
	}

	// Only a token that spans projects may name one in its key id, and the secret key depends on that name.
	service.keys.AccessKeyID += "-default"
	service.call("ListQueues", "", nil).refused(403, "InvalidClientTokenId")
	u.keys.AccessKeyID += "2"
	u.call("ListQueues", "", nil).refused(403, "SignatureDoesNotMatch")
}

func TestABadSignatureIsRefused(t *testing.T) {
	u := newUser(t)
	signAt := func(offset time.Duration) func(*http.Request) {
		return func(r *http.Request) { sqs.Sign(r, "{}", u.keys, time.Now().Add(offset)) }
	}
	edit := func(old, replacement string) func(*http.Request) {
		return func(r *http.Request) {
			r.Header.Set("Authorization", strings.Replace(r.Header.Get("Authorization"), old, replacement, 1))
		}
	}
	try := func(change func(*http.Request)) answer {
		request := u.request("ListQueues", "/", "{}")
		change(request)
		return u.do(request)
	}
	try(signAt(-14 * time.Minute)).ok()
	try(signAt(-16*time.Minute)).refused(403, "SignatureDoesNotMatch").has("expired")
	try(signAt(16*time.Minute)).refused(403, "SignatureDoesNotMatch").has("not yet")
	try(func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader("[]")) }).refused(403, "SignatureDoesNotMatch")
	try(func(r *http.Request) { r.URL.RawQuery = "a=b;c" }).refused(403, "SignatureDoesNotMatch")
	try(func(r *http.Request) { r.Header.Set("X-Amz-Target", "AmazonSQS.DeleteQueue") }).refused(403, "SignatureDoesNotMatch")
	try(edit("/sqs/", "/sns/")).refused(403, "SignatureDoesNotMatch")
	try(edit(";x-amz-target", "")).refused(400, "IncompleteSignature")
	try(edit("AWS4-HMAC-SHA256", "Bearer")).refused(400, "IncompleteSignature")
	try(edit("BUSQADMIN", "AKIAEXAMPLE")).refused(403, "InvalidClientTokenId")
	try(edit("BUSQADMIN", "BUSQ"+strings.Repeat("F", 24))).refused(403, "InvalidClientTokenId")
	try(func(r *http.Request) { r.Header.Del("Authorization") }).refused(403, "MissingAuthenticationToken")

	unsigned := func(body string) answer {
		request := u.request("", "/", body)
		request.Header.Del("Authorization")
		return u.do(request)
	}
	unsigned("Version=2012-11-05&Action=ListQueues").refused(403, "MissingAuthenticationToken")
	equal(t, unsigned("not=sqs").status, http.StatusMethodNotAllowed)
}

func TestAnUnreadableRequestIsRefused(t *testing.T) {
	u := newUser(t)
	for _, body := range []string{
		`{"a":`, `[]`, "{\"QueueNamePrefix\":\"\xff\"}", `{"a":` + strings.Repeat("[", 1<<20),
		`{"a":[` + strings.Repeat("{},", 1<<18) + `{}]}`,
	} {
		u.do(u.request("ListQueues", "/", body)).refused(400, "MalformedInput")
	}
	for _, form := range []string{"a=%zz", strings.Repeat("a.", 1<<18), strings.Repeat("a&", 1<<18)} {
		u.query("/", "Action=ListQueues&"+form).refused(400, "MalformedQueryString")
	}
	u.do(u.request("SendMessage", "/", strings.Repeat(" ", wire.MaxBodyBytes+1))).refused(413, "RequestEntityTooLarge")
	u.call("Publish", "", nil).refused(400, "InvalidAction")
	u.query("/", "Action=Publish").refused(400, "InvalidAction")
	u.query("/", "Version=2012-11-05").refused(400, "MissingAction")
	u.do(u.request("ListQueues", "/", "\xef\xbb\xbf{}\r\n")).ok()
}

var firstSecret, secondSecret = strings.Repeat("1", 32), strings.Repeat("2", 32)

// A loneNode is the disk of a node with no peers, which a test can start again and again.
type loneNode struct {
	disk vfs.FS
	// maxFormat, if set, makes it store what the release with that format did.
	maxFormat int
}

// startAlone runs a new lone node until the test ends.
func startAlone(t *testing.T, config server.Config) (*server.Server, *user) {
	return loneNode{disk: vfs.NewMem()}.start(t, config)
}

// start runs the node, and returns it with an admin that has SQS keys.
func (n loneNode) start(t *testing.T, config server.Config) (*server.Server, *user) {
	node := n.run(t, config)
	return node, connect(t, node.URL(), node.AdminToken(), wire.DefaultProject)
}

func (n loneNode) run(t *testing.T, config server.Config) *server.Server {
	config.Data = "/data"
	config.Listen = "127.0.0.1:0"
	config.Tune = func(c *raft.Config) {
		c.FS = n.disk
		c.MaxFormat = n.maxFormat
	}
	node, err := server.Start(config)
	must(t, err)
	t.Cleanup(node.Kill)
	return node
}

func TestKeysFollowTheRotationOfSecrets(t *testing.T) {
	t.Parallel()
	_, first := startAlone(t, server.Config{AdminTokens: []string{firstSecret}})
	for _, c := range []struct {
		admin, sqs []string
		status     int
	}{
		{[]string{secondSecret, firstSecret}, nil, http.StatusOK},
		{[]string{firstSecret}, []string{secondSecret, firstSecret}, http.StatusOK},
		{[]string{firstSecret}, []string{secondSecret}, http.StatusForbidden},
		{[]string{secondSecret}, []string{firstSecret}, http.StatusForbidden},
	} {
		_, u := startAlone(t, server.Config{AdminTokens: c.admin, SQSSecrets: c.sqs})
		u.call("ListQueues", "", nil).ok()
		u.keys = first.keys
		equal(t, u.call("ListQueues", "", nil).status, c.status)
	}
}

func TestIssuedKeysOutliveTheAdminTokenWithNothingSet(t *testing.T) {
	t.Parallel()
	for _, firstFormat := range []int{2, 3} {
		lone := loneNode{disk: vfs.NewMem(), maxFormat: firstFormat}
		node, admin := lone.start(t, server.Config{AdminTokens: []string{firstSecret}})
		service, issued := admin.issue(wire.Issue{Role: wire.RoleService})
		must(t, node.Shutdown(t.Context()))

		// No step but the last asks for keys, as none does in the manual.
		lone.maxFormat = 0
		for _, adminTokens := range [][]string{{firstSecret, secondSecret}, {secondSecret, firstSecret}, {secondSecret}} {
			node = lone.run(t, server.Config{AdminTokens: adminTokens})
			service.url = node.URL()
			service.eventually("format 3", func() bool { return strings.Contains(metricsOf(t, node), "\nbusq_format 3") })
			service.call("ListQueues", "", nil).ok()
			must(t, node.Shutdown(t.Context()))
		}
		node, _ = lone.start(t, server.Config{AdminTokens: []string{secondSecret}})
		equal(t, connect(t, node.URL(), issued.Token, wire.DefaultProject).keys, service.keys)
		admin.url = node.URL()
		admin.call("ListQueues", "", nil).refused(403, "SignatureDoesNotMatch")
		must(t, node.Shutdown(t.Context()))

		// The stored state gives no keys to a node that has none of the admin tokens.
		node, _ = lone.start(t, server.Config{AdminTokens: []string{strings.Repeat("3", 32)}})
		service.url = node.URL()
		service.call("ListQueues", "", nil).refused(403, "SignatureDoesNotMatch")
	}
}

func metricsOf(t *testing.T, node *server.Server) string {
	admin := user{T: t, url: node.URL(), token: node.AdminToken(), project: wire.DefaultProject}
	return admin.metrics().body
}

func TestAFullDiskRefusesOnlyNewQueues(t *testing.T) {
	t.Parallel()
	lone := loneNode{disk: vfs.NewMem()}
	node, u := lone.start(t, server.Config{AdminTokens: []string{firstSecret}})
	u.create("old", nil)
	must(t, node.Shutdown(t.Context()))

	lone.disk = fullDisk{FS: lone.disk}
	_, u = lone.start(t, server.Config{AdminTokens: []string{firstSecret}, MinFreeDisk: 1 << 40})
	u.eventually("the disk to count as full", func() bool { return u.send("old", "m").status != http.StatusOK })
	u.call("CreateQueue", "", object{"QueueName": "new"}).refused(503, "ServiceUnavailable").has("disk")
	u.create("old", nil)
	u.call("SetQueueAttributes", "old", object{"Attributes": object{"MessageRetentionPeriod": "60"}}).ok()
	u.call("DeleteQueue", "old", nil).ok()
}

// A fullDisk reports that 1 GiB is free.
type fullDisk struct{ vfs.FS }

func (fullDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: 1 << 30, TotalBytes: 1 << 41, UsedBytes: 1<<41 - 1<<30}, nil
}

func TestAWaitEndsWithAMessageItsTokenOrItsNode(t *testing.T) {
	t.Parallel()
	node, u := startAlone(t, server.Config{AdminTokens: []string{firstSecret}})
	u.create("q", object{"ReceiveMessageWaitTimeSeconds": "20"})
	wait := func(receiver *user, meanwhile func()) answer {
		waiting := func(count string) func() bool {
			return func() bool {
				return strings.Contains(u.metrics().body, `busq_http_calls_in_flight{kind="waiting"} `+count)
			}
		}
		u.eventually("no call to wait", waiting("0"))
		answers := make(chan answer, 1)
		go func() { answers <- receiver.receive("q", 600) }()
		u.eventually("the call to wait", waiting("1"))
		meanwhile()
		return <-answers
	}
	equal(t, wait(u, func() { u.send("q", "m").ok() }).at("Messages/*/Body"), "[m]")
	device, issued := u.issue(wire.Issue{Role: wire.RoleDevice})
	wait(device, func() { must(t, u.native.RevokeToken(t.Context(), issued.ID)) }).refused(403, "InvalidClientTokenId")
	u.metrics().has(`busq_http_calls_total{route="SQS ReceiveMessage"} 2`, `busq_http_errors_total{code="unauthorized"} 1`)
	wait(u, func() { must(t, node.Shutdown(t.Context())) }).refused(503, "ServiceUnavailable")
}

func TestKeysLastAsLongAsTheSecretThatTheyCameFrom(t *testing.T) {
	t.Parallel()
	node, u := startAlone(t, server.Config{AdminTokens: []string{firstSecret}})
	u.create("q", nil)
	old, issued := u.issue(wire.Issue{Role: wire.RoleDevice})
	rotate := func(overlap string) *user {
		secret := u.callNative(http.MethodPost, "/v1/tokens/"+issued.ID+"/rotate?overlap="+overlap, nil).ok().at("token")
		return connect(t, node.URL(), secret.(string), "")
	}
	old.send("q", "m").ok()
	second := rotate("1h")
	old.send("q", "m").ok()
	second.send("q", "m").ok()
	old.send("q", "m").ok() // Its signing key is now in the cache.
	third := rotate("0")
	old.send("q", "m").refused(403, "SignatureDoesNotMatch")
	second.send("q", "m").refused(403, "SignatureDoesNotMatch")
	third.send("q", "m").ok()
	sender := u.callNative(http.MethodGet, "/v1/whoami", nil).ok().at("name")
	u.create("own", nil)
	u.send("own", "m").ok()
	equal(t, u.callNative(http.MethodGet, "/v1/queues/own/messages", nil).ok().at("messages/0/by"), sender)
}
