package sqs

import (
	"encoding/xml"
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

func newRequest(query string, header http.Header) *http.Request {
	return &http.Request{Method: http.MethodPost, URL: &url.URL{Path: "/", RawQuery: query}, Header: header}
}

// checkRefusal requires an error to blame the sender, in a body that the sender can parse.
func checkRefusal(t *testing.T, c *Call, err error) {
	if _, ours := errors.AsType[*fault](err); !ours {
		t.Fatalf("%v is not one of SQS's errors", err)
	}
	status, body := c.Refusal(http.Header{}, err, nil)
	parses := jsontext.Value(body).IsValid() || xml.Unmarshal(body, new(none)) == nil
	if status/100 != 4 || !parses {
		t.Fatalf("%d %s", status, body)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("SendMessageBatch", `{"Entries":[{"Id":"a","MessageBody":"\u00e9",`+
		`"MessageAttributes":{"a":{"DataType":"Binary","BinaryValue":"AA=="}}}]}`)
	f.Add("", "Action=SendMessage&MessageBody=a+b&DelaySeconds=1"+
		"&MessageAttribute.1.Name=a&MessageAttribute.1.Value.BinaryListValue.1=AA%3D%3D")
	f.Add("", "Action=CreateQueue&Attribute.1.Name=RedrivePolicy&Attribute.1.Value={}&Tag.Key=a&Tag.2.Value=%ff")
	f.Add("CreateQueue", `{"Attributes":{"RedriveAllowPolicy":`+
		`"{\"redrivePermission\":\"byQueue\",\"sourceQueueArns\":[\"arn:aws:sqs:r:0:q\"]}"}}`)
	f.Fuzz(func(t *testing.T, action, body string) {
		header := http.Header{}
		if action != "" {
			header.Set(targetHeader, targetPrefix+action)
		}
		c := NewCall(newRequest("", header))
		err := c.Decode([]byte(body))
		switch in := c.input.(type) {
		case *sendInput:
			err = errors.Join(err, in.check(&settings{maxMessageBytes: maxMessageBytes}))
		case *createInput:
			_, invalid := defaultAttributes(true).with(in.Attributes, true)
			err = errors.Join(err, invalid, in.Tags.check())
		}
		if err != nil {
			checkRefusal(t, c, err)
		}
	})
}

func FuzzBoundsAgreeWithTheDecoder(f *testing.F) {
	f.Add(`{"a\\":["\"[[",[{}]],"":"\\\\"}`)
	f.Fuzz(func(t *testing.T, text string) {
		shallow := withinBounds([]byte(text), 2, maxParameters)
		if !jsontext.Value(text).IsValid() || len(text) >= maxParameters {
			return
		}
		decoder := jsontext.NewDecoder(strings.NewReader(text))
		deepest := 0
		for {
			if _, err := decoder.ReadToken(); err != nil {
				break
			}
			deepest = max(deepest, decoder.StackDepth())
		}
		if shallow != (deepest <= 2) {
			t.Fatalf("%s is %d levels deep", text, deepest)
		}
	})
}

func FuzzNoSignatureHoldsWithoutTheSecret(f *testing.F) {
	const stamp, credential = "20260101T000000Z", "BUSQADMIN/20260101/r/sqs/aws4_request"
	f.Add(algorithm+" Credential="+credential+", SignedHeaders=host;x-amz-date, Signature=00", stamp, "b=%zz&a=+")
	f.Add("", "", "X-Amz-Algorithm="+algorithm+"&X-Amz-Credential="+credential+"&X-Amz-Date="+stamp+
		"&X-Amz-Expires=60&X-Amz-SignedHeaders=host&X-Amz-Signature=z")
	f.Fuzz(func(t *testing.T, authorization, date, query string) {
		c := NewCall(newRequest(query, http.Header{"Authorization": {authorization}, "X-Amz-Date": {date}}))
		_, err := c.ReadSignature(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
		if err == nil {
			err = New(nil).Verify(c, nil, 0, func() []string { return []string{"secret"} })
		}
		checkRefusal(t, c, err)
	})
}

func FuzzAMessageComesBackAsItWasSent(f *testing.F) {
	f.Add(`{"a":[1]}`, "a.b", "String", "é")
	f.Add(`["\ud800"]`, "n", "Number.int", "1e3")
	f.Add("\"\\\r\n", "aws", "String.x", "{")
	f.Fuzz(func(t *testing.T, body, name, dataType, value string) {
		m := outgoingMessage{MessageBody: body, GroupID: new("g")}
		m.Attributes = messageAttributes{name: {DataType: dataType, StringValue: value}}
		q := &declaredQueue{settings: &settings{maxMessageBytes: maxMessageBytes}}
		if m.check(q.settings) != nil {
			return
		}
		draft, _ := m.draft(q)
		if !jsontext.Value(draft.Payload).IsValid(repeatedNames) || string(bodyOf(draft.Payload, false)) != body {
			t.Fatalf("%q was stored as %q", body, draft.Payload)
		}
		if got := extrasOf(draft.Meta); !reflect.DeepEqual(got, extras{Attributes: m.Attributes, GroupID: "g"}) {
			t.Fatalf("%v came back as %v", m.Attributes, got)
		}
	})
}
