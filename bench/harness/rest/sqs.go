package rest

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/busq/busq/api/wire"
)

// SQS returns a call to the SQS API, in JSON 1.0. The Code of its refusal is SQS's name for the error.
func SQS(keys wire.SQSCredentials, action string, input any) Request {
	return Request{Method: http.MethodPost, Path: "/", Body: input, sqsAction: action, sqsKeys: keys}
}

// sign sets the headers of a call to the SQS API, with Signature Version 4.
func (r Request) sign(request *http.Request, body []byte) {
	const (
		algorithm = "AWS4-HMAC-SHA256"
		signed    = "host;x-amz-date;x-amz-target"
	)
	stamp := time.Now().UTC().Format("20060102T150405Z")
	target := "AmazonSQS." + r.sqsAction
	scope := stamp[:8] + "/us-east-1/sqs/aws4_request"
	canonical := fmt.Appendf(nil, "POST\n/\n\nhost:%s\nx-amz-date:%s\nx-amz-target:%s\n\n%s\n%x",
		request.Host, stamp, target, signed, sha256.Sum256(body))
	text := fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, stamp, scope, sha256.Sum256(canonical))
	signature := []byte("AWS4" + r.sqsKeys.SecretAccessKey)
	for _, part := range append(strings.Split(scope, "/"), text) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	request.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x",
		algorithm, r.sqsKeys.AccessKeyID, scope, signed, signature))
	request.Header.Set("Content-Type", "application/x-amz-json-1.0")
	request.Header.Set("X-Amz-Date", stamp)
	request.Header.Set("X-Amz-Target", target)
	if r.Key != "" {
		request.Header.Set("Amz-Sdk-Invocation-Id", r.Key)
	}
}

// sqsRefusal reads an error of the SQS API, whose 503 does not say whether the call took effect.
func sqsRefusal(response *http.Response, body []byte) error {
	if response.StatusCode == http.StatusServiceUnavailable {
		return wire.NewProblem(wire.CodeOutcomeUnknown, string(body))
	}
	code, _, _ := strings.Cut(response.Header.Get("X-Amzn-Query-Error"), ";")
	if code == "" {
		return fmt.Errorf("%w: %s: %.200s", errBadAnswer, response.Status, body)
	}
	return &wire.Problem{Status: response.StatusCode, Code: wire.Code(code), Detail: string(body)}
}
