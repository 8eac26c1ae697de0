// Package auth issues, checks and revokes tokens. It is a small state machine
// on the Raft log, mirrored in each node's memory.
//
// A token's secret is never stored, logged or sent between nodes; only its hash
// is. A check reads memory and writes nothing. The secret names the log entry
// that made it, so a node that is behind waits for that entry rather than refuse
// a new token. No token is wider or longer-lived than its issuer, and each ends
// with it.
//
// Errors are *problem.Refusal, with a code from the HTTP API, or raft's own.
package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft"
)

const (
	// rootID stands for all the configured admin tokens, so that idempotency keys
	// and subscriptions outlast a rotation.
	rootID = "admin"
	// maxCatchUps bounds the checks that wait for the log, which anyone can start.
	maxCatchUps = 1024
	// catchUpTimeout is how long a check waits for an entry that the leader has.
	catchUpTimeout = 5 * time.Second
)

var (
	errUnknown     = problem.Refuse(problem.CodeUnauthorized, "the token is unknown, revoked or expired; check that it is whole and is for this cluster, or get a new one")
	errRevoked     = problem.Refuse(problem.CodeUnauthorized, "the token was revoked; get a new one")
	errExpired     = problem.Refuse(problem.CodeUnauthorized, "the token has expired; get a new one")
	errNoSuchToken = problem.Refuse(problem.CodeNotFound, "there is no token with that id; GET /v1/tokens lists them")
	errBehind      = problem.Refuse(problem.CodeUnavailable, "this node cannot check the token until it has caught up with a leader; retry, on another node if there is one")
)

type route[Call, Answer any] = func(context.Context, Call, time.Duration) (Answer, error)

// A Service is one node's tokens.
type Service struct {
	node       *raft.Node
	machine    *machine
	root       *Token
	rootHashes []digest
	catchUps   chan struct{}

	issue    route[command, outcome]
	revoke   route[revocation, outcome]
	list     route[listing, Page]
	progress route[progressQuery, uint64]
}

// New registers the tokens with a node that has not started.
func New(node *raft.Node, adminTokens []string) *Service {
	s := &Service{node: node, machine: &machine{now: node.Now, flush: node.FlushState}, catchUps: make(chan struct{}, maxCatchUps)}
	s.root = newToken(record{Grant: Grant{ID: rootID, Name: rootID, Role: wire.RoleAdmin, Project: wire.DefaultProject, Broadcasts: true}}, node.Now)
	for _, text := range adminTokens {
		s.rootHashes = append(s.rootHashes, sha256.Sum256([]byte(text)))
	}
	s.issue = raft.Route(node, "auth.issue", s.propose)
	s.revoke = raft.Route(node, "auth.revoke", s.serveRevoke)
	s.list = raft.Route(node, "auth.list", s.serveList)
	s.progress = raft.Route(node, "auth.progress", func(context.Context, progressQuery, time.Duration) (uint64, error) {
		return node.Applied(), nil
	})
	node.Register(raft.KindAuth, s.machine)
	return s
}

// Check returns the token that a secret proves.
func (s *Service) Check(ctx context.Context, text string) (*Token, error) {
	// Comparing hashes leaks nothing through timing that helps to find a secret.
	if slices.Contains(s.rootHashes, sha256.Sum256([]byte(text))) {
		return s.root, nil
	}
	secret, ok := parseSecret(text)
	if !ok {
		return nil, errUnknown
	}
	t := s.machine.withHash(secret.hash())
	if t == nil {
		if err := s.catchUp(ctx, secret.index()); err != nil {
			return nil, err
		}
		t = s.machine.withHash(secret.hash())
	}
	switch {
	case t == nil || t.index != secret.index():
		return nil, errUnknown
	case t.ExpiresAt != 0 && t.expiredAt(s.node.Now()):
		return nil, errExpired
	default:
		return t, nil
	}
}

// A progressQuery asks the leader how much of the log it has applied.
type progressQuery struct{}

func (progressQuery) Repeatable() bool { return true }

// catchUp returns once this node has applied an entry. It asks the leader first,
// so that a made-up index is refused at once.
func (s *Service) catchUp(ctx context.Context, index uint64) error {
	if index <= s.node.Applied() {
		return nil
	}
	select {
	case s.catchUps <- struct{}{}:
		defer func() { <-s.catchUps }()
	default:
		return raft.ErrOverloaded
	}
	applied, err := s.progress(ctx, progressQuery{}, 0)
	if err == nil && applied < index {
		return errUnknown
	}
	if err == nil {
		err = s.awaitEntry(ctx, index, catchUpTimeout)
	}
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return errBehind
}

func (s *Service) awaitEntry(ctx context.Context, index uint64, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.node.WaitApplied(ctx, index)
}

// Count is the number of issued tokens that this node holds.
func (s *Service) Count() int { return s.machine.count() }
