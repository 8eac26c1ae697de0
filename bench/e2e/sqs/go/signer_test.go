package sqstest

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"
)

// Each request is signed by Amazon's signer, and must be accepted as it is and refused once it has been changed.
func TestSigner(t *testing.T) {
	t.Parallel()
	_, endpoint := StartTest(t, 1)
	const list = "Action=ListQueues"
	for name, c := range map[string]struct {
		path, body, region string
		header             http.Header
		presigned          bool
		age                time.Duration
		expired            bool
	}{
		"JSON":                {body: "{}", header: http.Header{"X-Amz-Target": {"AmazonSQS.ListQueues"}}},
		"a form":              {path: "/", body: list, region: "cn-northwest-1"},
		"a path with escapes": {path: "/123456789012/a%20b~%C3%A9+c/", body: list},
		"an awkward query":    {path: "/?" + list + "&b=2&b=1&a-b=&a=%2F+%2B~*%C3%A9&a.1=x&empty"},
		"awkward headers": {
			body: list, header: http.Header{"X-Spaced": {"  a   b ", "c"}, "X-Empty": {""}, "X-Amz-Security-Token": {"any"}},
		},
		"a slow clock":            {body: list, age: 14 * time.Minute},
		"a fast clock":            {body: list, age: -14 * time.Minute},
		"an old signature":        {body: list, age: 16 * time.Minute, expired: true},
		"presigned":               {path: "/?" + list, presigned: true},
		"presigned for an hour":   {path: "/?X-Amz-Expires=3600&" + list, presigned: true, age: 50 * time.Minute},
		"presigned, and too late": {path: "/?X-Amz-Expires=60&" + list, presigned: true, age: 2 * time.Minute, expired: true},
	} {
		t.Run(name, func(t *testing.T) {
			try := func(change func(*http.Request)) string {
				method := http.MethodPost
				if c.body == "" {
					method = http.MethodGet
				}
				request, err := http.NewRequestWithContext(t.Context(), method, endpoint.URL+c.path, strings.NewReader(c.body))
				require.NoError(t, err)
				if c.header != nil {
					request.Header = c.header.Clone()
				}
				sum := sha256.Sum256([]byte(c.body))
				hash := hex.EncodeToString(sum[:])
				region := cmp.Or(c.region, Region)
				at := time.Now().Add(-c.age)
				if c.presigned {
					signed, _, err := v4.NewSigner().
						PresignHTTP(t.Context(), endpoint.Credentials(), request, hash, "sqs", region, at)
					require.NoError(t, err)
					request.URL, err = url.Parse(signed)
					require.NoError(t, err)
				} else {
					require.NoError(t, v4.NewSigner().
						SignHTTP(t.Context(), endpoint.Credentials(), request, hash, "sqs", region, at))
				}
				change(request)
				response, err := http.DefaultClient.Do(request)
				require.NoError(t, err)
				defer response.Body.Close()
				return response.Status + " " + response.Header.Get("X-Amzn-Query-Error")
			}
			const refused = "403 Forbidden SignatureDoesNotMatch;Sender"
			if c.expired {
				require.Equal(t, refused, try(func(*http.Request) {}))
				return
			}
			require.Equal(t, "200 OK ", try(func(*http.Request) {}))
			require.Equal(t, refused, try(func(r *http.Request) { r.URL.RawQuery += "&MaxResults=1" }))
			require.Equal(t, refused, try(func(r *http.Request) { r.Host = "localhost" }))
			require.Equal(t, refused, try(func(r *http.Request) {
				r.Body = io.NopCloser(strings.NewReader("{ }"))
				r.ContentLength = 3
			}))
		})
	}
}
