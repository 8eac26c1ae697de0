// Package auth issues, checks, rotates and revokes tokens. It is a small state machine
// on the Raft log, mirrored in each node's memory.
//
// A token's secret is never stored, logged or sent between nodes; only its hash
// is, and after a rotation a copy that only that call's caller can decrypt.
// A check of a valid secret reads memory and writes nothing. The secret contains the index of the
// log entry that made it, so a node that is behind waits for that entry
// rather than refuse a new token. No token has more rights or a longer life than
// the token that issued it, and revoking a token revokes all that it issued.
//
// Errors are *problem.Refusal, with a code from the HTTP API, or raft's own.
package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft"
)

const (
	// rootID is the id that all the tokens in BUSQ_ADMIN_TOKEN share, so that their idempotency keys
	// and subscriptions outlast a rotation.
	rootID = "admin"
	// maxCatchUps bounds the checks that wait for the log at once. A caller needs no valid token to start one.
	maxCatchUps = 1024
	// catchUpTimeout is how long a check waits for an entry that the leader has.
	catchUpTimeout = 5 * time.Second
	// These bound the empty log entries that callers without a valid token can cause through one node.
	confirmationsPerSecond = 1
	confirmationBurst      = 100
)

var (
	errUnknown = problem.Refuse(problem.CodeUnauthorized,
		"the token is unknown, revoked or expired; check that it is whole and is for this cluster, or get a new one")
	errRevoked          = problem.Refuse(problem.CodeUnauthorized, "the token was revoked; get a new one")
	errExpired          = problem.Refuse(problem.CodeUnauthorized, "the token has expired; get a new one")
	errNoSuchToken      = problem.Refuse(problem.CodeNotFound, "no token has that id; GET /v1/tokens or busq token list shows the ids")
	errRootIsConfigured = problem.Refuse(problem.CodeForbidden,
		"that token comes from BUSQ_ADMIN_TOKEN; change it there and restart each node")
	errBehind = problem.Refuse(problem.CodeUnavailable,
		"this node cannot check the token until it has caught up with a leader; retry, on another node if there is one")
)

// A Service is one node's tokens.
type Service struct {
	node    *raft.Node
	machine *machine
	// root is the token that each of BUSQ_ADMIN_TOKEN's secrets proves.
	root *Token
	// catchUps has an element for each check that is waiting for the log.
	catchUps chan struct{}
	// confirmations limits how often a secret that is ahead of the leader makes that leader prove itself.
	confirmations *rate.Limiter

	// These calls are served by the leader.
	issue    raft.Handler[command, outcome]
	revoke   raft.Handler[revocation, outcome]
	rotate   raft.Handler[rotation, newSecret]
	list     raft.Handler[listing, Page]
	progress raft.Handler[progressQuery, uint64]
	confirm  raft.Handler[progressQuery, uint64]
	seal     raft.Handler[sealing, outcome]
}

// New registers the tokens with a node that has not started.
func New(node *raft.Node, adminTokens []string) *Service {
	grant := Grant{ID: rootID, Name: rootID, Role: wire.RoleAdmin, Project: wire.DefaultProject, Broadcasts: true}
	root := newIdentity(grant, node.Now)
	root.proofs = []*Token{root.newProof(storedSecret{})}
	s := &Service{
		node:          node,
		machine:       &machine{now: node.Now, flush: node.FlushState, adminHashes: hashAll(adminTokens)},
		root:          root.newest(),
		catchUps:      make(chan struct{}, maxCatchUps),
		confirmations: rate.NewLimiter(confirmationsPerSecond, confirmationBurst),
	}
	s.seal = raft.RouteSince(3, node, "auth.seal", s.serveSeal)
	s.rotate = raft.RouteSince(3, node, "auth.rotate", s.serveRotate)
	s.issue = raft.Route(node, "auth.issue", s.propose)
	s.revoke = raft.Route(node, "auth.revoke", s.serveRevoke)
	s.list = raft.Route(node, "auth.list", s.serveList)
	s.progress = raft.Route(node, "auth.progress", func(context.Context, progressQuery, time.Duration) (uint64, error) {
		return node.Applied(), nil
	})
	s.confirm = raft.RouteSince(3, node, "auth.confirm", func(ctx context.Context, _ progressQuery, _ time.Duration) (uint64, error) {
		_, err := node.Barrier(ctx)
		return node.Applied(), err
	})
	node.Register(raft.KindAuth, s.machine)
	return s
}

func hashAll(secrets []string) (hashes []digest) {
	for _, text := range secrets {
		hashes = append(hashes, sha256.Sum256([]byte(text)))
	}
	return hashes
}

// Check returns the token that a secret proves.
func (s *Service) Check(ctx context.Context, text string) (*Token, error) {
	// The comparison need not take constant time, because learning part of a hash does not help to find its secret.
	if slices.Contains(s.machine.adminHashes, sha256.Sum256([]byte(text))) {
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
	case t.life.isOver():
		return nil, errExpired
	case t.secretLife.isOver():
		return nil, errRotated
	default:
		return t, nil
	}
}

// A progressQuery asks the leader how much of the log it has applied.
type progressQuery struct{}

func (progressQuery) Repeatable() bool { return true }

// catchUp waits until this node has applied the log entry with some index. It asks the leader first,
// so that an index which is not in the log is refused at once.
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
	if err == nil && applied < index && s.node.Format() >= 3 && s.confirmations.Allow() {
		// A leader that has been deposed, and does not know it yet, must not make a new secret look wrong.
		applied, err = s.confirm(ctx, progressQuery{}, 0)
	}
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

// Count returns the number of issued tokens that this node holds.
func (s *Service) Count() int { return s.machine.count() }
