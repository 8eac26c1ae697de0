package raft

import (
	"testing"
	"time"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/pack/packtest"
)

func TestFormat1KeepsItsBytes(t *testing.T) {
	packtest.Golden(t, "testdata/format1.golden", map[string]pack.Record{
		"entry":  &entry{time: 1 << 40, commands: []command{{KindQueue, []byte("q")}, {KindAuth, []byte("a")}, {kind: kindVerify}}},
		"roster": &memberConfig{servers: servers{{Suffrage: hashicorp.Nonvoter, ID: "n1/a", Address: "n1/a@host:1"}}, index: 9, formed: true},
		"report": &report{
			id: "n1/a", url: "http://n1", version: "v1", format: 1, startedAt: 2, hasCluster: true, term: 3, leading: true, lastIndex: 4, lastTerm: 5,
			applied: 6, caughtUp: true, wall: 7, time: 8, diskUsed: 9, diskFree: 10, diskFull: true, receiver: "n2/b", knownIndex: 11,
		},
		"report-flags": &report{formed: true, leading: true, leaderless: true, caughtUp: true},
		"append": &message{kind: kindAppend, term: 2, index: 3, indexTerm: 4, commit: 5, knownIndex: 6, entries: []*hashicorp.Log{
			{Index: 7, Term: 8, Type: hashicorp.LogConfiguration, Data: []byte("data"), Extensions: []byte(bootstrapNote)},
		}},
		"vote":             &message{kind: kindVote, ok: true},
		"pre-vote":         &message{kind: kindPreVote},
		"campaign":         &message{kind: kindCampaign},
		"snapshot":         &message{kind: kindSnapshot},
		"answer":           &message{kind: kindAnswer, proceed: true},
		"control-call":     &controlCall{digestAt: 300},
		"forwarded-call":   &forwardedCall{route: "queue.push", wait: time.Second, body: []byte("call")},
		"forwarded-answer": &forwardedAnswer{errorNumber: 2, refusal: Refusal{Code: "code", Detail: "detail", Details: []byte("1")}, body: []byte("answer")},
		"member-change":    packtest.Filled[memberChange](),
		"position-call":    packtest.Filled[positionCall](),
		"nothing":          packtest.Filled[struct{}](),
	})
}
