package sqs_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/server/sqs"
	"github.com/busq/busq/api/wire"
)

// shared is the cluster that most tests use. It starts on first use, so that a fuzzer's worker processes start none.
var shared = sync.OnceValue(func() *servertest.Cluster {
	cluster, err := servertest.New(3)
	if err != nil {
		log.Fatal(err)
	}
	return cluster
})

type object = map[string]any

// A user calls one node, through both APIs, as one token.
type user struct {
	*testing.T
	url, token, project string
	keys                wire.SQSCredentials
	native              *client.Client
}

// newUser returns an admin that works in a project of its own, and calls a follower.
func newUser(t *testing.T) *user {
	t.Parallel()
	cluster := shared()
	return connect(t, cluster.URLs()[(cluster.Leader(t)+1)%len(cluster.Nodes)], cluster.AdminToken, rand.Text())
}

func connect(t *testing.T, url, token, project string) *user {
	t.Helper()
	native, err := client.New(client.Config{URLs: []string{url}, Token: token, Project: project})
	must(t, err)
	t.Cleanup(func() { native.Close() })
	keys, err := native.SQSCredentials(t.Context())
	must(t, err)
	return &user{T: t, url: url, token: token, project: project, keys: keys, native: native}
}

func (u *user) issue(grant wire.Issue) (*user, wire.Issued) {
	u.Helper()
	grant.Name = "worker"
	grant.Project = u.project
	issued, err := u.native.IssueToken(u.Context(), grant)
	must(u, err)
	return connect(u.T, u.url, issued.Token, u.project), issued
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// equal compares values by how they print.
func equal(t testing.TB, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got %.500v, want %.500v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

type answer struct {
	testing.TB
	status int
	header http.Header
	body   string
}

func (u *user) request(target, path, body string) *http.Request {
	request, err := http.NewRequestWithContext(u.Context(), http.MethodPost, u.url+path, strings.NewReader(body))
	must(u, err)
	if target != "" {
		request.Header.Set("X-Amz-Target", "AmazonSQS."+target)
	}
	sqs.Sign(request, body, u.keys, time.Now())
	return request
}

// do sends a request. The answer's status is zero if none came. Any goroutine may call it.
func (u *user) do(request *http.Request) answer {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer{TB: u, body: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{TB: u, body: err.Error()}
	}
	return answer{TB: u, status: response.StatusCode, header: response.Header, body: string(body)}
}

// call makes an SQS call in JSON. A queue's name serves as its URL.
func (u *user) call(action, queue string, input object) answer {
	fields := object{"QueueUrl": queue}
	for name, value := range input {
		fields[name] = value
	}
	body, _ := json.Marshal(fields)
	return u.do(u.request(action, "/", string(body)))
}

func (u *user) query(path, form string) answer { return u.do(u.request("", path, form)) }

func (a answer) ok() answer {
	a.Helper()
	if a.status != http.StatusOK {
		a.Fatalf("status %d: %.500s", a.status, a.body)
	}
	return a
}

func (a answer) has(parts ...string) answer {
	a.Helper()
	for _, part := range parts {
		if !strings.Contains(a.body, part) {
			a.Fatalf("%q is not in %.2000s", part, a.body)
		}
	}
	return a
}

func (a answer) refused(status int, code string) answer {
	a.Helper()
	got, _, _ := strings.Cut(a.header.Get("X-Amzn-Query-Error"), ";")
	if a.status != status || strings.TrimPrefix(got, "AWS.SimpleQueueService.") != code {
		a.Fatalf("got %d %s, want %d %s: %.500s", a.status, got, status, code, a.body)
	}
	return a
}

// at follows a path through a successful answer. A "*" takes each member of a list.
func (a answer) at(path string) any {
	a.Helper()
	var value any
	must(a, json.Unmarshal([]byte(a.ok().body), &value))
	return follow(value, strings.Split(path, "/"))
}

func follow(value any, path []string) any {
	if len(path) == 0 {
		return value
	}
	list, _ := value.([]any)
	if path[0] == "*" {
		each := []any{}
		for _, member := range list {
			each = append(each, follow(member, path[1:]))
		}
		return each
	}
	if i, err := strconv.Atoi(path[0]); err == nil && i < len(list) {
		return follow(list[i], path[1:])
	}
	fields, _ := value.(object)
	return follow(fields[path[0]], path[1:])
}

func (u *user) create(name string, attributes object) {
	u.Helper()
	u.call("CreateQueue", "", object{"QueueName": name, "Attributes": attributes}).ok()
}

func (u *user) send(queue, body string) answer {
	return u.call("SendMessage", queue, object{"MessageBody": body})
}

func (u *user) receive(queue string, visibility int) answer {
	return u.call("ReceiveMessage", queue, object{
		"MaxNumberOfMessages": 10, "VisibilityTimeout": visibility, "AttributeNames": []string{"All"},
		"MessageAttributeNames": []string{"All"},
	})
}

func (u *user) attribute(queue, name string) any {
	u.Helper()
	return u.call("GetQueueAttributes", queue, object{"AttributeNames": []string{name}}).at("Attributes/" + name)
}

func (u *user) eventually(what string, holds func() bool) {
	u.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatal("gave up waiting for", what)
		}
	}
}

// callNative calls the native API with no client in between. A nil input sends no body.
func (u *user) callNative(method, path string, input object) answer {
	var body []byte
	if input != nil {
		body, _ = json.Marshal(input)
	}
	request, err := http.NewRequestWithContext(u.Context(), method, u.url+path, bytes.NewReader(body))
	must(u, err)
	request.Header.Set("Authorization", "Bearer "+u.token)
	request.Header.Set(wire.HeaderProject, u.project)
	return u.do(request)
}

func (u *user) metrics() answer { return u.callNative(http.MethodGet, "/metrics", nil).ok() }

func arn(name string) string { return "arn:aws:sqs:eu-west-1:000000000000:" + name }

func redriveTo(name string, maxReceives int) object {
	return object{"RedrivePolicy": fmt.Sprintf(`{"deadLetterTargetArn": %q, "maxReceiveCount": "%d"}`, arn(name), maxReceives)}
}

func typed(dataType, value string) object { return object{"DataType": dataType, "StringValue": value} }
