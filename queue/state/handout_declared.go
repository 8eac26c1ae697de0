package state

// A hand-out that names a declaration follows its terms, in place of the policy's attempts and retry delays.

// deadLetterTarget returns the queue to which a ready message must go rather than be handed out, or nil.
func (d *delivery) deadLetterTarget(b *block, i int) *queue {
	if d.declaration == nil || d.declaration.DeadLetterQueue == "" || int(b.slots[i].attempts) < d.declaration.MaxReceives {
		return nil
	}
	// What came from another queue is received here first, or two that name each other would pass it to and fro.
	if b.provenanceBytes != 0 && !b.slots[i].declared {
		return nil
	}
	if target := d.queue(d.declaration.DeadLetterQueue); d.step.declaration(target).Version != 0 {
		return target
	}
	return nil
}

// deadLetter moves a message with its count of receives. No limit stops it.
func (d *delivery) deadLetter(q *queue, b *block, i int, target *queue) {
	move := Move{Subject: q.subject, To: target.subject}
	draft := move.draftOf(d.step, b, i, d.body(b)[i])
	past := draft.Past
	if past.attempts, past.firstReceivedAt = b.slots[i].attempts, b.slots[i].firstReceivedAt; d.declaration.Runs {
		past.pushedAt = d.now
	}
	if expiry := d.step.declaration(target).Expiry; expiry > 0 {
		past.ExpiresAt = after(past.pushedAt, expiry)
	}
	n := intake{step: d.step, drafts: []Draft{draft}, request: b.request}
	d.moveOut(q, b, i, target.subject)
	n.storeMoved()
}

// continueRun hands out up to count more of the entity whose head has just gone, and counts them.
func (d *delivery) continueRun(q *queue, name string, count int) (given int) {
	for ready := &d.entity(q, name).members[ready]; given < count && ready.size() > 0; given++ {
		number, i := splitID(ready.front[0].key)
		b := d.block(number)
		if reached(b.expiry(i), d.now) || d.deadLetterTarget(b, i) != nil || d.bytes+answerBytes(b, i) > d.maxBytes {
			break
		}
		var contents body
		if d.wantResult {
			contents = d.body(b)
		}
		d.deliver(q, b, i, contents)
		d.save(q, b)
	}
	return given
}
