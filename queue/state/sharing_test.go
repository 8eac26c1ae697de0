package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/log"
)

// A sharedEntry is several commands in one log entry.
type sharedEntry struct {
	now      int64
	commands [][]byte
}

// applyEntries applies entries in one write. With share unset, each command counts as an entry of its own.
func (r *rig) applyEntries(entries []sharedEntry, share, wanted bool) (results []*Result) {
	r.store.Update(func(tx *log.Tx) {
		for _, entry := range entries {
			if share {
				r.machine.BeginEntry(tx)
			}
			for _, command := range entry.commands {
				result, err := r.machine.Apply(tx, entry.now, command, wanted)
				if err != nil {
					r.t.Fatal(err)
				}
				results = append(results, result)
			}
		}
		r.machine.Flush(tx)
	})
	return results
}

func (r *rig) encode(by string, command Command) []byte {
	return Encode(Stamp{Project: r.project, By: by, Epoch: r.epoch, Settings: r.machine.Settings()}, command)
}

func TestSinglePushesOfOneEntryShareABlockAndAnEvent(t *testing.T) {
	r := newRig(t)
	entry := sharedEntry{now: r.now}
	for i := range maxBlockMessages + 1 {
		entry.commands = append(entry.commands, r.encode("sender", &Push{Messages: drafts("q", 1, fmt.Sprint(i))}))
	}
	r.applyEntries([]sharedEntry{entry}, true, true)
	counts, _ := r.tables()
	expect(t, "blocks", counts[tableBlock], 2)
	expect(t, "events", counts[tableEvent], 1)
}

// A sharingTrial feeds one machine random entries, and writes down all that callers could see, apart from ids.
type sharingTrial struct {
	*rig
	share      bool
	random     *rand.Rand
	log        []sharedEntry
	pushes     int
	ids        []string
	locked     []Message
	transcript []string
}

func (s *sharingTrial) randomCommand() Command {
	subject := fmt.Sprint("q", s.random.IntN(2))
	switch choice := s.random.IntN(40); {
	case choice < 20:
		push := &Push{Request: choice == 0}
		for range 1 + s.random.IntN(2)*s.random.IntN(3) {
			s.pushes++
			draft := Draft{Subject: subject, Content: Content{Payload: fmt.Append(nil, s.pushes)}}
			switch s.random.IntN(16) {
			case 0:
				draft.Delay = time.Second
			case 1:
				draft.Expiry = 3 * time.Second
			case 2:
				draft.Entity = "entity"
			case 3:
				draft.Binary = true
			}
			push.Messages = append(push.Messages, draft)
		}
		return push
	case choice < 28:
		return &HandOut{Subjects: []string{subject}, Max: 1 + s.random.IntN(3), Lease: time.Duration(s.random.IntN(4)) * time.Hour}
	case choice < 39 && len(s.locked) > 0:
		receipts := s.receipts(s.locked[:1])
		s.locked = s.locked[1:]
		verb := []Verb{Delete, Delete, Delete, Extend, Release}[s.random.IntN(5)]
		// A retry delay would differ between the trials, since it depends on the message's id.
		return &Settle{Verb: verb, Receipts: receipts, Lease: time.Hour, Delay: new(time.Duration)}
	case choice == 39:
		return &Purge{Subject: subject, States: Ready}
	default:
		return &Tick{}
	}
}

func (s *sharingTrial) run() {
	for range 40 {
		entry := sharedEntry{now: s.now}
		purging := false
		for range 1 + s.random.IntN(12) {
			by := fmt.Sprint("token", s.random.IntN(2))
			command := s.randomCommand()
			// How long a purge holds up other commands depends on the number of blocks. It holds up no push.
			if !purging || command.kind() == kindPush {
				entry.commands = append(entry.commands, s.encode(by, command))
			}
			purging = purging || command.kind() == kindPurge
		}
		s.log = append(s.log, entry)
		for _, result := range s.applyEntries([]sharedEntry{entry}, s.share, true) {
			s.note(result)
		}
		// Every deadline is applied before the next entry, so that no budget runs out in either trial.
		s.advance(time.Duration(s.random.IntN(500)) * time.Millisecond)
		for reached(s.due(), s.now) {
			tick := sharedEntry{now: s.now, commands: [][]byte{s.encode("", &Tick{})}}
			s.log = append(s.log, tick)
			s.applyEntries([]sharedEntry{tick}, s.share, true)
		}
	}
	s.read(func(v *View) {
		for _, id := range s.ids {
			history, _ := v.History(id, nil)
			for _, event := range history.Events {
				s.transcript = append(s.transcript, fmt.Sprint(slices.Index(s.ids, id), event.Type, event.At, event.By))
			}
		}
	})
}

func (s *sharingTrial) note(result *Result) {
	s.ids = append(s.ids, result.IDs...)
	line := fmt.Sprint(len(result.IDs), result.Until, result.Refusal, result.Failed)
	for _, m := range result.Messages {
		line += fmt.Sprintf(" %d %s %d %d %v", slices.Index(s.ids, m.ID), m.Payload, m.Attempts, m.ExpiresAt, m.Binary)
		if m.Receipt != "" {
			s.locked = append(s.locked, m)
		}
	}
	for _, heard := range result.Effects.Announcements {
		for i, id := range heard.IDs() {
			line += fmt.Sprintf(" heard %d %s", slices.Index(s.ids, id), heard.Contents[i].Payload)
		}
	}
	s.transcript = append(s.transcript, line)
}

func TestSharingChangesNothingThatCallersSee(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			apart := &sharingTrial{rig: newRig(t), random: rand.New(rand.NewPCG(seed, 0))}
			shared := &sharingTrial{rig: newRig(t), random: rand.New(rand.NewPCG(seed, 0)), share: true}
			apart.run()
			shared.run()
			for i, want := range apart.transcript {
				if i == len(shared.transcript) || shared.transcript[i] != want {
					t.Fatalf("line %d is %q, want %q", i, shared.transcript[i:min(i+1, len(shared.transcript))], want)
				}
			}
			expect(t, "lines", len(shared.transcript), len(apart.transcript))

			// A follower applies several entries in each write, wants no results, and restarts now and then.
			follower := newRig(t)
			for entries := range slices.Chunk(shared.log, 2+int(seed)) {
				follower.applyEntries(entries, true, false)
				if shared.random.IntN(3) == 0 {
					follower.restart()
				}
			}
			expect(t, "the follower's digest", follower.store.Digest(), shared.store.Digest())
		})
	}
}

// A block that holds a binary payload allows for base64 in all its messages.
func TestABinaryPushDoesNotMakeAnotherPushsMessageLargerThanItsQueueSays(t *testing.T) {
	r := newRig(t)
	binary := drafts("q", 1, "1")
	binary[0].Binary = true
	r.applyEntries([]sharedEntry{{now: r.now, commands: [][]byte{
		r.encode("sender", &Push{Messages: drafts("q", 1, strings.Repeat("1", 30_000))}),
		r.encode("sender", &Push{Messages: binary}),
	}}}, true, true)
	var largest int
	r.read(func(v *View) { largest = v.Supply("q").Largest })
	result := r.do(&HandOut{Subjects: []string{"q"}, Max: 1, MaxBytes: largest})
	expect(t, "messages in an answer with room for the largest", len(result.Messages), 1)
}
