package state

import (
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/limits"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// A Kinship makes a draft a parent, a child, or both.
type Kinship struct {
	// Children, unless it is zero, is the least number of children that the message waits for.
	Children int
	// ParentID is the id of the message's parent. If the parent is in the same push, ParentPosition is its position instead,
	// counted from one.
	ParentID       string
	ParentPosition int

	// parent is the family that the message is a child in, if that family is stored already.
	parent uint64
	// movedFamily is the family of a parent that is being moved, and stillWaiting means that this parent waits for children.
	movedFamily  uint64
	stillWaiting bool
}

// Fields lists the fields in a command.
func (k *Kinship) Fields(c *pack.Codec) {
	pack.Int(c, &k.Children)
	pack.String(c, &k.ParentID)
	pack.Int(c, &k.ParentPosition)
}

// kinshipBytes is the most that a parent's counts and a child's parent add to a message in an answer.
const kinshipBytes = len(`,"children":{"total":10000000,"done":10000000,"failed":10000000},"parent":""`) + idCharacters

func (k *Kinship) answerBytes() int {
	if k == nil {
		return 0
	}
	return kinshipBytes
}

func (b *block) kinshipBytes() int {
	if !b.hasKin() {
		return 0
	}
	return kinshipBytes
}

func (k *Kinship) isParent() bool { return k != nil && (k.Children > 0 || k.movedFamily != 0) }

// waits reports whether the message is stored as a parent that waits for its children.
func (k *Kinship) waits() bool { return k != nil && (k.Children > 0 || k.stillWaiting) }

// storedParent returns the family that the message is a child in, or zero if it has none or its push starts that family.
func (k *Kinship) storedParent() uint64 {
	if k == nil {
		return 0
	}
	return k.parent
}

// joinable reports whether the message may share a block with those of other pushes that have the same storedParent.
func (k *Kinship) joinable() bool { return k == nil || !k.isParent() && k.ParentPosition == 0 }

// sharesBlockWith reports whether two messages have the same parent, or none, and neither is a parent itself.
func (k *Kinship) sharesBlockWith(other *Kinship) bool {
	if k == nil || other == nil {
		return k == other
	}
	return *k == *other && !k.isParent()
}

// kinshipOf returns what the message in slot i takes along when it is moved, or nil.
func kinshipOf(b *block, i int) *Kinship {
	if !b.hasKin() {
		return nil
	}
	return &Kinship{parent: b.parent, movedFamily: b.family, stillWaiting: b.slots[i].waitsForChildren()}
}

func hasKinship(drafts []Draft) bool {
	for i := range drafts {
		if drafts[i].Kinship != nil {
			return true
		}
	}
	return false
}

// checkKinships finds the parents of a push's messages, and checks the limits of their families. It stores nothing. It
// returns false if the push is refused or must be repeated.
func (n *intake) checkKinships(send subject.Limit) bool {
	messages := n.drafts
	if !hasKinship(messages) {
		return true
	}
	// levels has the level of the family that each message would have. added counts the new children of each stored family.
	levels := make([]int, len(messages))
	added := map[uint64]int64{}
	var parent *family
	// Neighbouring messages mostly have the same subject and parent, which are then looked up once.
	var parentID, allowedSubject string
	for i := range messages {
		k := messages[i].Kinship
		if k == nil {
			continue
		}
		if messages[i].Subject != allowedSubject && !n.allowsKinship(messages[i].Subject) {
			return false
		}
		allowedSubject = messages[i].Subject
		levels[i] = 1
		switch {
		case k.ParentPosition < 0 || k.ParentPosition > i:
			n.refuse(problem.CodeInvalidRequest,
				"messages[%d].parent: it is not the position of an earlier message; count from 0, and put a parent before its children", i)
			return false
		case k.ParentPosition > 0 && !messages[k.ParentPosition-1].Kinship.waits():
			n.refuse(problem.CodeParentNotWaiting,
				"messages[%d] is named as a parent, and does not wait for children; give it the field children", k.ParentPosition-1)
			return false
		case k.ParentPosition > 0:
			levels[i] += levels[k.ParentPosition-1]
		case k.ParentID != "":
			if k.ParentID != parentID {
				parentID = k.ParentID
				parent = n.waitingParent(parentID, send)
			}
			if parent == nil {
				return false
			}
			k.parent = parent.number
			levels[i] += parent.level
			added[parent.number]++
			if parent.counts.Total+added[parent.number] > limits.MaxChildren {
				n.refuse(problem.CodeInvalidRequest,
					"parent: a message has at most %d children, and this one has %d; give some of them children of their own",
					limits.MaxChildren, parent.counts.Total)
				return false
			}
		}
		if k.Children > 0 && levels[i] > limits.MaxTreeDepth {
			n.refuse(problem.CodeInvalidRequest,
				"children: a tree has at most %d levels of children, and this message's parent puts it on the last; add siblings instead",
				limits.MaxTreeDepth)
			return false
		}
	}
	return true
}

// allowsKinship refuses the push unless a queue's messages can be parents and children.
func (s *step) allowsKinship(name string) bool {
	rules := s.rules(s.queue(name))
	switch {
	case rules.CopyOnly:
		s.refuse(problem.CodeInvalidRequest,
			"%q is copy_only, and copies are neither parents nor children, so it takes no children or parent", name)
	case rules.Retain:
		s.refuse(problem.CodeInvalidRequest, "queue %q retains its last values, so it takes no children or parent", name)
	}
	return !rules.CopyOnly && !rules.Retain
}

// waitingParent returns the family of the message with an id. If that message cannot take children, it refuses the push, or
// asks for it to be repeated, and returns nil. A parent that has been moved can also be named by its first id.
func (s *step) waitingParent(text string, send subject.Limit) *family {
	id, known := s.project.parseID(text)
	if !known || id > s.project.lastID() {
		s.refuse(problem.CodeInvalidRequest,
			"parent: %.40q is not the id of a message of this project; give the id that the parent's push answered", text)
		return nil
	}
	number, i := splitID(id)
	b := s.block(number)
	if b == nil && i == 0 {
		b = s.block(s.readFamily(number).holder)
	}
	if !s.maySendToParent(b, id, send) {
		s.refuse(problem.CodeForbidden, "this token may not send to the parent's queue, so it cannot add children")
		return nil
	}
	if b.has(i) && !s.canServe(s.queue(b.subject)) { // A purge or a replace that is under way may cover the parent.
		return nil
	}
	if !b.has(i) || !b.slots[i].waitsForChildren() || reached(b.expiry(i), s.now) || s.isBelowCancelled(b) {
		s.refuse(problem.CodeParentNotWaiting,
			"the parent does not wait for children, so nothing was stored: it was pushed without children, "+
				"all of its children had ended, or it is gone")
		return nil
	}
	return s.readFamily(b.family)
}

// maySendToParent reports whether a token may send to the queue of a message, whose block may be nil. The answer is the same
// after the message has ended, so that a confined token cannot tell when that happens.
func (s *step) maySendToParent(b *block, id uint64, send subject.Limit) bool {
	if b != nil {
		return send.Allows(b.subject)
	}
	if send == nil || !s.wantResult { // The push is refused either way, so only the node that answers needs to know why.
		return true
	}
	v := s.Read(s.tx, s.Project, s.now)
	v.record = s.project
	_, queue := v.endedStatus(id)
	return queue == "" || send.Allows(queue)
}

// linkFamilies starts the families of the parents that have just been stored, and counts the children. It runs after all the
// drafts have their numbers, because they are stored queue by queue, so a child may be stored before its parent.
func (n *intake) linkFamilies() {
	if !hasKinship(n.drafts) {
		return
	}
	// firstBlocks has the block of each of the push's messages that is a parent, by its position in the push.
	firstBlocks := map[int]uint64{}
	var b *block
	for position := range n.drafts {
		draft := &n.drafts[position]
		k := draft.Kinship
		if k == nil || n.ids[position] == 0 { // A draft that is kept out has no number.
			continue
		}
		number, i := splitID(n.ids[position])
		if b == nil || b.number != number {
			b = n.block(number)
		}
		parent := k.parent
		if k.ParentPosition > 0 {
			parent = firstBlocks[k.ParentPosition-1]
			n.adopt(b, i, parent)
		}
		if k.ParentID != "" || k.ParentPosition > 0 {
			arrival := ChildCounts{Total: 1}
			if !b.has(i) { // A later message of the push has replaced it.
				arrival.Failed = 1
			}
			n.family(parent).count(arrival)
		}
		switch {
		case k.Children > 0:
			firstBlocks[n.sourceOf(position)] = number
			n.startFamily(number, draft, parent)
			n.holdFamily(number, b)
		case k.movedFamily != 0:
			n.holdFamily(k.movedFamily, b)
		}
	}
}

// adopt gives a stored child the parent that came in the same push.
func (s *step) adopt(b *block, i int, parent uint64) {
	if b.has(i) {
		b.parent = parent
		s.indexChildren(b, true)
		s.countDeath(b, gone, b.slots[i].phase)
		s.queue(b.subject).noteAnswerBytes(b, i)
	}
}

func (s *step) startFamily(number uint64, draft *Draft, above uint64) {
	f := s.family(number)
	f.subject = draft.Subject
	f.wanted = int64(draft.Kinship.Children)
	f.readyAt = after(s.now, max(draft.Delay, 0))
	f.above = above
	f.level = 1
	if above != 0 {
		f.level += s.readFamily(above).level
	}
}

// holdFamily notes that a new block holds a family's parent. The block is nil if the parent was replaced as it arrived.
func (s *step) holdFamily(number uint64, b *block) {
	if b == nil {
		return
	}
	b.family = number
	s.queue(b.subject).noteAnswerBytes(b, 0)
	f := s.family(number)
	f.holder = b.number
	f.subject = b.subject
	f.waiting = b.slots[0].waitsForChildren()
}
