package raft

import (
	"reflect"
	"testing"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log/pack"
)

// Whatever decodes must mean the same when encoded and decoded again.
func FuzzRecords(f *testing.F) {
	seeds := []pack.Record{
		&entry{time: 1, commands: []command{{KindQueue, []byte("push")}}},
		&message{kind: kindAppend, term: 2, entries: []*hashicorp.Log{{Index: 3, Term: 2, Data: []byte("entry")}}},
		&report{id: "n1/a", leading: true, time: 5},
		&memberConfig{servers: servers{{ID: "n1/a", Address: "n1/a@a:1"}}, formed: true},
		&forwardedCall{route: "queue.push", body: []byte{1}},
		&forwardedAnswer{refusal: Refusal{Code: "locked"}},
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
