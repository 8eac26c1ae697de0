package state

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/busq/busq/log/pack"
)

func FuzzCommand(f *testing.F) {
	for kind := kindPush; commands[kind] != nil; kind++ {
		f.Add(Encode(Stamp{Project: "plant"}, commands[kind]()))
	}
	f.Add(Encode(Stamp{}, &Push{Messages: drafts("jobs", 2, "1"), Delete: []Receipt{{id: 1, serial: 2}}, Receive: []string{}}))
	f.Add(Encode(Stamp{}, &SetPolicy{Policy: Policy{Pattern: ">", RetryDelay: new(time.Second), Ordered: new(false)}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second envelope
		if pack.Decode(data, &first) != nil {
			return
		}
		canonical := pack.Encode(&first)
		if err := pack.Decode(canonical, &second); err != nil || !bytes.Equal(pack.Encode(&second), canonical) {
			t.Fatalf("%x does not survive a round trip: %v", data, err)
		}
	})
}

func TestACommandFromALaterReleaseIsRefused(t *testing.T) {
	for position := range 2 { // the version, then the kind
		command := Encode(Stamp{}, &Tick{})
		command[position] = 99
		if err := pack.Decode(command, new(envelope)); !errors.Is(err, pack.ErrTooNew) {
			t.Errorf("byte %d: got %v", position, err)
		}
	}
}

func FuzzReceipt(f *testing.F) {
	seal := NewSeal("plant", 1)
	f.Add(seal.format(receiptLetter, Receipt{id: 128, serial: 1}), uint64(1<<64-1), uint64(1<<64-1))
	f.Add("r", uint64(128), uint64(7))
	f.Fuzz(func(t *testing.T, text string, id, serial uint64) {
		new(project).parseID(text)
		if seal.parse(receiptLetter, text).serial != 0 && NewSeal("office", 1).parse(receiptLetter, text).serial != 0 {
			t.Fatalf("%q holds in two projects", text)
		}
		want := Receipt{id: id, serial: max(serial, 1)}
		made := seal.format(receiptLetter, want)
		if got := seal.parse(receiptLetter, made); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
		if seal.ReplyTo("q"+made[1:]) != (Receipt{}) || NewSeal("plant", 2).parse(receiptLetter, made) != (Receipt{}) {
			t.Fatalf("%q passes as a reply_to, or after a restore", made)
		}
	})
}
