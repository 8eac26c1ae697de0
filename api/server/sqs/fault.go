package sqs

import (
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/busq/busq/api/wire"
)

// A faultKind is one of SQS's errors.
type faultKind struct {
	// shape is its name in JSON, and code its name in Query, which SDKs also read from a header.
	shape, code string
	status      int
	// counted is the native code under which the metrics count it.
	counted wire.Code
}

const (
	sqsShape     = "com.amazonaws.sqs#"
	serviceShape = "com.amazon.coral.service#"
	sqsCode      = "AWS.SimpleQueueService."
)

func badRequest(shape, code string) *faultKind {
	return &faultKind{shape, code, http.StatusBadRequest, wire.CodeInvalidRequest}
}

var (
	missingAuthentication = &faultKind{serviceShape + "MissingAuthenticationTokenException", "MissingAuthenticationToken", http.StatusForbidden, wire.CodeUnauthorized}
	incompleteSignature   = &faultKind{serviceShape + "IncompleteSignatureException", "IncompleteSignature", http.StatusBadRequest, wire.CodeUnauthorized}
	signatureDoesNotMatch = &faultKind{serviceShape + "InvalidSignatureException", "SignatureDoesNotMatch", http.StatusForbidden, wire.CodeUnauthorized}
	invalidClientTokenID  = &faultKind{serviceShape + "UnrecognizedClientException", "InvalidClientTokenId", http.StatusForbidden, wire.CodeUnauthorized}
	accessDenied          = &faultKind{serviceShape + "AccessDeniedException", "AccessDenied", http.StatusForbidden, wire.CodeForbidden}
	serviceUnavailable    = &faultKind{serviceShape + "ServiceUnavailableException", "ServiceUnavailable", http.StatusServiceUnavailable, wire.CodeUnavailable}
	internalFailure       = &faultKind{serviceShape + "InternalFailure", "InternalFailure", http.StatusInternalServerError, wire.CodeInternal}
	requestTooLarge       = &faultKind{serviceShape + "RequestEntityTooLargeException", "RequestEntityTooLarge", http.StatusRequestEntityTooLarge, wire.CodeTooLarge}

	queueDoesNotExist  = &faultKind{sqsShape + "QueueDoesNotExist", sqsCode + "NonExistentQueue", http.StatusBadRequest, wire.CodeNotFound}
	resourceNotFound   = &faultKind{sqsShape + "ResourceNotFoundException", "ResourceNotFoundException", http.StatusNotFound, wire.CodeNotFound}
	receiptIsInvalid   = &faultKind{sqsShape + "ReceiptHandleIsInvalid", "ReceiptHandleIsInvalid", http.StatusNotFound, wire.CodeInvalidRequest}
	messageNotInflight = &faultKind{sqsShape + "MessageNotInflight", sqsCode + "MessageNotInflight", http.StatusBadRequest, wire.CodeLockLost}
	overLimit          = &faultKind{sqsShape + "OverLimit", "OverLimit", http.StatusForbidden, wire.CodeQueueFull}
	requestThrottled   = &faultKind{sqsShape + "RequestThrottled", "RequestThrottled", http.StatusForbidden, wire.CodeRateLimited}

	malformedJSON         = badRequest(serviceShape+"SerializationException", "MalformedInput")
	malformedQuery        = badRequest(serviceShape+"MalformedQueryString", "MalformedQueryString")
	invalidAction         = badRequest(serviceShape+"UnknownOperationException", "InvalidAction")
	missingAction         = badRequest(serviceShape+"MissingAction", "MissingAction")
	missingParameter      = badRequest(serviceShape+"MissingRequiredParameterException", "MissingParameter")
	invalidParameter      = badRequest(serviceShape+"InvalidParameterValueException", "InvalidParameterValue")
	invalidAttributeName  = badRequest(sqsShape+"InvalidAttributeName", "InvalidAttributeName")
	invalidAttributeValue = badRequest(sqsShape+"InvalidAttributeValue", "InvalidAttributeValue")
	invalidContents       = badRequest(sqsShape+"InvalidMessageContents", "InvalidMessageContents")
	queueNameExists       = badRequest(sqsShape+"QueueNameExists", "QueueAlreadyExists")
	unsupportedOperation  = badRequest(sqsShape+"UnsupportedOperation", sqsCode+"UnsupportedOperation")
	emptyBatch            = badRequest(sqsShape+"EmptyBatchRequest", sqsCode+"EmptyBatchRequest")
	tooManyEntries        = badRequest(sqsShape+"TooManyEntriesInBatchRequest", sqsCode+"TooManyEntriesInBatchRequest")
	invalidEntryID        = badRequest(sqsShape+"InvalidBatchEntryId", sqsCode+"InvalidBatchEntryId")
	entryIDsNotDistinct   = badRequest(sqsShape+"BatchEntryIdsNotDistinct", sqsCode+"BatchEntryIdsNotDistinct")
	batchTooLong          = badRequest(sqsShape+"BatchRequestTooLong", sqsCode+"BatchRequestTooLong")
)

// nativeKinds translates the service's codes. What passes by itself is a 503, since some workers stop on any 4xx.
var nativeKinds = map[wire.Code]*faultKind{
	wire.CodeUnauthorized:   invalidClientTokenID,
	wire.CodeForbidden:      accessDenied,
	wire.CodeNotFound:       queueDoesNotExist,
	wire.CodeTooLarge:       requestTooLarge,
	wire.CodeQueueFull:      overLimit,
	wire.CodeProjectFull:    overLimit,
	wire.CodeRateLimited:    requestThrottled,
	wire.CodeUpgradeNeeded:  unsupportedOperation,
	wire.CodeOverloaded:     serviceUnavailable,
	wire.CodeUnavailable:    serviceUnavailable,
	wire.CodeOutcomeUnknown: serviceUnavailable,
	wire.CodeTimeout:        serviceUnavailable,
	wire.CodeDiskFull:       serviceUnavailable,
	wire.CodeInternal:       internalFailure,
}

// A fault is an error in SQS's terms. It unwraps to a *wire.Problem.
type fault struct {
	*faultKind
	message string
}

func (k *faultKind) fault(format string, arguments ...any) error {
	return &fault{k, fmt.Sprintf(format, arguments...)}
}

func (f *fault) Error() string { return f.code + ": " + f.message }
func (f *fault) Unwrap() error { return wire.NewProblem(f.counted, f.message) }

func (k *faultKind) blame() string {
	if k.status >= http.StatusInternalServerError {
		return "Receiver"
	}
	return "Sender"
}

func missing(parameter string) error {
	return missingParameter.fault("The request must contain the parameter %s.", parameter)
}

func checkRange(parameter string, value, least, most int) error {
	if value < least || value > most {
		return invalidParameter.fault("Value %d for parameter %s is invalid. Reason: Must be between %d and %d.", value, parameter, least, most)
	}
	return nil
}

func hasCode(err error, code wire.Code) bool {
	problem, known := errors.AsType[*wire.Problem](err)
	return known && problem.Code == code
}

// faultOf translates any error.
func faultOf(err error) *fault {
	if f, ours := errors.AsType[*fault](err); ours {
		return f
	}
	problem, known := errors.AsType[*wire.Problem](err)
	if !known {
		return &fault{internalFailure, "the node failed to serve the call"}
	}
	if kind := nativeKinds[problem.Code]; kind != nil {
		return &fault{kind, problem.Detail}
	}
	return &fault{invalidParameter, problem.Detail}
}

// Refusal sets the headers of an error, and returns its status and body. The problem is err as the native API words it.
func (c *Call) Refusal(header http.Header, err error, problem *wire.Problem) (status int, body []byte) {
	f, ours := errors.AsType[*fault](err)
	if !ours {
		f = faultOf(problem)
	}
	header.Set("X-Amzn-Query-Error", f.code+";"+f.blame())
	message := strings.ToValidUTF8(f.message, "\uFFFD")
	// Valid text always encodes.
	if c.speaksJSON {
		body, _ = encodeJSON(map[string]string{"__type": f.shape, "message": message})
		return f.status, body
	}
	body, _ = xml.Marshal(struct {
		XMLName   xml.Name
		Type      string `xml:"Error>Type"`
		Code      string `xml:"Error>Code"`
		Message   string `xml:"Error>Message"`
		RequestID string `xml:"RequestId"`
	}{xml.Name{Space: namespace, Local: "ErrorResponse"}, f.blame(), f.code, message, c.id})
	return f.status, body
}
