package auth

import (
	"context"
	"crypto/sha256"
	"time"

	"golang.org/x/time/rate"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// These limit how fast a screen's token may send on the bus through one node.
const (
	screenMessagesPerSecond = 50
	screenBurst             = 100
)

// A Grant is a token's name and rights. Times are Unix milliseconds.
type Grant struct {
	ID, Name, Project string
	Role              wire.Role
	Send, Receive     subject.Limit
	Broadcasts        bool
	// IssuedBy is the id of the token that issued this one.
	IssuedBy string
	// ExpiresAt is zero for never.
	IssuedAt, ExpiresAt int64
}

// A record is a token as it is stored: its grant and the hash of its secret.
type record struct {
	Grant
	// Index is the log entry that made the token. It and Hash are empty once the token has been rotated.
	Index uint64
	Hash  []byte
	// rotated has the secrets of a token that has been rotated, oldest first, and rotatedAt is when that last happened.
	rotated   []storedSecret
	rotatedAt int64
}

func (r *record) Fields(c *pack.Codec) {
	pack.String(c, &r.ID)
	pack.String(c, &r.Name)
	pack.String(c, &r.Project)
	pack.String(c, &r.Role)
	pack.List(c, &r.Send, pack.String)
	pack.List(c, &r.Receive, pack.String)
	pack.Bool(c, &r.Broadcasts)
	pack.String(c, &r.IssuedBy)
	pack.Int(c, &r.IssuedAt)
	pack.Int(c, &r.ExpiresAt)
	pack.Uint(c, &r.Index)
	pack.Bytes(c, &r.Hash)
	if c.Since(3, r.rotated != nil) {
		pack.Records(c, &r.rotated)
		pack.Int(c, &r.rotatedAt)
	}
}

// secrets returns the token's secrets, oldest first.
func (r *record) secrets() []storedSecret {
	if r.rotated != nil {
		return r.rotated
	}
	return []storedSecret{{hash: r.Hash, index: r.Index}}
}

// An identity is a grant in force on this node. It is what a token keeps through a rotation.
type identity struct {
	Grant
	limiter *rate.Limiter
	life    *lifetime

	// The machine's mutex guards these two. proofs has a Token for each of the secrets, oldest first.
	secrets []storedSecret
	proofs  []*Token
}

func newIdentity(grant Grant, now func() int64) *identity {
	t := &identity{Grant: grant, life: newLifetime(context.Background(), now, errExpired)}
	t.life.endAt(grant.ExpiresAt)
	if t.IsScreen() {
		t.limiter = rate.NewLimiter(screenMessagesPerSecond, screenBurst)
	}
	return t
}

// newest returns the Token of the one secret that has not been replaced. The caller holds the machine's mutex.
func (t *identity) newest() *Token { return t.proofs[len(t.proofs)-1] }

// A Token is a grant as one of its secrets proves it. Its Grant never changes.
type Token struct {
	*identity
	// index is the log entry that made the secret.
	index      uint64
	hash       digest
	secretLife *lifetime
}

type digest = [sha256.Size]byte

func digestOf(stored []byte) (hash digest) {
	copy(hash[:], stored)
	return hash
}

func (t *identity) newProof(secret storedSecret) *Token {
	return &Token{
		identity: t, index: secret.index, hash: digestOf(secret.hash), secretLife: newLifetime(t.life.ctx, t.life.now, errRotated),
	}
}

// Context is for a call that waits. It ends when the token is revoked or expires, or when the overlap of the caller's
// secret ends, with that as its cause.
func (t *Token) Context() context.Context {
	t.life.watch()
	return t.secretLife.watch()
}

// Life is for what outlasts a rotation. It ends when the token is revoked or expires, with that as its cause.
func (t *Token) Life() context.Context { return t.life.watch() }

// SecretIndex tells the secrets of one token apart, and reveals nothing of them.
func (t *Token) SecretIndex() uint64 { return t.index }

// Spend charges messages sent on the bus to a screen's rate limit.
func (t *identity) Spend(messages int) error {
	if t.limiter == nil || t.limiter.AllowN(time.Now(), messages) {
		return nil
	}
	return problem.Refuse(problem.CodeRateLimited,
		"a screen may send %d messages a second, in bursts of at most %d; slow down", screenMessagesPerSecond, screenBurst)
}

// IsScreen reports whether the token is one that a browser page may hold.
func (g *Grant) IsScreen() bool { return g.Role == wire.RoleViewer || g.Role == wire.RoleOperator }

// SpansProjects reports whether the token may act in any project.
func (g *Grant) SpansProjects() bool { return g.Role == wire.RoleAdmin || g.Role == wire.RoleMonitor }

func (g *Grant) expiredAt(now int64) bool { return g.ExpiresAt != 0 && g.ExpiresAt <= now }

// governs returns nil if g may issue, list, rotate and revoke the token other, and otherwise an error that says why not.
func (g *Grant) governs(other *Grant) error {
	admin := g.Role == wire.RoleAdmin
	switch {
	case !admin && other.Project != g.Project:
		return problem.Refuse(problem.CodeForbidden, "this token manages only the tokens of project %q; ask an admin", g.Project)
	case !admin && !other.IsScreen() && other.Role != wire.RoleDevice:
		return problem.Refuse(problem.CodeForbidden, "a service manages only viewer, operator and device tokens; ask an admin")
	case !within(other.Send, g.Send):
		return problem.Refuse(problem.CodeForbidden, "that token's send is wider than this one's, which is %v", g.Send)
	case !within(other.Receive, g.Receive):
		return problem.Refuse(problem.CodeForbidden, "that token's receive is wider than this one's, which is %v", g.Receive)
	case other.Broadcasts && !g.Broadcasts:
		return problem.Refuse(problem.CodeForbidden, "that token has broadcasts on, and this one has them off")
	case g.ExpiresAt != 0 && !other.expiredAt(g.ExpiresAt):
		return problem.Refuse(problem.CodeForbidden,
			"that token outlives this one, whose expiry is in GET /v1/whoami; leave out expiry to get the same")
	default:
		return nil
	}
}

// within reports whether outer allows every subject that inner does. A nil limit allows all subjects.
func within(inner, outer subject.Limit) bool {
	if inner == nil {
		return outer.Allows(">")
	}
	for _, pattern := range inner {
		if !outer.Allows(pattern) {
			return false
		}
	}
	return true
}
