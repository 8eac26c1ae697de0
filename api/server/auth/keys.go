package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

const (
	// An access key id is keyIDPrefix and a token's id. A hyphen and a project follow if that is not the token's own.
	keyIDPrefix = "BUSQ"
	// indexDigits begin a token's id, and name the log entry that made it.
	indexDigits = 12
	// secretKeyBytes make 40 characters, as AWS's keys have.
	secretKeyBytes = 20
)

var errUnknownKey = problem.Refuse(problem.CodeUnauthorized, "the access key id is unknown, or its token is revoked or expired; get keys from GET /v1/sqs-credentials")

// Keys are the access keys with which a token signs SQS calls. None is stored: a secret key is derived from the
// token's hash under a secret of the nodes, so a backup holds nothing that can sign.
type Keys struct {
	tokens *Service
	// The first of secrets makes keys, and all are accepted.
	secrets []digest
}

// Keys returns the tokens' access keys under some secrets or, with none, under the admin tokens.
func (s *Service) Keys(secrets []string) *Keys {
	if len(secrets) == 0 {
		return &Keys{s, s.rootHashes}
	}
	k := &Keys{tokens: s}
	for _, secret := range secrets {
		k.secrets = append(k.secrets, sha256.Sum256([]byte(secret)))
	}
	return k
}

// Credentials returns the keys with which a token acts in a project. The text is the secret that proved it.
func (k *Keys) Credentials(t *Token, text, project string) wire.SQSCredentials {
	id, hash := keyIDPrefix+strings.ToUpper(t.ID), t.hash
	if project != t.Project {
		id += "-" + project
	}
	if t.ID == rootID {
		hash = sha256.Sum256([]byte(text)) // so that the keys end with that one of the admin tokens
	}
	return wire.SQSCredentials{AccessKeyID: id, SecretAccessKey: secretKey(k.secrets[0], id, hash)}
}

// Find returns the token and project that an access key id names. It proves nothing: the id is no secret.
func (k *Keys) Find(ctx context.Context, keyID string) (t *Token, project string, err error) {
	rest, ours := strings.CutPrefix(keyID, keyIDPrefix)
	id, project, elsewhere := strings.Cut(rest, "-")
	if !ours {
		return nil, "", errUnknownKey
	}
	if t, err = k.tokens.withID(ctx, strings.ToLower(id)); err != nil {
		return nil, "", err
	}
	switch {
	case t == nil || t.ExpiresAt != 0 && t.expiredAt(t.now()) || elsewhere && (!t.SpansProjects() || subject.CheckProject(project) != nil):
		return nil, "", errUnknownKey
	case elsewhere:
		return t, project, nil
	default:
		return t, t.Project, nil
	}
}

// withID waits, as Check does, for a token that this node has yet to hear of. It is nil if there is none.
func (s *Service) withID(ctx context.Context, id string) (*Token, error) {
	if id == rootID {
		return s.root, nil
	}
	if t := s.machine.withID(id); t != nil || len(id) != indexDigits+2*idHashBytes {
		return t, nil
	}
	index, _ := strconv.ParseUint(id[:indexDigits], 16, 64) // zero, which has been applied, if it is no number
	if err := s.catchUp(ctx, index); err != nil {
		return nil, err
	}
	return s.machine.withID(id), nil
}

// Secrets lists the secret keys that go with an access key id, whose token Find returned.
func (k *Keys) Secrets(t *Token, keyID string) (keys []string) {
	hashes := []digest{t.hash}
	if t.ID == rootID {
		hashes = k.tokens.rootHashes
	}
	for _, secret := range k.secrets {
		for _, hash := range hashes {
			keys = append(keys, secretKey(secret, keyID, hash))
		}
	}
	return keys
}

func secretKey(secret digest, keyID string, hash digest) string {
	mac := hmac.New(sha256.New, secret[:])
	mac.Write(append([]byte("busq sqs key\x00"+keyID+"\x00"), hash[:]...))
	return hex.EncodeToString(mac.Sum(nil)[:secretKeyBytes])
}
