package sqs

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"time"

	"github.com/busq/busq/api/wire"
)

// Sign signs a request with the API's own code, which the tests in bench/e2e/sqs/go compare with Amazon's signer.
func Sign(r *http.Request, body string, keys wire.SQSCredentials, at time.Time) {
	s := signature{
		stamp:         at.UTC().Format(stampLayout),
		scope:         at.UTC().Format(dayLayout) + "/eu-west-1/" + scopeEnd,
		signedHeaders: "host;x-amz-date",
	}
	r.Header.Set("X-Amz-Date", s.stamp)
	if r.Header[targetHeader] != nil {
		s.signedHeaders += ";x-amz-target"
	}
	sum := sha256.Sum256([]byte(body))
	digest := sign(s.signingKey(keys.SecretAccessKey), s.stringToSign(r, hex.EncodeToString(sum[:])))
	r.Header.Set("Authorization", strings.Join([]string{
		algorithm + " Credential=" + keys.AccessKeyID + "/" + s.scope,
		"SignedHeaders=" + s.signedHeaders,
		"Signature=" + hex.EncodeToString(digest),
	}, ", "))
}
