package auth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/busq/busq/log"
)

// rotating returns the command by which an admin gives a token a secret, whose name also serves as its hash.
func rotating(id, name string, overlap int64) command {
	return command{rotation: &rotation{By: Grant{ID: rootID}, ID: id, Hash: []byte(name), Overlap: overlap}}
}

// expectWorking checks which of some secrets work, both in memory and after a restart.
func (r *rig) expectWorking(want map[string]bool) {
	r.t.Helper()
	for range 2 {
		for name, works := range want {
			t := r.withHash(digestOf([]byte(name)))
			if got := t != nil && !t.secretLife.isOver(); got != works {
				r.t.Fatalf("whether %s works is %v", name, got)
			}
		}
		r.tokens = nil
		r.openFrom(r.state)
	}
}

func TestEachOldSecretEndsWithItsOverlapOrALaterOne(t *testing.T) {
	r := newRig(t)
	id := r.apply(issuing("a", rootID, 0)).Grant.ID
	r.apply(rotating(id, "b", 100))
	r.apply(rotating(id, "c", 500))
	r.expectWorking(map[string]bool{"a": true, "b": true, "c": true})
	r.entry.Time += 100
	r.expectWorking(map[string]bool{"a": false, "b": true, "c": true})
	r.apply(rotating(id, "d", 0))
	r.entry.Time -= 10 // as on a node whose clock is behind the leader's
	r.expectWorking(map[string]bool{"a": false, "b": false, "c": false, "d": true})
	r.apply(command{Revoke: id})
	if len(r.byHash) != 0 || r.flushes != 4 {
		t.Errorf("%d secrets are left, after %d flushes", len(r.byHash), r.flushes)
	}
}

func TestATokensOldSecretsAreBounded(t *testing.T) {
	r := newRig(t)
	id := r.apply(issuing("first", rootID, 0)).Grant.ID
	for i := range maxOverlapping {
		r.check(r.apply(rotating(id, fmt.Sprint(i), 100)).refusal)
	}
	if refusal := r.apply(rotating(id, "too many", 100)).refusal; !errors.Is(refusal, errTooManyOverlaps) {
		t.Errorf("got %v", refusal)
	}
	r.expectWorking(map[string]bool{"first": true, "too many": false})
	for i := range 50 {
		r.check(r.apply(rotating(id, fmt.Sprint("at once ", i), 0)).refusal)
	}
	if len(r.byHash) != 2 {
		t.Errorf("%d secrets are held", len(r.byHash))
	}
}

func TestARotationIsRepeatedFromItsBoxUntilItsGraceEnds(t *testing.T) {
	r := newRig(t)
	id := r.apply(issuing("old", rootID, 0)).Grant.ID
	key := newRepeatKey("old", id, "key")
	attempt := func() (secret, command) {
		drawn := drawSecret()
		hash := drawn.hash()
		return drawn, command{rotation: &rotation{
			By: Grant{ID: id}, BySecret: []byte("old"), ID: id, Hash: hash[:], Repeat: key.seal(drawn),
		}}
	}
	made, first := attempt()
	index := r.apply(first).Index
	if forwardedTwice := r.apply(first); forwardedTwice.Index != index || forwardedTwice.box != nil {
		t.Errorf("got %+v", forwardedTwice)
	}
	r.state.View(func(stored log.Reader) {
		if record, _ := stored.Get(storedKey(id)); bytes.Contains(record, made[:randomBytes]) {
			t.Error("the secret is stored in the clear")
		}
	})
	r.expectWorking(map[string]bool{"old": false})

	_, second := attempt()
	r.entry.Time += repeatGrace.Milliseconds() - 1
	repeated := r.apply(second)
	opened, err := key.open(repeated.box)
	if err != nil || opened != made || repeated.Index != index {
		t.Errorf("the repeat got %+v and %v", repeated, err)
	}
	r.entry.Time++
	if late := r.apply(second); !errors.Is(late.refusal, errOldSecret) {
		t.Errorf("a late repeat got %+v", late)
	}
}

func TestASnapshotEndsTheSecretsThatWereRotatedAndNotTheirToken(t *testing.T) {
	behind := newRig(t)
	leader := newRig(t)
	id := behind.apply(issuing("a", rootID, 0)).Grant.ID
	leader.apply(issuing("a", rootID, 0))
	old := behind.withID(id)
	leader.apply(rotating(id, "b", 0))
	leader.apply(rotating(id, "c", 0))
	behind.openFrom(leader.state)
	if cause := context.Cause(old.Context()); !errors.Is(cause, errRotated) || old.Life().Err() != nil {
		t.Errorf("the secret ended with %v, and the token with %v", cause, old.Life().Err())
	}
	if behind.withHash(digestOf([]byte("a"))) != nil || behind.withID(id).hash != digestOf([]byte("c")) {
		t.Error("the node does not have the leader's secrets")
	}
}
