package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

const (
	// An access key id is keyIDPrefix and a token's id. If the keys are for another project than the token's own, a hyphen
	// and that project's name follow.
	keyIDPrefix = "BUSQ"
	// indexDigits is the number of hex digits at the start of a token's id, which give the log entry that made the token.
	indexDigits = 12
	// sealRetryInterval is how often a node tries to store its seals, until it has succeeded once.
	sealRetryInterval = 200 * time.Millisecond
	// secretKeyBytes gives a secret key 40 characters in hex, which is as long as AWS's.
	secretKeyBytes = 20
)

var errUnknownKey = problem.Refuse(problem.CodeUnauthorized,
	"the access key id is unknown, or its token is revoked or expired; get keys from GET /v1/sqs-credentials")

// Keys are the access keys with which a token signs SQS calls. No key is stored. A secret key is derived from the token's
// hash under a secret that a backup does not reveal; see seal.go.
type Keys struct {
	tokens *Service
	// configured has the hashes of BUSQ_SQS_SECRET, if that is set. They then replace the sealed secrets.
	configured []digest
}

// Keys returns the tokens' access keys under some secrets or, with none, under the secret that the cluster keeps.
func (s *Service) Keys(secrets []string) *Keys { return &Keys{tokens: s, configured: hashAll(secrets)} }

// secrets returns the secrets under which keys are accepted. The first is the one that makes them.
func (k *Keys) secrets() []digest {
	if len(k.configured) > 0 {
		return k.configured
	}
	return k.tokens.machine.keySecrets()
}

// Credentials returns the keys with which a token acts in a project. text is the secret that proved the token.
func (k *Keys) Credentials(ctx context.Context, t *Token, text, project string) (wire.SQSCredentials, error) {
	if err := k.seal(ctx); err != nil {
		return wire.SQSCredentials{}, err
	}
	id := keyIDPrefix + strings.ToUpper(t.ID)
	if project != t.Project {
		id += "-" + project
	}
	hash := t.hash
	if t.ID == rootID { // Each admin token has keys of its own, which end when it is removed from BUSQ_ADMIN_TOKEN.
		hash = sha256.Sum256([]byte(text))
	}
	return wire.SQSCredentials{AccessKeyID: id, SecretAccessKey: secretKey(k.secrets()[0], id, hash)}, nil
}

// SealAtStart calls SealIfInUse as soon as the node has caught up with a leader and format 3 is in force. It returns
// when that has succeeded, or when ctx ends.
func (k *Keys) SealAtStart(ctx context.Context) {
	for len(k.configured) == 0 {
		if err := k.trySealAtStart(ctx); err == nil {
			return
		}
		select {
		case <-time.After(sealRetryInterval):
		case <-ctx.Done():
			return
		}
	}
}

func (k *Keys) trySealAtStart(ctx context.Context) error {
	if err := k.tokens.node.Need(3); err != nil {
		return err
	}
	if err := k.tokens.catchUpWithLeader(ctx); err != nil {
		return err
	}
	return k.SealIfInUse(ctx)
}

// SealIfInUse makes the keys that have been given out independent of any one of this node's admin tokens. It writes
// nothing if that is so already, or if nobody can have keys.
func (k *Keys) SealIfInUse(ctx context.Context) error {
	if !k.tokens.machine.mayHaveKeys() {
		return nil
	}
	return k.seal(ctx)
}

// seal stores the seals that this node's admin tokens lack. It does nothing before format 3, which has no seals.
func (k *Keys) seal(ctx context.Context) error {
	s := k.tokens
	if len(k.configured) > 0 || s.node.Format() < 3 || len(s.machine.missingSeals()) == 0 {
		return nil
	}
	// A node that is behind may not have seen the seal that holds the secret in use.
	if err := s.catchUpWithLeader(ctx); err != nil {
		return err
	}
	missing := s.machine.missingSeals()
	if len(missing) == 0 {
		return nil
	}
	stored, err := s.seal(ctx, sealing{Seals: missing}, 0)
	if err != nil {
		return err
	}
	return s.catchUp(ctx, stored.Index)
}

func (s *Service) catchUpWithLeader(ctx context.Context) error {
	applied, err := s.progress(ctx, progressQuery{}, 0)
	if err != nil {
		return err
	}
	return s.catchUp(ctx, applied)
}

// catchUpBriefly is catchUpWithLeader for a caller who goes on with this node's copy if it stays behind.
func (s *Service) catchUpBriefly(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, revocationPatience)
	defer cancel()
	_ = s.catchUpWithLeader(ctx)
}

// A sealing asks the leader to store seals.
type sealing struct{ Seals []seal }

func (sealing) Repeatable() bool { return true }

func (s *Service) serveSeal(ctx context.Context, call sealing, _ time.Duration) (outcome, error) {
	return s.propose(ctx, command{seals: call.Seals}, 0)
}

// Find returns the token and the project that an access key id names. The id is no secret, so the caller must still
// check a signature.
func (k *Keys) Find(ctx context.Context, keyID string) (t *Token, project string, err error) {
	rest, ours := strings.CutPrefix(keyID, keyIDPrefix)
	if !ours {
		return nil, "", errUnknownKey
	}
	id, project, elsewhere := strings.Cut(rest, "-")
	t, err = k.tokens.withID(ctx, strings.ToLower(id))
	if err != nil {
		return nil, "", err
	}
	switch {
	case t == nil || t.life.isOver():
		return nil, "", errUnknownKey
	case elsewhere && (!t.SpansProjects() || subject.CheckProject(project) != nil):
		return nil, "", errUnknownKey
	case elsewhere:
		return t, project, nil
	default:
		return t, t.Project, nil
	}
}

// withID returns the token with an id, or nil. Like Check, it waits for a token that this node has not applied yet.
func (s *Service) withID(ctx context.Context, id string) (*Token, error) {
	if id == rootID {
		return s.root, nil
	}
	if t := s.machine.withID(id); t != nil || len(id) != indexDigits+2*idHashBytes {
		return t, nil
	}
	index, _ := strconv.ParseUint(id[:indexDigits], 16, 64) // An id that is not hex gives index 0, which needs no wait.
	if err := s.catchUp(ctx, index); err != nil {
		return nil, err
	}
	return s.machine.withID(id), nil
}

// A Verifier checks that a call was signed with one of the secret keys of a Token.
type Verifier func(t *Token, secretKeys func() []string) error

// Prove returns the token that Find returned, as the secret proves it whose keys signed a call. During a rotation's overlap
// that may be an old secret, and so its keys end when it does.
func (k *Keys) Prove(ctx context.Context, found *Token, keyID string, verify Verifier) (*Token, error) {
	t, err := k.proveNow(found, keyID, verify)
	if err == nil || found.ID == rootID {
		return t, err
	}
	// An access key id does not say which rotation its secret key is from, and this node may not have applied that yet.
	k.tokens.catchUpBriefly(ctx)
	if k.tokens.machine.withID(found.ID) == found {
		return nil, err
	}
	return k.proveNow(found, keyID, verify)
}

func (k *Keys) proveNow(found *Token, keyID string, verify Verifier) (*Token, error) {
	var err error = errUnknownKey
	for _, t := range slices.Backward(k.tokens.machine.proofsOf(found)) {
		if t.secretLife.isOver() {
			continue
		}
		err = verify(t, func() []string { return k.secretKeys(t, keyID) })
		if err == nil {
			return t, nil
		}
	}
	return nil, err
}

// secretKeys lists the secret keys that go with an access key id and one secret of its token.
func (k *Keys) secretKeys(t *Token, keyID string) (keys []string) {
	hashes := []digest{t.hash}
	if t.ID == rootID {
		hashes = k.tokens.machine.adminHashes
	}
	for _, secret := range k.secrets() {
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
