package state

import (
	"fmt"
	"testing"
	"time"
)

// values lists the payloads with which a screen opens.
func (r *rig) values() string {
	var all []string
	r.read(func(v *View) {
		all = nil
		for _, value := range readValues(v, ">", 100) {
			all = append(all, string(value.Contents[0].Payload))
		}
	})
	return fmt.Sprint(all)
}

// heardValues lists what a screen that was open all along has heard.
func (r *rig) heardValues() string {
	var all []string
	for _, effects := range r.effects {
		for _, value := range effects.Values {
			for _, content := range value.Contents {
				all = append(all, string(content.Payload)+value.Removed)
			}
		}
	}
	return fmt.Sprint(all)
}

func TestOnlyTheNewestPushIsAValue(t *testing.T) {
	retain := &SetPolicy{Policy: Policy{Pattern: "values", Retain: new(true)}}
	moveIn := &Move{Subject: "other", To: "values", States: AnyState, Key: []byte("key")}
	for _, entity := range []string{"", "e"} {
		push := func(subject, payload string, expiry, delay time.Duration) *Push {
			draft := Draft{
				Subject: subject, Entity: entity, Expiry: expiry, Delay: delay, Content: Content{Payload: []byte(payload)},
			}
			return &Push{Messages: []Draft{draft}}
		}
		imported := push("values", "old", 0, 0)
		imported.Import = true
		for name, test := range map[string]struct {
			commands      []Command
			values, heard string
		}{
			"a message from before retain outlasts the value": {
				commands: []Command{push("values", "old", 0, 0), retain, push("values", "new", time.Second, 0)},
				values:   "[]", heard: "[new expired]",
			},
			"both messages are from before retain": {
				commands: []Command{push("values", "old", 0, 0), push("values", "new", 2*time.Second, 0), retain},
				values:   "[]", heard: "[expired]",
			},
			"an older message is moved in": {
				commands: []Command{retain, push("other", "old", 0, 0), push("values", "new", 0, 0), moveIn},
				values:   "[new]", heard: "[new]",
			},
			"a newer message is moved in": {
				commands: []Command{retain, push("values", "old", 0, 0), push("other", "new", 0, 0), moveIn},
				values:   "[new]", heard: "[old new]",
			},
			"a message is imported": {
				commands: []Command{retain, push("values", "new", 0, 0), imported},
				values:   "[new]", heard: "[new]",
			},
			"a delayed message is moved in": {
				commands: []Command{retain, push("other", "new", 0, 2*time.Second), moveIn},
				values:   "[new]", heard: "[new]",
			},
		} {
			r := newRig(t)
			r.machine.HearsValues = func(string, string) bool { return true }
			for _, command := range test.commands {
				r.do(command)
				r.advance(time.Second)
			}
			r.tick()
			expect(t, fmt.Sprintf("entity %q, %s: the values", entity, name), r.values(), test.values)
			expect(t, fmt.Sprintf("entity %q, %s: heard", entity, name), r.heardValues(), test.heard)
		}
	}
}

func TestARetryingMessageThatIsMovedInReachesOpenScreens(t *testing.T) {
	r := newRig(t)
	r.machine.HearsValues = func(string, string) bool { return true }
	r.do(&SetPolicy{Policy: Policy{Pattern: "values", Retain: new(true)}})
	r.do(&Push{Messages: drafts("other", 1, "retrying")})
	locked := r.do(&HandOut{Subjects: []string{"other"}, Max: 1, Lease: time.Minute}).Messages
	r.do(&Settle{Verb: Release, Receipts: r.receipts(locked), Delay: new(time.Hour)})
	r.do(&Move{Subject: "other", To: "values", States: AnyState, Key: []byte("key")})
	expect(t, "heard", r.heardValues(), "[retrying]")
}
