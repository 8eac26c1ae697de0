package sqs

import (
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/busq/busq/api/wire"
)

// A faultKind is one of the errors that the SQS API defines, which AWS calls faults.
type faultKind struct {
	// shape is the error's name in JSON. code is its name in Query, which JSON clients get in a header too.
	shape, code string
	status      int
	// counted is the native code under which the metrics count it.
	counted wire.Code
}

// sqsCode begins the Query names of some errors.
const sqsCode = "AWS.SimpleQueueService."

// serviceFault is for the errors that all of AWS's services share.
func serviceFault(shape, code string, status int, counted wire.Code) *faultKind {
	return &faultKind{shape: "com.amazon.coral.service#" + shape, code: code, status: status, counted: counted}
}

// sqsFault is for the errors that SQS defines itself.
func sqsFault(shape, code string, status int, counted wire.Code) *faultKind {
	return &faultKind{shape: "com.amazonaws.sqs#" + shape, code: code, status: status, counted: counted}
}

func unauthorized(shape, code string, status int) *faultKind {
	return serviceFault(shape, code, status, wire.CodeUnauthorized)
}

func badServiceRequest(shape, code string) *faultKind {
	return serviceFault(shape, code, http.StatusBadRequest, wire.CodeInvalidRequest)
}

func badSQSRequest(shape, code string) *faultKind {
	return sqsFault(shape, code, http.StatusBadRequest, wire.CodeInvalidRequest)
}

var (
	missingAuthentication = unauthorized("MissingAuthenticationTokenException", "MissingAuthenticationToken",
		http.StatusForbidden)
	incompleteSignature   = unauthorized("IncompleteSignatureException", "IncompleteSignature", http.StatusBadRequest)
	signatureDoesNotMatch = unauthorized("InvalidSignatureException", "SignatureDoesNotMatch", http.StatusForbidden)
	invalidClientTokenID  = unauthorized("UnrecognizedClientException", "InvalidClientTokenId", http.StatusForbidden)
	accessDenied          = serviceFault("AccessDeniedException", "AccessDenied", http.StatusForbidden, wire.CodeForbidden)
	serviceUnavailable    = serviceFault("ServiceUnavailableException", "ServiceUnavailable",
		http.StatusServiceUnavailable, wire.CodeUnavailable)
	internalFailure = serviceFault("InternalFailure", "InternalFailure", http.StatusInternalServerError, wire.CodeInternal)
	requestTooLarge = serviceFault("RequestEntityTooLargeException", "RequestEntityTooLarge",
		http.StatusRequestEntityTooLarge, wire.CodeTooLarge)

	queueDoesNotExist = sqsFault("QueueDoesNotExist", sqsCode+"NonExistentQueue", http.StatusBadRequest, wire.CodeNotFound)
	resourceNotFound  = sqsFault("ResourceNotFoundException", "ResourceNotFoundException", http.StatusNotFound,
		wire.CodeNotFound)
	receiptIsInvalid = sqsFault("ReceiptHandleIsInvalid", "ReceiptHandleIsInvalid", http.StatusNotFound,
		wire.CodeInvalidRequest)
	messageNotInflight = sqsFault("MessageNotInflight", sqsCode+"MessageNotInflight", http.StatusBadRequest, wire.CodeLockLost)
	overLimit          = sqsFault("OverLimit", "OverLimit", http.StatusForbidden, wire.CodeQueueFull)
	requestThrottled   = sqsFault("RequestThrottled", "RequestThrottled", http.StatusForbidden, wire.CodeRateLimited)

	malformedJSON         = badServiceRequest("SerializationException", "MalformedInput")
	malformedQuery        = badServiceRequest("MalformedQueryString", "MalformedQueryString")
	invalidAction         = badServiceRequest("UnknownOperationException", "InvalidAction")
	missingAction         = badServiceRequest("MissingAction", "MissingAction")
	missingParameter      = badServiceRequest("MissingRequiredParameterException", "MissingParameter")
	invalidParameter      = badServiceRequest("InvalidParameterValueException", "InvalidParameterValue")
	invalidAttributeName  = badSQSRequest("InvalidAttributeName", "InvalidAttributeName")
	invalidAttributeValue = badSQSRequest("InvalidAttributeValue", "InvalidAttributeValue")
	invalidContents       = badSQSRequest("InvalidMessageContents", "InvalidMessageContents")
	queueNameExists       = badSQSRequest("QueueNameExists", "QueueAlreadyExists")
	unsupportedOperation  = badSQSRequest("UnsupportedOperation", sqsCode+"UnsupportedOperation")
	emptyBatch            = badSQSRequest("EmptyBatchRequest", sqsCode+"EmptyBatchRequest")
	tooManyEntries        = badSQSRequest("TooManyEntriesInBatchRequest", sqsCode+"TooManyEntriesInBatchRequest")
	invalidEntryID        = badSQSRequest("InvalidBatchEntryId", sqsCode+"InvalidBatchEntryId")
	entryIDsNotDistinct   = badSQSRequest("BatchEntryIdsNotDistinct", sqsCode+"BatchEntryIdsNotDistinct")
	batchTooLong          = badSQSRequest("BatchRequestTooLong", sqsCode+"BatchRequestTooLong")
)

// nativeKinds translates busq's error codes. A temporary error becomes a 503, because some workers stop on any 4xx.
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
	return &fault{faultKind: k, message: fmt.Sprintf(format, arguments...)}
}

func (f *fault) Error() string { return f.code + ": " + f.message }
func (f *fault) Unwrap() error { return wire.NewProblem(f.counted, f.message) }

// blame returns the party that caused the error, as the Query protocol names it.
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
		return invalidParameter.fault("Value %d for parameter %s is invalid. Reason: Must be between %d and %d.",
			value, parameter, least, most)
	}
	return nil
}

func hasCode(err error, code wire.Code) bool {
	problem, known := errors.AsType[*wire.Problem](err)
	return known && problem.Code == code
}

// faultOf translates any error into SQS's terms.
func faultOf(err error) *fault {
	if f, ours := errors.AsType[*fault](err); ours {
		return f
	}
	problem, known := errors.AsType[*wire.Problem](err)
	if !known {
		return &fault{faultKind: internalFailure, message: "the node failed to serve the call"}
	}
	if kind := nativeKinds[problem.Code]; kind != nil {
		return &fault{faultKind: kind, message: problem.Detail}
	}
	return &fault{faultKind: invalidParameter, message: problem.Detail}
}

// Refusal sets the headers of an error's answer, and returns its status and body. If err is not an SQS fault, it translates
// problem, which is what the native API would answer for err.
func (c *Call) Refusal(header http.Header, err error, problem *wire.Problem) (status int, body []byte) {
	f, ours := errors.AsType[*fault](err)
	if !ours {
		f = faultOf(problem)
	}
	header.Set("X-Amzn-Query-Error", f.code+";"+f.blame())
	message := strings.ToValidUTF8(f.message, "\uFFFD")
	// The encoders cannot fail, because the text is valid UTF-8.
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
	}{
		XMLName: xml.Name{Space: namespace, Local: "ErrorResponse"},
		Type:    f.blame(), Code: f.code, Message: message, RequestID: c.id,
	})
	return f.status, body
}
