package state

import (
	"strings"
	"testing"
	"time"
)

func sendersOf(messages []Message) string {
	var names []string
	for _, m := range messages {
		names = append(names, m.By)
	}
	return strings.Join(names, ",")
}

func TestPushesOfDifferentTokensShareABlockAndKeepTheirSenders(t *testing.T) {
	r := newRig(t)
	entry := sharedEntry{now: r.now}
	for _, name := range []string{"pump-1", "pump-2", "pump-2", "pump-1"} {
		entry.commands = append(entry.commands, r.encode(name, &Push{Messages: drafts("q", 1, "1")}))
	}
	r.applyEntries([]sharedEntry{entry}, true, true)
	r.restart()
	counts, _ := r.tables()
	expect(t, "blocks", counts[tableBlock], 1)
	expect(t, "senders", sendersOf(r.peekAll("q")), "pump-1,pump-2,pump-2,pump-1")
}

func TestADraftCannotChooseItsSender(t *testing.T) {
	r := newRig(t)
	r.do(&Push{Import: true, Messages: []Draft{{Subject: "q", Content: Content{Payload: []byte("1"), By: "someone else"}}}})
	expect(t, "sender", sendersOf(r.peekAll("q")), "tester")
}

func TestOnlyFormat3StoresSenders(t *testing.T) {
	r := newRig(t)
	r.setFormat(2)
	r.do(&Push{Messages: drafts("q", 1, "1")})
	r.setFormat(3)
	r.do(&Push{Messages: drafts("q", 1, "2")})
	r.do(&Move{Subject: "q", To: "other", States: Ready, Key: []byte("key")})
	expect(t, "senders", sendersOf(r.peekAll("other")), ",tester")
}

func TestAHandOutCountsItsSendersBytes(t *testing.T) {
	r := newRig(t)
	r.by = strings.Repeat(`"`, 128)
	r.do(&Push{Messages: drafts("q", 10, "1")})
	const limit = 4 * (messageOverheadBytes + 2*128)
	handed := r.do(&HandOut{Subjects: []string{"q"}, Max: 10, Lease: time.Minute, MaxBytes: limit}).Messages
	expect(t, "messages", len(handed), 3)
}
