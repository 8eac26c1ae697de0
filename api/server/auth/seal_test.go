package auth

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/busq/busq/log"
)

// restartWith gives the machine other admin tokens, and stores the seals that they lack, as a node's start does.
func (r *rig) restartWith(adminTokens ...string) {
	r.adminHashes = hashAll(adminTokens)
	r.openFrom(r.state)
	if missing := r.missingSeals(); len(missing) > 0 {
		r.apply(command{seals: missing})
	}
}

func TestTheKeySecretOutlivesAnyNumberOfRotations(t *testing.T) {
	r := newRig(t)
	r.restartWith("token 0")
	secret := r.keySecrets()[0]
	for i := range maxSeals + 2 {
		old := fmt.Sprint("token ", i)
		next := fmt.Sprint("token ", i+1)
		for _, adminTokens := range [][]string{{old, next}, {next, old}, {next}} {
			r.restartWith(adminTokens...)
			if r.keySecrets()[0] != secret {
				t.Fatalf("the secret changed under %q", adminTokens)
			}
		}
	}
	if len(r.seals) != maxSeals {
		t.Errorf("%d seals are stored", len(r.seals))
	}
}

func TestTheStateAloneDoesNotGiveTheKeySecret(t *testing.T) {
	r := newRig(t)
	r.restartWith("first")
	secret := r.keySecrets()[0]
	r.state.View(func(stored log.Reader) {
		it := stored.Range(nil, nil)
		defer it.Close()
		for ok := it.First(); ok; ok = it.Next() {
			if bytes.Contains(slices.Concat(it.Key(), it.Value()), secret[:8]) {
				t.Errorf("the record %q holds the secret", it.Key())
			}
		}
	})
	r.restartWith("other")
	if slices.Contains(r.keySecrets(), secret) {
		t.Fatal("another admin token opened the seal")
	}

	// One start with both tokens repairs that, for good.
	r.restartWith("other", "first")
	r.restartWith("other")
	if !slices.Contains(r.keySecrets(), secret) {
		t.Error("the secret is still lost")
	}
}
