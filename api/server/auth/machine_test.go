package auth

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/raft"
)

// A rig is a machine on a state in memory. Its clock is the entry's.
type rig struct {
	*machine
	t       *testing.T
	state   *log.State
	entry   raft.Entry
	flushes int
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, state: log.OpenMemory(), entry: raft.Entry{Time: 1000}}
	t.Cleanup(r.state.Close)
	r.machine = &machine{now: func() int64 { return r.entry.Time }, flush: func() { r.flushes++ }}
	r.openFrom(r.state)
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) openFrom(state *log.State) {
	state.View(func(stored log.Reader) { r.check(r.Open(stored)) })
}

func (r *rig) apply(c command) (result outcome) {
	r.entry.Index++
	r.state.Update(func(tx *log.Tx) {
		applied, err := r.Apply(tx, r.entry, pack.Encode(&c))
		r.check(err)
		result = applied.(outcome)
	})
	r.Committed()
	return result
}

// issuing returns the command that issues a token whose name also serves as its hash.
func issuing(name, issuer string, lifetime int64) command {
	grant := Grant{Name: name, IssuedBy: issuer, Receive: []string{}}
	return command{Token: record{Grant: grant, Hash: []byte(name)}, Lifetime: lifetime}
}

// expectStored checks the names both in memory and as a restart would find them.
func (r *rig) expectStored(want ...string) {
	r.t.Helper()
	for range 2 {
		var names []string
		for _, t := range r.tokens {
			names = append(names, t.Name)
			if t.Send != nil || t.Receive == nil {
				r.t.Errorf("%s has the limits %#v and %#v", t.Name, t.Send, t.Receive)
			}
		}
		if !slices.Equal(names, want) {
			r.t.Fatalf("the tokens are %v, want %v", names, want)
		}
		r.tokens = nil
		r.openFrom(r.state)
	}
}

func TestARevocationTakesDescendantsAndIsFlushed(t *testing.T) {
	r := newRig(t)
	parent := r.apply(issuing("parent", rootID, 0)).Grant.ID
	child := r.apply(issuing("child", parent, 0)).Grant.ID
	grandchild := r.withID(r.apply(issuing("grandchild", child, 0)).Grant.ID)
	r.apply(issuing("other", rootID, 0))
	r.apply(command{Revoke: parent})
	if cause := context.Cause(grandchild.Context()); !errors.Is(cause, errRevoked) || r.flushes != 1 {
		t.Errorf("the grandchild ended with %v, after %d flushes", cause, r.flushes)
	}
	if late := r.apply(issuing("late", child, 0)); !errors.Is(late.refusal, errRevoked) {
		t.Errorf("a revoked token issued %+v", late)
	}
	r.expectStored("other")
}

func TestARepeatedIssueFindsTheFirst(t *testing.T) {
	r := newRig(t)
	first := r.apply(issuing("once", rootID, 0))
	second := r.apply(issuing("once", rootID, 0))
	if first.Index != second.Index {
		t.Errorf("made %+v and %+v", first, second)
	}
	r.expectStored("once")
}

func TestExpiredTokensAreSweptWithThoseTheyIssued(t *testing.T) {
	r := newRig(t)
	parent := r.apply(issuing("parent", rootID, 100)).Grant.ID
	r.apply(issuing("longer", parent, 500))
	r.apply(issuing("shorter", parent, 50))
	r.entry.Time += 50
	r.apply(issuing("first", rootID, 0))
	r.expectStored("parent", "longer", "first")
	r.entry.Time += 50
	r.apply(issuing("second", rootID, 0))
	r.expectStored("first", "second")
}

func TestASnapshotEndsOnlyTheTokensThatItLacks(t *testing.T) {
	behind := newRig(t)
	leader := newRig(t)
	var kept, lost string
	for _, r := range []*rig{behind, leader} {
		kept = r.apply(issuing("kept", rootID, 0)).Grant.ID
		lost = r.apply(issuing("lost", rootID, 0)).Grant.ID
	}
	keptLife := behind.withID(kept).Context()
	lostLife := behind.withID(lost).Context()
	leader.apply(command{Revoke: lost})
	behind.openFrom(leader.state)
	if keptLife.Err() != nil || lostLife.Err() == nil || behind.withID(kept).Context() != keptLife {
		t.Errorf("kept ended with %v, and lost with %v", keptLife.Err(), lostLife.Err())
	}
}

func TestAnOperatorSpendsABurstAndThenItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		operator := newIdentity(Grant{Role: wire.RoleOperator}, nil)
		if operator.Spend(100) != nil || operator.Spend(1) == nil {
			t.Error("the burst is not 100")
		}
		time.Sleep(time.Second)
		if operator.Spend(50) != nil || operator.Spend(1) == nil {
			t.Error("the rate is not 50")
		}
		if err := newIdentity(Grant{Role: wire.RoleDevice}, nil).Spend(1000); err != nil {
			t.Error(err)
		}
	})
}

func FuzzSecret(f *testing.F) {
	drawn := drawSecret()
	f.Add(drawn.format(7))
	f.Add(drawn.format(7)[:secretCharacters] + "\r\n\r\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		if s, ok := parseSecret(text); ok && s.format(s.index()) != text {
			t.Errorf("%q is a second spelling of %q", text, s.format(s.index()))
		}
	})
}
