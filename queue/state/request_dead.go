package state

import "github.com/busq/busq/log/pack"

// When a queued request dies, its asker is told so, and it becomes a plain message. A redrive or a move makes it a request
// again, which can be answered under the same id.

// A deadRequest is what a block must remember for that. The outcome is no help, since a message can be dead for longer.
type deadRequest struct {
	// firstBlock and firstSubject say where a moved request was first stored. They are zero if it was never moved.
	firstBlock   uint64
	firstSubject string
}

func (r *deadRequest) Fields(c *pack.Codec) {
	pack.Uint(c, &r.firstBlock)
	pack.String(c, &r.firstSubject)
}

// concludeDead tells the asker that its request has died, if the block holds one.
func (s *step) concludeDead(b *block) {
	if b.request && s.format3InForce() {
		b.deadRequest = s.describeDeadRequest(b.firstRequestBlock)
	}
	s.concludeUnanswered(b, eventDead)
}

func (s *step) describeDeadRequest(firstBlock uint64) *deadRequest {
	if firstBlock == 0 {
		return &deadRequest{}
	}
	asked, _ := s.outcome(firstBlock)
	return &deadRequest{firstBlock: firstBlock, firstSubject: asked.subject}
}

// diedInFormat2 recognises a request that died before format 3, for as long as its outcome is kept. Otherwise it returns nil.
func (s *step) diedInFormat2(b *block) *deadRequest {
	if len(b.slots) > 1 {
		return nil
	}
	if _, asked := s.outcome(b.number); !asked {
		return nil
	}
	firstBlock, _ := splitID(s.body(b)[0].firstID)
	return s.describeDeadRequest(firstBlock)
}

// reopenRequest makes a block's dead message a queued request again, if it was one. The caller must save the block.
func (s *step) reopenRequest(b *block) {
	request := b.deadRequest
	if request == nil {
		request = s.diedInFormat2(b)
	}
	if request == nil {
		return
	}
	s.deleteOutcome(b.number)
	if request.firstBlock != 0 {
		s.deleteOutcome(request.firstBlock)
		s.put(s.tx, s.scratchKey(tableOutcome).number(request.firstBlock), &outcomeRecord{subject: request.firstSubject})
	}
	b.request = true
	b.firstRequestBlock = request.firstBlock
	b.deadRequest = nil
}

// deleteOutcome deletes a request's outcome, if that is still stored. Its entry in the index by age goes too, or that
// would later delete the request's next outcome early.
func (s *step) deleteOutcome(number uint64) {
	value, found := s.tx.Get(newKey(s.Project, tableOutcome).number(number))
	if !found {
		return
	}
	var record outcomeRecord
	mustDecode(value, &record)
	s.deleteRecord(tableOutcomes, s.scratchKey(tableOutcomes).time(record.at).number(number).number(uint64(len(value))))
	s.tx.Delete(s.scratchKey(tableOutcome).number(number))
}
