package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	sqstest "github.com/busq/busq/bench/e2e/sqs/go"
)

const (
	batchSize   = 10
	waitSeconds = 20
)

var payload = strings.Repeat("x", 256)

// A queueAPI is a client of the native API or of SQS. Both use bare HTTP, make one call for each method, and send a new
// idempotency key with each call, as an SDK does. Only the SQS client signs its calls.
type queueAPI interface {
	// create makes a queue, and returns the name or URL that the other methods take.
	create(ctx context.Context, name string) (queue string, err error)
	push(ctx context.Context, queue string, count int) error
	receive(ctx context.Context, queue string, most int) (receipts []string, err error)
	delete(ctx context.Context, queue string, receipts []string) error
}

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}}

// post sends input as JSON, with the headers that prepare adds, and reads the answer into output.
func post(ctx context.Context, url string, input, output any, prepare func(*http.Request, []byte) error) error {
	var body []byte
	if input != nil {
		var err error
		body, err = json.Marshal(input)
		if err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if err := prepare(request, body); err != nil {
		return err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s: %s", url, response.Status, answer)
	}
	return json.Unmarshal(answer, output)
}

type nativeAPI struct{ url, token string }

func (a nativeAPI) call(ctx context.Context, path string, input, output any) error {
	return post(ctx, a.url+path, input, output, func(request *http.Request, _ []byte) error {
		request.Header.Set("Authorization", "Bearer "+a.token)
		request.Header.Set("Idempotency-Key", uuid.NewString())
		return nil
	})
}

func (nativeAPI) create(_ context.Context, name string) (string, error) { return name, nil }

func (a nativeAPI) push(ctx context.Context, queue string, count int) error {
	type draft struct {
		Subject string `json:"subject"`
		Payload string `json:"payload"`
	}
	drafts := make([]draft, count)
	for i := range drafts {
		drafts[i] = draft{Subject: queue, Payload: payload}
	}
	return a.call(ctx, "/v1/queues", map[string]any{"messages": drafts}, &struct{}{})
}

func (a nativeAPI) receive(ctx context.Context, queue string, most int) ([]string, error) {
	var output struct {
		Messages []struct {
			Receipt string `json:"receipt"`
		} `json:"messages"`
	}
	err := a.call(ctx, fmt.Sprintf("/v1/queues/%s/lock?max=%d&wait=%ds", queue, most, waitSeconds), nil, &output)
	receipts := make([]string, len(output.Messages))
	for i, message := range output.Messages {
		receipts[i] = message.Receipt
	}
	return receipts, err
}

func (a nativeAPI) delete(ctx context.Context, _ string, receipts []string) error {
	var output struct {
		Failed []any `json:"failed"`
	}
	err := a.call(ctx, "/v1/locks/delete", map[string]any{"receipts": receipts}, &output)
	return withFailures(err, output.Failed)
}

func withFailures(err error, failed []any) error {
	if len(failed) > 0 {
		return fmt.Errorf("entries of a batch failed: %v", failed)
	}
	return err
}

type sqsAPI struct {
	endpoint sqstest.Endpoint
	signer   *v4.Signer
}

func newSQSAPI(endpoint sqstest.Endpoint) sqsAPI {
	return sqsAPI{endpoint: endpoint, signer: v4.NewSigner()}
}

func (a sqsAPI) call(ctx context.Context, action string, input map[string]any, output any) error {
	return post(ctx, a.endpoint.URL+"/", input, output, func(request *http.Request, body []byte) error {
		request.Header.Set("Content-Type", "application/x-amz-json-1.0")
		request.Header.Set("X-Amz-Target", "AmazonSQS."+action)
		request.Header.Set("Amz-Sdk-Invocation-Id", uuid.NewString())
		hash := sha256.Sum256(body)
		return a.signer.SignHTTP(ctx, a.endpoint.Credentials(), request, hex.EncodeToString(hash[:]), "sqs", sqstest.Region,
			time.Now())
	})
}

func (a sqsAPI) create(ctx context.Context, name string) (string, error) {
	var output struct {
		URL string `json:"QueueUrl"`
	}
	err := a.call(ctx, "CreateQueue", map[string]any{"QueueName": name}, &output)
	return output.URL, err
}

type entry struct {
	ID            string `json:"Id"`
	MessageBody   string `json:",omitzero"`
	ReceiptHandle string `json:",omitzero"`
}

func (a sqsAPI) batch(ctx context.Context, action, queue string, entries []entry) error {
	var output struct{ Failed []any }
	err := a.call(ctx, action, map[string]any{"QueueUrl": queue, "Entries": entries}, &output)
	return withFailures(err, output.Failed)
}

func (a sqsAPI) push(ctx context.Context, queue string, count int) error {
	entries := make([]entry, count)
	for i := range entries {
		entries[i] = entry{ID: strconv.Itoa(i), MessageBody: payload}
	}
	return a.batch(ctx, "SendMessageBatch", queue, entries)
}

func (a sqsAPI) receive(ctx context.Context, queue string, most int) ([]string, error) {
	var output struct {
		Messages []struct{ ReceiptHandle string }
	}
	err := a.call(ctx, "ReceiveMessage", map[string]any{
		"QueueUrl": queue, "MaxNumberOfMessages": most, "WaitTimeSeconds": waitSeconds,
	}, &output)
	receipts := make([]string, len(output.Messages))
	for i, message := range output.Messages {
		receipts[i] = message.ReceiptHandle
	}
	return receipts, err
}

func (a sqsAPI) delete(ctx context.Context, queue string, receipts []string) error {
	entries := make([]entry, len(receipts))
	for i, receipt := range receipts {
		entries[i] = entry{ID: strconv.Itoa(i), ReceiptHandle: receipt}
	}
	return a.batch(ctx, "DeleteMessageBatch", queue, entries)
}
