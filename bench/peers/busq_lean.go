package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/busq/busq/bench/harness/rest"
	"github.com/busq/busq/bench/load"
)

// A leanQueue drives busq as leanly as the peers' libraries drive them, so that the figures are the server's. Each client
// has one kept-alive socket, and every call has a random idempotency key.
type leanQueue struct {
	address, token, subject string
}

func newLeanQueue(address, token string) *leanQueue {
	return &leanQueue{address: address, token: token, subject: "bench." + rand.Text()}
}

func (q *leanQueue) path() string { return "/v1/queues/" + q.subject }

func (q *leanQueue) Producer(ctx context.Context) (load.Put, error) {
	socket, err := dialSocket(ctx, q.address, q.token)
	singlePath := q.path() + "/messages"
	draftStart := `{"subject":"` + q.subject + `","payload":`
	var body []byte
	return func(_ context.Context, payloads [][]byte) error {
		if len(payloads) == 1 {
			_, err := socket.post(singlePath, payloads[0])
			return err
		}
		body = append(body[:0], `{"messages":[`...)
		for _, payload := range payloads {
			body = append(body, draftStart...)
			body = append(body, payload...)
			body = append(body, "},"...)
		}
		body = closeList(body)
		_, err := socket.post("/v1/queues", body)
		return err
	}, err
}

// Consumer deletes each batch with its next lock.
func (q *leanQueue) Consumer(ctx context.Context, batch int) (load.Get, error) {
	socket, err := dialSocket(ctx, q.address, q.token)
	path := fmt.Sprintf("%s/lock?max=%d&wait=25s", q.path(), batch)
	var body []byte
	var payloads, receipts [][]byte
	return func(context.Context) ([][]byte, error) {
		body = body[:0]
		if len(receipts) > 0 {
			body = append(body, `{"delete":[`...)
			for _, receipt := range receipts {
				body = append(body, receipt...)
				body = append(body, ',')
			}
			body = closeList(body)
		}
		answer, err := socket.post(path, body)
		if err != nil {
			return nil, err
		}
		if bytes.Contains(answer, []byte(`"failed":["`)) {
			return nil, fmt.Errorf("locks were lost: %.200s", answer)
		}
		payloads = appendStrings(payloads[:0], answer, `"payload":`)
		receipts = appendStrings(receipts[:0], answer, `"receipt":`)
		if len(receipts) != len(payloads) {
			return nil, fmt.Errorf("a lock gave %d payloads and %d receipts", len(payloads), len(receipts))
		}
		return payloads, nil
	}, err
}

// closeList replaces the comma after the last item of a list with the end of the list and of its object.
func closeList(body []byte) []byte { return append(body[:len(body)-1], "]}"...) }

// appendStrings appends the value of every field with the given name, with its quotes. It is no JSON parser: it relies on
// compact JSON, and on strings that hold no quotes. Package load checks every payload that it finds.
func appendStrings(values [][]byte, answer []byte, field string) [][]byte {
	for {
		_, value, found := bytes.Cut(answer, []byte(field))
		if !found || len(value) == 0 {
			return values
		}
		end := bytes.IndexByte(value[1:], '"') + 2
		values = append(values, value[:end])
		answer = value[end:]
	}
}

// close removes the messages that the consumers held when the run ended.
func (q *leanQueue) close(ctx context.Context) error {
	api := rest.New(q.token)
	defer api.Close()
	return api.Retry(ctx, []string{"http://" + q.address}, rest.Delete(q.path()+"?state=all"), nil)
}
