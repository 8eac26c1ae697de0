package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
)

// dial begins a POST on a connection of its own, and leaves its body and its answer to the test.
func (c caller) dial(path string, bodyBytes int) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.url, "http://"))
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = conn.Close() })
	var head strings.Builder
	equal(c.t, c.header.Write(&head), nil)
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: busq\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n%s\r\n",
		path, c.token, bodyBytes, &head)
	equal(c.t, err, nil)
	return conn
}

func statusOn(t *testing.T, conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	equal(t, err, nil)
	return response.StatusCode
}

func TestALargeBodyCanBeSentToItsEndThoughItIsRefused(t *testing.T) {
	c := newProject(t)
	for _, refusal := range []struct {
		caller        caller
		path          string
		bytes, status int
	}{
		{c, "/v1/queues", 20 << 20, 413}, {c, "/v1/queues/q/messages", 8 << 20, 413},
		{c.using("wrong"), "/v1/queues", 8 << 20, 401}, {c, "/v1/queues?no=1", 8 << 20, 400},
	} {
		conn := refusal.caller.dial(refusal.path, refusal.bytes)
		if _, err := conn.Write(make([]byte, refusal.bytes)); err != nil {
			t.Fatalf("%s: %v", refusal.path, err)
		}
		equal(t, statusOn(t, conn), refusal.status)
	}
}

func TestAnAnswerHoldsItsRoomUntilAFollowerHasWrittenIt(t *testing.T) {
	t.Parallel()
	c := adminOf(t, servertest.Start(t, 3))
	c.post("/v1/queues", batchOf(31, `{"subject":"big","payload":"`+strings.Repeat("x", 262_000)+`"}`)).expect(201)
	const held = "busq_answer_bytes_in_flight 8.134059e+06"
	for _, node := range []caller{c.follower(), c.leader()} {
		slow := node.dial("/v1/queues/big/lock?max=1000&lease=1s&wait=10s", 0)
		c.leader().awaitMetric(held)
		node.push("small", "1")
		node.take("small").only()
		c.leader().awaitMetric(held)
		equal(t, statusOn(t, slow), 200)
		c.leader().awaitMetric("busq_answer_bytes_in_flight 0")
	}
}

func TestStalledUploadsLeaveRoomForOtherCalls(t *testing.T) {
	t.Parallel()
	c := adminOf(t, servertest.Start(t, 1))
	for range 12 {
		_, err := c.dial("/v1/queues", wire.MaxBodyBytes).Write(make([]byte, 40<<10))
		equal(t, err, nil)
	}
	c.awaitMetric("busq_http_bytes_in_flight 2.5165824e+07")
	c.push("q", `"`+strings.Repeat("x", 200<<10)+`"`)
	c.with(wire.HeaderProject, "uploads-elsewhere").
		post("/v1/queues", batchOf(20, `{"subject":"q","payload":"`+strings.Repeat("x", 200<<10)+`"}`)).expect(201)
}
