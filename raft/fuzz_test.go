package raft

import (
	"reflect"
	"testing"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft/internal/health"
	"github.com/busq/busq/raft/internal/membership"
	"github.com/busq/busq/raft/internal/rpc"
)

// Whatever decodes must mean the same when encoded and decoded again.
func FuzzRecords(f *testing.F) {
	seeds := []pack.Record{
		&entry{time: 1, commands: []command{{KindQueue, []byte("push")}}},
		&rpc.Message{Kind: rpc.KindAppend, Term: 2, Entries: []*hashicorp.Log{{Index: 3, Term: 2, Data: []byte("entry")}}},
		&health.Report{ID: "n1/a", Leading: true, Time: 5},
		&membership.Config{Servers: membership.Servers{{ID: "n1/a", Address: "n1/a@a:1"}}, Formed: true},
		&forwardedCall{route: "queue.push", body: []byte{1}},
		&forwardedAnswer{refusal: problem.Refusal{Code: problem.CodeLocked}},
	}
	for _, seed := range seeds {
		f.Add(pack.Encode(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, seed := range seeds {
			fresh := func() pack.Record { return reflect.New(reflect.TypeOf(seed).Elem()).Interface().(pack.Record) }
			first, second := fresh(), fresh()
			if pack.Decode(data, first) != nil {
				continue
			}
			if err := pack.Decode(pack.Encode(first), second); err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("%+v became %+v (%v)", first, second, err)
			}
		}
	})
}
