package auth

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft"
)

const (
	// MaxPatterns bounds the patterns in a token's send, and separately those in its receive.
	MaxPatterns = 100
	// maxNameBytes is small because the name goes into each event of history.
	maxNameBytes = 128
	// revocationPatience is how long a revocation or a rotation waits for the node that was asked to catch up with the leader.
	revocationPatience = time.Second
)

var roles = []wire.Role{wire.RoleViewer, wire.RoleOperator, wire.RoleDevice, wire.RoleService, wire.RoleMonitor, wire.RoleAdmin}

// Issue makes a token. A field that the request leaves nil takes the issuer's value.
func (s *Service) Issue(ctx context.Context, issuer *Token, request wire.Issue) (wire.Issued, error) {
	if err := checkIssue(request); err != nil {
		return wire.Issued{}, err
	}
	grant := issuer.Grant
	grant.Name = request.Name
	grant.Role = request.Role
	grant.Project = request.Project
	grant.IssuedBy = issuer.ID
	if request.Send != nil {
		grant.Send = request.Send
	}
	if request.Receive != nil {
		grant.Receive = request.Receive
	}
	if request.Broadcasts != nil {
		grant.Broadcasts = *request.Broadcasts
	}
	var lifetime int64
	if expiry := request.Expiry; expiry != nil && *expiry == wire.Never {
		grant.ExpiresAt = 0
	} else if expiry != nil {
		lifetime = time.Duration(*expiry).Milliseconds()
		grant.ExpiresAt = s.node.Now() + lifetime
	}
	if err := issuer.governs(&grant); err != nil {
		return wire.Issued{}, err
	}
	if grant.SpansProjects() {
		grant.Project = wire.DefaultProject
	}
	grant.ExpiresAt = 0 // Applying sets it, from the time of the log entry.

	secret := drawSecret()
	hash := secret.hash()
	made, err := s.issue(ctx, command{Token: record{Grant: grant, Hash: hash[:]}, Lifetime: lifetime}, 0)
	if err != nil {
		return wire.Issued{}, err
	}
	issued := wire.Issued{ID: made.Grant.ID, Token: secret.format(made.Index)}
	if made.Grant.ExpiresAt != 0 {
		issued.ExpiresAt = wire.TimeOf(made.Grant.ExpiresAt - s.node.Skew())
	}
	return issued, nil
}

func checkIssue(request wire.Issue) error {
	if name := request.Name; name == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return problem.Refuse(problem.CodeInvalidRequest, "name must be 1 to %d bytes, with no control characters", maxNameBytes)
	}
	if !slices.Contains(roles, request.Role) {
		return problem.Refuse(problem.CodeInvalidRequest, "role is %.40q; it must be one of %v", request.Role, roles)
	}
	if err := subject.CheckProject(request.Project); err != nil {
		return problem.Refuse(problem.CodeInvalidRequest, "%v", err)
	}
	for _, pattern := range slices.Concat(request.Send, request.Receive) {
		if err := subject.CheckPattern(pattern); err != nil {
			return problem.Refuse(problem.CodeInvalidSubject, "%v", err)
		}
	}
	return nil
}

func (s *Service) propose(ctx context.Context, c command, _ time.Duration) (outcome, error) {
	applied, err := s.node.Propose(ctx, raft.KindAuth, pack.Encode(&c))
	if err != nil {
		return outcome{}, err
	}
	result := applied.(outcome)
	return result, result.refusal
}

type revocation struct {
	By Grant
	ID string
}

// Revoke ends a token and all that it issued. It returns the names of those among them that could make schedules and
// bindings.
func (s *Service) Revoke(ctx context.Context, by *Token, id string) (Managers, error) {
	if id == rootID {
		return nil, errRootIsConfigured
	}
	// The names are read from this node's copy. If that stays behind, some may be missing, but the revocation goes ahead.
	s.catchUpBriefly(ctx)
	managers := s.machine.managersIn(id)
	ended, err := s.revoke(ctx, revocation{By: by.Grant, ID: id}, 0)
	if err != nil {
		return nil, err
	}
	_ = s.awaitEntry(ctx, ended.Index, revocationPatience) // The token is revoked whether or not this node has heard yet.
	return managers, nil
}

// Managers is a set of service and admin tokens, by name, which is how a schedule or a binding records its maker.
type Managers map[manager]bool

// A manager has no project if it is an admin, which may act in all.
type manager struct{ project, name string }

// Has reports whether the set has a token with some name that could act in a project.
func (m Managers) Has(project, name string) bool {
	return m[manager{project: project, name: name}] || m[manager{name: name}]
}

// managersIn returns the managers among a token and those that it issued.
func (m *machine) managersIn(id string) Managers {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	managers := Managers{}
	for member := range m.family(id) {
		t := m.find(member)
		switch {
		case t == nil:
		case t.Role == wire.RoleAdmin:
			managers[manager{name: t.Name}] = true
		case t.Role == wire.RoleService:
			managers[manager{project: t.Project, name: t.Name}] = true
		}
	}
	return managers
}

func (s *Service) serveRevoke(ctx context.Context, call revocation, _ time.Duration) (outcome, error) {
	if err := s.checkGoverns(ctx, &call.By, call.ID); err != nil {
		return outcome{}, err
	}
	return s.propose(ctx, command{Revoke: call.ID}, 0)
}

// checkGoverns returns an error unless a token with some id exists, and by may revoke it. Only the leader calls it.
func (s *Service) checkGoverns(ctx context.Context, by *Grant, id string) error {
	now, err := s.node.Barrier(ctx)
	if err != nil {
		return err
	}
	target := s.machine.withID(id)
	if target == nil || target.expiredAt(now) || !by.SpansProjects() && target.Project != by.Project {
		return errNoSuchToken
	}
	return by.governs(&target.Grant)
}

// A Filter selects tokens. An empty Project or Name matches any.
type Filter struct {
	Project, Name, After string
	Max                  int
}

// A Page is some tokens, oldest first. Next is the following page's After, or empty.
type Page struct {
	Tokens []Grant
	Next   string
}

type listing struct {
	By     Grant
	Filter Filter
}

func (listing) Repeatable() bool { return true }

// List returns a page of the unexpired tokens that the token by could revoke.
func (s *Service) List(ctx context.Context, by *Token, filter Filter) (Page, error) {
	return s.list(ctx, listing{By: by.Grant, Filter: filter}, 0)
}

func (s *Service) serveList(ctx context.Context, call listing, _ time.Duration) (Page, error) {
	now, err := s.node.Barrier(ctx)
	if err != nil {
		return Page{}, err
	}
	f := call.Filter
	return s.machine.page(f.After, f.Max, func(t *identity) bool {
		return (f.Project == "" || t.Project == f.Project) && (f.Name == "" || t.Name == f.Name) &&
			!t.expiredAt(now) && call.By.governs(&t.Grant) == nil
	}), nil
}
