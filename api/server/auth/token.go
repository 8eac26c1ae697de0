package auth

import (
	"context"
	"crypto/sha256"
	"sync"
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

// maxSleep is the longest timer for a token's expiry. Cluster time can drift from a timer, so it is read again this often.
const maxSleep = time.Minute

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
	// Index is the log entry that made the token.
	Index uint64
	Hash  []byte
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
}

// A Token is a grant in force on this node. Its fields never change.
type Token struct {
	Grant
	index   uint64
	hash    digest
	limiter *rate.Limiter

	life context.Context
	end  context.CancelCauseFunc
	// now returns cluster time. timing starts the timer for the expiry, when Context is first called.
	now    func() int64
	timing sync.Once
}

type digest = [sha256.Size]byte

func newToken(r record, now func() int64) *Token {
	t := &Token{Grant: r.Grant, index: r.Index, now: now}
	copy(t.hash[:], r.Hash)
	t.life, t.end = context.WithCancelCause(context.Background())
	if t.IsScreen() {
		t.limiter = rate.NewLimiter(screenMessagesPerSecond, screenBurst)
	}
	return t
}

// Context ends when the token is revoked or expires, with that as its cause.
func (t *Token) Context() context.Context {
	if t.ExpiresAt != 0 {
		t.timing.Do(t.watchExpiry)
	}
	return t.life
}

func (t *Token) watchExpiry() {
	switch left := t.ExpiresAt - t.now(); {
	case t.life.Err() != nil:
	case left <= 0:
		t.end(errExpired)
	default:
		time.AfterFunc(time.Duration(min(left, maxSleep.Milliseconds()))*time.Millisecond, t.watchExpiry)
	}
}

// Spend charges messages sent on the bus to a screen's rate limit.
func (t *Token) Spend(messages int) error {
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

// governs returns nil if g may issue, list and revoke the token other, and otherwise an error that says why not.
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
