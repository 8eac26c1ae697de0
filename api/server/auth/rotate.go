package auth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/raft"
)

// A rotation gives a token a new secret, and sets an end for its earlier ones. Only the newest secret may rotate, so a
// thief who holds an old one cannot outlast the overlap.
//
// A device that rotates its own token and loses the answer would then be locked out. So a rotation that has an
// Idempotency-Key can be repeated. The new secret is stored encrypted under the caller's secret and that key, neither of
// which is stored, and a repeat is answered from there. That is the one call which a secret may make after its end.

const (
	// maxOverlapping bounds the old secrets of one token that still work.
	maxOverlapping = 8
	// repeatGrace is how long after its overlap a rotation can still be repeated.
	repeatGrace = 24 * time.Hour
)

var (
	errRotated = &problem.Refusal{
		Code:    problem.CodeUnauthorized,
		Detail:  "the token was rotated, and this old secret has ended; use the new one",
		Details: []byte(`{"rotated":true}`),
	}
	errOldSecret = problem.Refuse(problem.CodeForbidden,
		"this secret has been replaced, so it cannot rotate a token; use the new one, or repeat the rotation with its Idempotency-Key")
	errTooManyOverlaps = problem.Refuse(problem.CodeForbidden,
		"the token has %d old secrets that still work, which is the most; wait for one to end, or give overlap=0", maxOverlapping)
	errOtherOverlap = problem.Refuse(problem.CodeKeyReused,
		"this Idempotency-Key was used for a rotation with another overlap; repeat that call exactly, or use a new key")
)

// A storedSecret is what the state holds of one of a token's secrets. Times are Unix milliseconds.
type storedSecret struct {
	hash []byte
	// index is the log entry that made the secret.
	index uint64
	// endsAt is zero for the token's newest secret.
	endsAt int64
	// repeat is set if the secret came from a rotation with an Idempotency-Key, which can be repeated until repeatUntil.
	repeat      repeat
	repeatUntil int64
	// overlap is that rotation's option, in milliseconds.
	overlap int64
}

func (s *storedSecret) Fields(c *pack.Codec) {
	pack.Bytes(c, &s.hash)
	pack.Uint(c, &s.index)
	pack.Int(c, &s.endsAt)
	s.repeat.Fields(c)
	pack.Int(c, &s.repeatUntil)
	pack.Int(c, &s.overlap)
}

func (s *storedSecret) endedAt(now int64) bool { return s.endsAt != 0 && s.endsAt <= now }

// A repeat lets the caller of a rotation get its answer again.
type repeat struct {
	// ID identifies the call, and Box is the new secret, encrypted. Both are empty if the call had no Idempotency-Key.
	ID, Box []byte
}

func (r *repeat) Fields(c *pack.Codec) {
	pack.Bytes(c, &r.ID)
	pack.Bytes(c, &r.Box)
}

// A repeatKey is known only to the caller of a rotation.
type repeatKey digest

func newRepeatKey(callerSecret, tokenID, idempotencyKey string) repeatKey {
	return sha256.Sum256([]byte("busq rotation\x00" + callerSecret + "\x00" + tokenID + "\x00" + idempotencyKey))
}

func (k repeatKey) id() []byte { return sealID(k) }

func (k repeatKey) seal(s secret) repeat {
	return repeat{ID: k.id(), Box: sealCipher(k).Seal(nil, nil, s[:randomBytes], nil)}
}

func (k repeatKey) open(box []byte) (s secret, err error) {
	random, err := sealCipher(k).Open(nil, nil, box, nil)
	copy(s[:], random)
	return s, err
}

// A rotation asks the leader to give a token a new secret.
type rotation struct {
	// By is the caller's token, and BySecret the hash of the secret that the caller gave.
	By       Grant
	BySecret []byte
	ID       string
	// Hash is the hash of the new secret.
	Hash []byte
	// Overlap is in milliseconds.
	Overlap int64
	Repeat  repeat
}

// Repeatable is true because a repeat finds the secret of the first attempt by its hash.
func (rotation) Repeatable() bool { return true }

// Fields lists the fields in the log, which needs only the id of the caller's token.
func (r *rotation) Fields(c *pack.Codec) {
	pack.String(c, &r.By.ID)
	pack.Bytes(c, &r.BySecret)
	pack.String(c, &r.ID)
	pack.Bytes(c, &r.Hash)
	pack.Int(c, &r.Overlap)
	r.Repeat.Fields(c)
}

// A newSecret answers a rotation.
type newSecret struct {
	// Index is the log entry that made the secret.
	Index uint64
	// Box is set if an earlier call with the same Idempotency-Key made the secret.
	Box []byte
}

// A RotateCall asks for a new secret for the token with an ID.
type RotateCall struct {
	ID      string
	Overlap time.Duration
	// CallerSecret is the text that proved the caller's token. Key is the Idempotency-Key, or empty.
	CallerSecret, Key string
}

// Rotate gives a token a new secret, and returns it. replayed means that an earlier call with the same key made it.
func (s *Service) Rotate(ctx context.Context, by *Token, call RotateCall) (rotated wire.Rotated, replayed bool, err error) {
	if call.ID != by.ID && !by.Role.Has(role.Manage) {
		return rotated, false, problem.Refuse(problem.CodeForbidden,
			"this token's role is %s, so it may rotate only itself; its id is in GET /v1/whoami", by.Role)
	}
	if call.ID == rootID {
		return rotated, false, errRootIsConfigured
	}
	secret := drawSecret()
	hash := secret.hash()
	request := rotation{By: by.Grant, BySecret: by.hash[:], ID: call.ID, Hash: hash[:], Overlap: call.Overlap.Milliseconds()}
	key := newRepeatKey(call.CallerSecret, call.ID, call.Key)
	if call.Key != "" {
		request.Repeat = key.seal(secret)
	}
	made, err := s.rotate(ctx, request, 0)
	if err != nil {
		return rotated, false, err
	}
	replayed = made.Box != nil
	if replayed {
		secret, err = key.open(made.Box)
		if err != nil {
			return rotated, false, err
		}
	}
	_ = s.awaitEntry(ctx, made.Index, revocationPatience) // The token is rotated whether or not this node has heard yet.
	return wire.Rotated{Token: secret.format(made.Index)}, replayed, nil
}

// CheckRotator is Check for a call that rotates a token. It also accepts a secret that has ended, if the call repeats the
// rotation by which that secret replaced itself.
func (s *Service) CheckRotator(ctx context.Context, text, idempotencyKey string) (*Token, error) {
	t, err := s.Check(ctx, text)
	if !errors.Is(err, errRotated) {
		return t, err
	}
	secret, _ := parseSecret(text)
	t = s.machine.withHash(secret.hash())
	if t == nil || !s.machine.canRepeat(t, newRepeatKey(text, t.ID, idempotencyKey).id()) {
		return nil, errRotated
	}
	return t, nil
}

func (s *Service) serveRotate(ctx context.Context, call rotation, _ time.Duration) (newSecret, error) {
	if err := s.node.Need(3); err != nil {
		return newSecret{}, err
	}
	if call.ID != call.By.ID {
		if err := s.checkGoverns(ctx, &call.By, call.ID); err != nil {
			return newSecret{}, err
		}
	}
	result, err := s.propose(ctx, command{rotation: &call}, 0)
	return newSecret{Index: result.Index, Box: result.box}, err
}

func (m *machine) canRepeat(t *Token, repeatID []byte) bool {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return t.repeated(repeatID, m.now()) != nil
}

// repeated returns the secret that was made by a rotation with some repeat ID, or nil if it is too late to repeat that.
func (t *identity) repeated(repeatID []byte, now int64) *storedSecret {
	for i := range t.secrets {
		s := &t.secrets[i]
		if len(repeatID) > 0 && bytes.Equal(s.repeat.ID, repeatID) && now < s.repeatUntil {
			return s
		}
	}
	return nil
}

// rotate applies a rotation.
func (m *machine) rotate(tx *log.Tx, entry raft.Entry, r *rotation) outcome {
	target := m.find(r.ID)
	if target == nil {
		return outcome{refusal: errNoSuchToken}
	}
	if t := m.byHash[digestOf(r.Hash)]; t != nil {
		return outcome{Index: t.index}
	}
	if first := target.repeated(r.Repeat.ID, entry.Time); first != nil {
		if first.overlap != r.Overlap {
			return outcome{refusal: errOtherOverlap}
		}
		return outcome{Index: first.index, box: first.repeat.Box}
	}
	if r.By.ID != rootID {
		caller := m.find(r.By.ID)
		if caller == nil {
			return outcome{refusal: errRevoked}
		}
		if caller.newest().hash != digestOf(r.BySecret) {
			return outcome{refusal: errOldSecret}
		}
	}
	secrets := slices.DeleteFunc(slices.Clone(target.secrets), func(s storedSecret) bool { return s.endedAt(entry.Time) })
	if r.Overlap > 0 && len(secrets) > maxOverlapping {
		return outcome{refusal: errTooManyOverlaps}
	}
	// No earlier secret outlasts this overlap, so that a rotation after a leak ends them all.
	end := entry.Time + r.Overlap
	for i := range secrets {
		if !secrets[i].endedAt(end) {
			secrets[i].endsAt = end
		}
	}
	secrets = append(secrets, storedSecret{
		hash: r.Hash, index: entry.Index, repeat: r.Repeat, repeatUntil: end + repeatGrace.Milliseconds(), overlap: r.Overlap,
	})
	stored := record{Grant: target.Grant, rotatedAt: entry.Time, rotated: secrets}
	tx.Set(storedKey(stored.ID), pack.Encode(&stored))
	m.setSecrets(target, stored)
	m.mustFlush = true
	return outcome{Index: entry.Index}
}
