package bus

import (
	"bytes"
	"context"
	"log/slog"
	"net/url"
	"testing"
	"time"

	"github.com/busq/busq/log/pack"
)

// FuzzFrame holds that no frame harms a node, and that one which decodes means
// the same when it is encoded again.
func FuzzFrame(f *testing.F) {
	for _, seed := range []frame{
		&messagesFrame{[]run{{[]uint64{1, 2}, [][]byte{[]byte(`"payload":1`)}}}},
		&requestFrame{[]byte(`"payload":1`), time.Second, []recipient{{1, "b1"}}},
		&refusalFrame{"b1", *errReceiverFull},
		&routesFrame{[]routeState{{subscriptionInfo: subscriptionInfo{Options: on("a.*", ">"), serial: 1, project: "p"}}, {subscriptionInfo: subscriptionInfo{serial: 1}, ended: true}}, true},
		&relayedCall{verb: verbPoll, address: "s1", poll: Poll{Max: 1}},
		&relayedCall{verb: verbResubscribe, patterns: []string{"a"}},
		&relayedCall{verb: verbReply, caller: plant, answers: []Answer{{"b", fortyTwo}}},
	} {
		f.Add(encodeFrame(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		n := newNode("n1")
		defer n.Close()
		n.logger, n.lastSerial = slog.New(slog.DiscardHandler), 0
		n.listen(t, plant, responder(""))
		n.up("n2")
		same(t, pack.Decode(n.serve(context.Background(), "n2", data), new(relayResult)), nil)
		n.say("a.b", "1")
		n.down("n2")

		if decoded, err := decodeFrame(data); err == nil {
			encoded := encodeFrame(decoded)
			again, err := decodeFrame(encoded)
			same(t, err, nil)
			same(t, bytes.Equal(encodeFrame(again), encoded), true)
		}
	})
}

func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"n1", "a-b/c", "s-", "sAAAAAAAAAAAAAAAAAAAAAAAAAA-%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if home, ok := homeOf(text, subscriptionPrefix); ok && home == "" {
			t.Fatalf("%q names no node", text)
		}
		address := (&Bus{suffix: addressSuffix(text)}).newAddress(replyPrefix)
		home, ok := homeOf(address, replyPrefix)
		_, confused := homeOf(address, subscriptionPrefix)
		same(t, []any{home, ok, confused, url.PathEscape(address)}, []any{text, text != "", false, address})
	})
}
