package queue

import (
	"encoding/hex"
	"testing"
	"time"

	"github.com/busq/busq/queue/state"
)

// The fingerprints are those that format 2's release stored. If one changes, a push that is repeated across an
// upgrade is refused as key_reused.
func TestFingerprintsAreThoseAlreadyStored(t *testing.T) {
	plain := state.Content{Payload: []byte(`{"a":1}`)}
	withMeta := state.Content{
		Payload: []byte(`1`), Meta: []byte(`{"b":"é \"x\"\n\u0001","a_1":"","traceparent":"00-1"}`), Hops: 2,
	}
	for name, test := range map[string]struct {
		route PushRoute
		draft state.Draft
		want  uint64
	}{
		"plain": {route: PushOne, draft: state.Draft{Content: plain}, want: 0x34033cfa83cf0876},
		"meta": {
			route: PushOne, draft: state.Draft{Content: withMeta, Expiry: Never, Delay: time.Second}, want: 0x8a6a6209ee7e0f20,
		},
		"meta in a batch": {route: PushBatch, draft: state.Draft{Content: withMeta}, want: 0xcffcb4e4243baa03},
		"entity": {
			route: pushRequest, draft: state.Draft{Content: plain, Entity: "e", IfWaiting: state.Replace, Priority: 3, At: 99},
			want: 0x9721130f1ef942e8,
		},
		"deduplicated": {route: PushBatch, draft: state.Draft{Content: plain, Dedup: []byte("d")}, want: 0x4294196ff57a1102},
		"imported": {
			route: PushImport, draft: state.Draft{Content: plain, Past: &state.Past{ExpiresAt: 12}}, want: 0x4bb25a247f0451cc,
		},
		"imported dead": {
			route: PushImport, draft: state.Draft{Content: plain, Past: &state.Past{Dead: true, Reason: "it broke"}},
			want: 0xe2916a7055e11d71,
		},
	} {
		test.draft.Subject = "a.b"
		call := PushCall{Route: test.route, Messages: []state.Draft{test.draft}, Delete: []string{"r1", "r2"}}
		if stored, former := call.fingerprints(3); stored != test.want && former != test.want {
			t.Errorf("%s: format 3 would not know a repeat", name)
		}
		if got, _ := call.fingerprints(2); got != test.want {
			t.Errorf("%s: the fingerprint is %#x, want %#x", name, got, test.want)
		}
	}
}

func TestAFingerprintLeavesOutTracing(t *testing.T) {
	fingerprint := func(route PushRoute, meta string) uint64 {
		call := PushCall{Route: route, Messages: []state.Draft{{Content: state.Content{Meta: []byte(meta)}}}}
		stored, _ := call.fingerprints(3)
		return stored
	}
	for traced, plain := range map[string]string{
		`{"traceparent":"1"}`:                                  ``,
		`{"tracestate":"2"}`:                                   ``,
		`{"traceparent":"1","a":"b"}`:                          `{"a":"b"}`,
		`{"a":"b","traceparent":"1","tracestate":"2","z":"y"}`: `{"a":"b","z":"y"}`,
	} {
		for _, route := range []PushRoute{PushOne, PushBatch} {
			got := fingerprint(route, traced)
			if got != fingerprint(route, plain) || got == fingerprint(route, `{"traced":"c","traceparent":"1"}`) {
				t.Errorf("route %d: %s is not hashed as %s", route, traced, plain)
			}
		}
	}
}

func TestHashedKeysAreThoseAlreadyStored(t *testing.T) {
	for route, want := range map[PushRoute]string{
		PushOne:     "7b6a8c1ff169b6345dc66cc2522490a8",
		PushBatch:   "e1b0c3d5af3b199b5fc8cf14781ab430",
		pushRequest: "d54a1abd7628c48a0f9a733fc7101da0",
		PushImport:  "d15ebf146825a307748ba2da656cb1bd",
	} {
		call := PushCall{Caller: Caller{TokenID: "t"}, Route: route, Key: "k", Messages: []state.Draft{{Subject: "a.b"}}}
		if got := hex.EncodeToString(call.hashedKey()); got != want {
			t.Errorf("route %d: the hashed key is %s, want %s", route, got, want)
		}
	}
}
