package state

import (
	"testing"
	"time"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/pack/packtest"
)

func TestFormat1KeepsItsBytes(t *testing.T) {
	command := func(c Command) pack.Record {
		return &envelope{stamp: Stamp{Project: "plant", By: "by", Epoch: 1 << 63, Settings: defaultSettings}, command: c}
	}
	receipts := []Receipt{{id: 129, serial: 2}}
	limit := []string{"a.>"}
	counts := counters{messages: [phases]int64{ready: 1, locked: 2, delayed: 3, retrying: 4, dead: 5}, bytes: 6}
	content := Content{Payload: []byte("1"), Meta: []byte("{}"), Hops: 2}
	policy := Policy{
		Pattern: "a.*", DefaultExpiry: new(Never), MaxAttempts: new(int64(1)), RetryDelay: new(time.Second),
		MaxRetryDelay: new(time.Minute), MaxMessages: new(int64(2)), Ordered: new(true),
	}
	outcome := Outcome{Verdict: Rejected, Payload: []byte("1"), Message: "no"}
	packtest.Golden(t, "testdata/format1.golden", map[string]pack.Record{
		"push": command(&Push{
			Key: []byte("key"), Fingerprint: 1, Request: true, Delete: receipts, Receive: limit,
			Messages: []Draft{{Subject: "a", Content: content, Expiry: Never, Delay: time.Second}},
		}),
		"hand-out": command(&HandOut{Subjects: []string{"a", "b"}, Max: 300, Lease: time.Minute, Key: []byte("key")}),
		"settle": command(&Settle{
			Verb: Release, Receipts: receipts, Receive: limit, Lease: 1, Delay: new(time.Second), Reason: "why", Dead: true,
		}),
		"remove":     command(&Remove{Subject: "a", ID: "id", Force: true}),
		"purge":      command(&Purge{Subject: "a", States: Dead}),
		"redrive":    command(&Redrive{Subject: "a", IDs: []string{"id"}, Expired: true, From: 3}),
		"reply":      command(&Reply{Receipt: receipts[0], Receive: limit, Outcome: outcome}),
		"sweep":      command(&Sweep{Subject: "a"}),
		"tick":       command(&Tick{}),
		"set-policy": command(&SetPolicy{Policy: policy, Remove: true}),
		"configure":  command(&Configure{HistoryRetention: new(time.Hour)}),

		"block": &block{subject: "a", pushedAt: 1, expiresAt: 2, request: true, bodyBytes: 3, shrinkAt: 4,
			sizes: []uint32{5, 6, 7}, slots: []slot{
				{phase: ready}, {phase: ready}, {phase: locked, noExpiry: true, attempts: 8, serial: 9, due: 10, reason: "why"},
			}},
		"body": &body{content, {}},
		"header": &header{
			counters: counts, heads: [len(header{}.heads)]uint64{7, 8, 9, 10}, due: 11, purging: Dead, purgeEvent: 12,
		},
		"project": &project{
			lastBlock: 1, lastSerial: 2, epochs: []epoch{{firstBlock: 3, tag: 4}}, totals: counts, policyVersion: 5,
			timersDue: 6, oldestOutcome: 7,
			firstKeyPeriod: 8, lastKeyPeriod: 9,
			history: historySpan{first: 10, next: 11, firstOffset: 12, endOffset: 13, oldestAt: 14, trimmedThrough: 15},
		},
		"event":    &event{kind: eventPurged, at: 1, subject: "a", by: "by", reason: "why", ids: idList{2, 3, 9}, offset: 4},
		"key":      &keyRecord{at: 1, ids: idList{2}, fingerprint: 3, expiresAt: 4, serial: 5},
		"outcome":  &outcomeRecord{Outcome: outcome, subject: "a", at: 1, serial: 2},
		"policies": &policySet{sorted: []Policy{policy, {Pattern: ">"}}},
		"settings": &Settings{DefaultExpiry: time.Second, HistoryRetention: time.Hour},
	})
}
