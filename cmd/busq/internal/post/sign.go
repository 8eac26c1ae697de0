package post

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	// SecretVariable names the environment variable that holds the secrets.
	SecretVariable = "BUSQ_WEBHOOK_SECRET"
	secretPrefix   = "whsec_"
	// minSecretBytes refuses a key that could be guessed from a signed request.
	minSecretBytes = 16
)

// signers has one signer for each secret. There are two while a receiver changes from one secret to another.
type signers []*standardwebhooks.Webhook

func newSigners(secrets []string) (signers, error) {
	const howTo = `make one with: echo "whsec_$(openssl rand -base64 32)"`
	var all signers
	for i, secret := range secrets {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, secretPrefix))
		if err != nil {
			return nil, fmt.Errorf("secret number %d is not %s followed by base64; %s", i+1, secretPrefix, howTo)
		}
		if len(key) < minSecretBytes {
			return nil, fmt.Errorf("secret number %d has fewer than %d bytes; %s", i+1, minSecretBytes, howTo)
		}
		signer, err := standardwebhooks.NewWebhookRaw(key)
		if err != nil {
			return nil, err
		}
		all = append(all, signer)
	}
	return all, nil
}

// sign adds the headers of Standard Webhooks. Without a secret there is an id and a timestamp, but no signature.
func (s signers) sign(header http.Header, id string, body []byte) error {
	now := time.Now()
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	var signatures []string
	for _, signer := range s {
		signature, err := signer.Sign(id, now, body)
		if err != nil {
			return err
		}
		signatures = append(signatures, signature)
	}
	if len(signatures) > 0 {
		header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	}
	return nil
}
