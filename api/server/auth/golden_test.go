package auth

import (
	"testing"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/pack/packtest"
)

func TestFormat1KeepsItsBytes(t *testing.T) {
	stored := record{Index: 300, Hash: []byte("hash"), Grant: Grant{
		ID: "id", Name: "name", Project: "plant", Role: "device", Send: []string{"a.>"}, Broadcasts: true,
		IssuedBy: rootID, IssuedAt: 1, ExpiresAt: 2,
	}}
	packtest.Golden(t, "testdata/format1.golden", map[string]pack.Record{
		"record":        &stored,
		"command":       &command{Revoke: "other", Token: stored, Lifetime: 1000},
		"issue-call":    packtest.Filled[command](),
		"revoke-call":   packtest.Filled[revocation](),
		"list-call":     packtest.Filled[listing](),
		"progress-call": packtest.Filled[progressQuery](),
		"outcome":       packtest.Filled[outcome](),
		"page":          packtest.Filled[Page](),
	})
}
