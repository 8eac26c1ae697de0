package state

import (
	"slices"

	"pgregory.net/rapid"
)

// heldByRun reports whether a run holds one of a queue's messages, so that the queue hands out nothing.
func (m *model) heldByRun(subject string) bool {
	return slices.ContainsFunc(m.in(subject, Locked), func(message *modelMessage) bool { return message.run == inRun })
}

// nextRun returns up to count messages that one worker would get from a queue, if it deleted each before it asked again.
func (m *model) nextRun(subject string, count int) (run []*modelMessage) {
	for len(run) < count {
		available := m.available(subject)
		if len(available) == 0 {
			break
		}
		available[0].state = 0
		run = append(run, available[0])
	}
	for _, message := range run {
		message.state = Ready
	}
	return run
}

func (c *comparison) lockRun() {
	call := &HandOut{
		Subjects: rapid.Permutation(modelSubjects).Draw(c.t, "")[:pick(c, 1, 1, 3)],
		Max:      pick(c, 1, 3, 8, 20),
		Lease:    c.seconds(2, 4),
		Run:      true,
	}
	result := c.do(call)
	got := map[string][]Message{}
	for _, message := range result.Messages {
		got[message.Subject] = append(got[message.Subject], message)
	}
	c.model.locks++
	for _, subject := range call.Subjects {
		run := c.model.nextRun(subject, min(call.Max, c.model.lockRoom(subject)))
		least, most := c.model.allowance(subject)
		c.equal("within the limits of "+subject, len(got[subject]) <= min(len(run), most), true)
		c.equal("a fair share of "+subject, len(got[subject]) >= min(len(run), least, call.Max/len(call.Subjects)), true)
		for i, message := range got[subject] {
			want := run[i]
			c.model.handOut(want, call.Lease)
			want.run = inRun
			want.attempts--
			want.runUntil = 0
			want.until = c.now + call.Lease.Milliseconds()
			c.equal("in a run",
				[]any{message.ID, string(message.Payload), message.Attempts, message.LockedUntil, message.RunUntil},
				[]any{want.id, want.payload, want.attempts, want.until, want.runUntil})
			c.held = append(c.held, modelReceipt{message: want, lock: want.lock, text: message.Receipt, replyTo: message.ReplyTo})
		}
	}
}
