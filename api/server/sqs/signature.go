package sqs

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file checks Signature Version 4, which AWS describes in "Create a signed AWS API request".

const (
	algorithm       = "AWS4-HMAC-SHA256"
	stampLayout     = "20060102T150405Z"
	dayLayout       = "20060102"
	scopeEnd        = "sqs/aws4_request"
	unsignedPayload = "UNSIGNED-PAYLOAD"

	maxClockSkew   = 15 * time.Minute
	maxPresigned   = 7 * 24 * time.Hour
	maxRegionBytes = 64
	// maxSignedHeaders bounds the work of a check, because a list could name one long header again and again.
	maxSignedHeaders = 64
)

// A signature holds the signing parameters that a request carries, in its Authorization header or in its query.
type signature struct {
	// credential is the key id, then the scope: the day, the region and scopeEnd.
	credential, scope, day, region string
	stamp, signedHeaders, digest   string
	presigned                      bool
}

// ReadSignature parses a call's signature, checks its scope and its time, and returns its access key id. Verify does the rest.
func (c *Call) ReadSignature(now time.Time) (keyID string, err error) {
	s := &c.signature
	life := maxClockSkew
	if header := c.request.Header.Get("Authorization"); header != "" {
		err = s.readHeader(header, c.request.Header)
	} else {
		life, err = s.readQuery(c.request.URL.Query())
	}
	if err != nil {
		return "", err
	}
	signedAt, err := time.Parse(stampLayout, s.stamp)
	if err != nil || s.credential == "" || s.signedHeaders == "" || s.digest == "" {
		return "", incompleteSignature.fault("a signature needs Credential, SignedHeaders, Signature, " +
			"and an X-Amz-Date such as 20261231T235959Z")
	}
	var rest string
	keyID, s.scope, _ = strings.Cut(s.credential, "/")
	s.day, rest, _ = strings.Cut(s.scope, "/")
	s.region, rest, _ = strings.Cut(rest, "/")
	switch {
	case rest != scopeEnd || s.day != s.stamp[:len(dayLayout)] || s.region != "" && !isName(s.region, maxRegionBytes):
		return "", signatureDoesNotMatch.fault("the credential should be scoped to %s/<region>/%s",
			s.stamp[:len(dayLayout)], scopeEnd)
	case now.After(signedAt.Add(life)):
		return "", signatureDoesNotMatch.fault("Signature expired: it was made at %s, and the time is %s; check the clocks",
			s.stamp, now.UTC().Format(stampLayout))
	case signedAt.After(now.Add(maxClockSkew)):
		return "", signatureDoesNotMatch.fault("Signature not yet current: it was made at %s, and the time is %s; check the clocks",
			s.stamp, now.UTC().Format(stampLayout))
	}
	return keyID, s.checkSignedHeaders(c.speaksJSON)
}

func (s *signature) readHeader(authorization string, header http.Header) error {
	fields, supported := strings.CutPrefix(authorization, algorithm+" ")
	if !supported {
		return incompleteSignature.fault("an SQS call is signed with %s; GET /v1/sqs-credentials gives a token's keys", algorithm)
	}
	for field := range strings.SplitSeq(fields, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(field), "="); name {
		case "Credential":
			s.credential = value
		case "SignedHeaders":
			s.signedHeaders = value
		case "Signature":
			s.digest = value
		}
	}
	s.stamp = header.Get("X-Amz-Date")
	if s.stamp == "" {
		s.stamp = header.Get("Date")
		for _, layout := range []string{time.RFC1123, time.RFC1123Z} {
			if date, err := time.Parse(layout, s.stamp); err == nil {
				s.stamp = date.UTC().Format(stampLayout)
			}
		}
	}
	return nil
}

func (s *signature) readQuery(query url.Values) (life time.Duration, err error) {
	if query.Get("X-Amz-Algorithm") != algorithm {
		return 0, missingAuthentication.fault("the request is not signed with %s; "+
			"GET /v1/sqs-credentials gives a token's keys", algorithm)
	}
	*s = signature{
		credential: query.Get("X-Amz-Credential"), stamp: query.Get("X-Amz-Date"),
		signedHeaders: query.Get("X-Amz-SignedHeaders"), digest: query.Get("X-Amz-Signature"), presigned: true,
	}
	if !query.Has("X-Amz-Expires") {
		return maxClockSkew, nil
	}
	seconds, err := strconv.ParseUint(query.Get("X-Amz-Expires"), 10, 32)
	life = time.Duration(seconds) * time.Second
	if err != nil || life > maxPresigned {
		return 0, incompleteSignature.fault("X-Amz-Expires must be 0 to %d seconds", maxPresigned/time.Second)
	}
	return life, nil
}

// checkSignedHeaders requires the signature to cover the host and the action, so that it cannot be reused for others.
func (s *signature) checkSignedHeaders(hasTarget bool) error {
	names := strings.SplitN(s.signedHeaders, ";", maxSignedHeaders+1)
	switch {
	case len(names) > maxSignedHeaders:
		return incompleteSignature.fault("SignedHeaders names at most %d headers", maxSignedHeaders)
	case !slices.Contains(names, "host") || hasTarget && !slices.Contains(names, "x-amz-target"):
		return incompleteSignature.fault("SignedHeaders must name host, and x-amz-target if it is sent")
	}
	return nil
}

// A signer is a credential, which is an access key id with a day and a region, under one secret of its token.
type signer struct {
	credential string
	generation uint64
}

// Verify checks that the call was signed with one of its access key id's secret keys. It calls secrets only if the cached
// signing key does not match. generation tells apart the keys from before and after a rotation of their token.
func (h *Handler) Verify(c *Call, body []byte, generation uint64, secrets func() []string) error {
	s := &c.signature
	claimed, _ := hex.DecodeString(s.digest) // A signature that is not hex simply fails to match.
	sum := sha256.Sum256(body)
	texts := [][]byte{s.stringToSign(c.request, hex.EncodeToString(sum[:]))}
	if s.presigned && len(body) == 0 {
		texts = append(texts, s.stringToSign(c.request, unsignedPayload))
	}
	signedBy := func(key []byte) bool {
		return slices.ContainsFunc(texts, func(text []byte) bool { return hmac.Equal(sign(key, text), claimed) })
	}
	if key, known := h.signingKeys.get(signer{credential: s.credential, generation: generation}); known && signedBy(key) {
		return nil
	}
	for _, secret := range secrets() {
		if key := s.signingKey(secret); signedBy(key) {
			h.signingKeys.put(signer{credential: strings.Clone(s.credential), generation: generation}, key)
			return nil
		}
	}
	return signatureDoesNotMatch.fault("The request signature we calculated does not match the signature you provided. " +
		"Check the secret access key, and that no proxy changes the Host header.")
}

func (s *signature) signingKey(secret string) []byte {
	key := []byte("AWS4" + secret)
	for part := range strings.SplitSeq(s.scope, "/") {
		key = sign(key, []byte(part))
	}
	return key
}

func sign(key, text []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(text)
	return mac.Sum(nil)
}

func (s *signature) stringToSign(r *http.Request, payloadHash string) []byte {
	const usualBytes = 768
	text := appendLines(make([]byte, 0, usualBytes), r.Method, canonicalPath(r.URL), canonicalQuery(r.URL))
	for name := range strings.SplitSeq(s.signedHeaders, ";") {
		text = append(append(text, name...), ':')
		for i, value := range headerValues(r, name) {
			if i > 0 {
				text = append(text, ',')
			}
			if strings.Contains(value, "  ") || strings.Contains(value, "\t") {
				value = strings.Join(strings.Fields(value), " ")
			}
			text = append(text, value...)
		}
		text = append(text, '\n')
	}
	sum := sha256.Sum256(append(appendLines(text, "", s.signedHeaders), payloadHash...))
	return hex.AppendEncode(appendLines(text[:0], algorithm, s.stamp, s.scope), sum[:])
}

func appendLines(text []byte, lines ...string) []byte {
	for _, line := range lines {
		text = append(append(text, line...), '\n')
	}
	return text
}

// headerValues returns a header's values, also for the headers that net/http moves into fields of the request.
func headerValues(r *http.Request, name string) []string {
	switch name {
	case "host":
		return []string{r.Host}
	case "content-length":
		return []string{strconv.FormatInt(r.ContentLength, 10)}
	case "transfer-encoding":
		return r.TransferEncoding
	}
	for key, values := range r.Header { // This is cheaper than making the canonical name.
		if len(key) == len(name) && strings.EqualFold(key, name) {
			return values
		}
	}
	return nil
}

// canonicalPath escapes the escaped path a second time, as every AWS service but S3 requires.
func canonicalPath(u *url.URL) string {
	return strings.ReplaceAll(escape(cmp.Or(u.EscapedPath(), "/")), "%2F", "/")
}

// canonicalQuery returns the query as it is signed. It does not use url.ParseQuery, which drops some pairs that parseForms
// reads, and would so leave them unsigned.
func canonicalQuery(u *url.URL) string {
	var pairs [][2]string
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if name, value, _ := strings.Cut(pair, "="); pair != "" && name != "X-Amz-Signature" {
			pairs = append(pairs, [2]string{reescape(name), reescape(value)})
		}
	}
	slices.SortFunc(pairs, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	joined := make([]string, len(pairs))
	for i, pair := range pairs {
		joined[i] = pair[0] + "=" + pair[1]
	}
	return strings.Join(joined, "&")
}

func reescape(escaped string) string {
	if text, err := url.QueryUnescape(escaped); err == nil {
		return escape(text)
	}
	return escaped
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
