package heavy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
)

const (
	maxIdleConnections = 2000
	scanBytes          = 64 << 10
)

// messageMark occurs once in each message of an answer. No payload holds it, since the loads' payloads hold no quotes.
var messageMark = []byte(`"attempts":`)

// A reader consumes the body of a successful answer.
type reader func(io.Reader) error

func discard(body io.Reader) error {
	_, err := io.Copy(io.Discard, body)
	return err
}

func decode(answer any) reader {
	return func(body io.Reader) error { return json.UnmarshalRead(body, answer) }
}

// countMessages counts the messages in an answer, in constant memory.
func countMessages(body io.Reader) (count int, _ error) {
	buffer := make([]byte, scanBytes)
	for kept := 0; ; {
		n, err := body.Read(buffer[kept:])
		seen := buffer[:kept+n]
		count += bytes.Count(seen, messageMark)
		// The tail may hold the start of a mark, but never a whole one.
		kept = copy(buffer, seen[max(len(seen)-len(messageMark)+1, 0):])
		if err == io.EOF {
			return count, nil
		} else if err != nil {
			return 0, err
		}
	}
}

// call makes a request, and repeats it for as long as the node refuses it with nothing changed.
func (t *trial) call(ctx context.Context, method, path string, body []byte, read reader) error {
	return t.callWithKey(ctx, method, path, "", body, read)
}

// callWithKey also repeats a call of unknown outcome, unless the idempotency key is empty.
func (t *trial) callWithKey(ctx context.Context, method, path, key string, body []byte, read reader) error {
	for {
		pause, err := t.attempt(ctx, method, path, key, body, read)
		if err != nil {
			return fmt.Errorf("%s %s: %w", method, path, err)
		}
		if pause == 0 {
			return nil
		}
		t.refused.Add(1)
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// attempt makes a request once. After a refusal it returns how long to wait.
func (t *trial) attempt(ctx context.Context, method, path, key string, body []byte, read reader) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, method, t.URL+path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+t.Token)
	request.Header.Set(wire.HeaderProject, t.Project)
	if key != "" {
		request.Header.Set(wire.HeaderIdempotencyKey, key)
	}
	response, err := t.transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusBadRequest {
		return 0, read(response.Body)
	}
	problem := new(wire.Problem)
	if err := json.UnmarshalRead(response.Body, problem); err != nil {
		return 0, fmt.Errorf("%s: %w", response.Status, err)
	}
	refused := problem.Code == wire.CodeOverloaded || problem.Code == wire.CodeUnavailable
	if !refused && (key == "" || problem.Code != wire.CodeOutcomeUnknown) {
		return 0, problem
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // with none, the pause is a second
	return time.Duration(max(seconds, 1)) * time.Second, nil
}

// fetch makes a call that answers with messages, and counts them.
func (t *trial) fetch(ctx context.Context, method, path string) (count int, err error) {
	err = t.call(ctx, method, path, nil, func(body io.Reader) (err error) {
		count, err = countMessages(body)
		return err
	})
	return count, err
}

// lock locks under a pattern, with options in the form of a query.
func (t *trial) lock(ctx context.Context, pattern, options string) (int, error) {
	return t.fetch(ctx, http.MethodPost, "/v1/queues/"+pattern+"/lock?"+options)
}

// lockExactly fails unless a lock gives as many messages as it should.
func (t *trial) lockExactly(ctx context.Context, want int, pattern, options string) error {
	count, err := t.lock(ctx, pattern, options)
	if err == nil && count != want {
		return fmt.Errorf("a lock of %s with %s gave %d messages, not %d", pattern, options, count, want)
	}
	return err
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
