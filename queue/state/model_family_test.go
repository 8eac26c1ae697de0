package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// This file has the part of the model, and of its comparison, that is about parents and children. The model keeps no counts
// while a parent waits: it works them out from the children whenever it needs them.

// modelKin is a message's place in a tree. A move carries it along.
type modelKin struct {
	// parent is the message's parent as it was in its first queue, or nil.
	parent *modelMessage
	// wanted is zero unless the message is a parent. readyAt is when its own delay ends.
	wanted  int
	readyAt int64
	// waiting means that it waits for its children. Afterwards counts has them as they were when it stopped.
	waiting bool
	counts  ChildCounts
}

// original returns the message as it was in its first queue.
func (message *modelMessage) original() *modelMessage { return cmp.Or(message.first, message) }

// childrenOf returns a message's children, stored or not, each as it is after its last move.
func (m *model) childrenOf(parent *modelMessage) (children []*modelMessage) {
	if parent.wanted == 0 {
		return nil
	}
	for _, message := range m.messages {
		if message.parent == parent.original() && message.ending != "moved" {
			children = append(children, message)
		}
	}
	return children
}

// childCounts returns the counts that a message shows, or nil if it is no parent.
func (m *model) childCounts(parent *modelMessage) *ChildCounts {
	if parent.wanted == 0 {
		return nil
	}
	if !parent.waiting {
		return &parent.counts
	}
	var counts ChildCounts
	for _, child := range m.childrenOf(parent) {
		counts.Total++
		if child.state == 0 && child.ending == "done" {
			counts.Done++
		} else if child.state == 0 || child.state == Dead {
			counts.Failed++
		}
	}
	return &counts
}

// endWaits turns each parent whose children have ended into a plain delayed message, and reports whether there were any.
func (m *model) endWaits() (ended bool) {
	for _, message := range m.messages {
		if !message.waiting || message.state == 0 {
			continue
		}
		counts := *m.childCounts(message)
		if counts.Total >= int64(message.wanted) && counts.Done+counts.Failed == counts.Total {
			message.waiting = false
			message.counts = counts
			message.until = max(message.readyAt, m.now)
			ended = true
		}
	}
	return ended
}

// cancelBelow cancels a message's children and theirs, also those of a child that has ended.
func (m *model) cancelBelow(parent *modelMessage) {
	for _, child := range m.childrenOf(parent) {
		child.cancel()
		m.cancelBelow(child)
	}
}

// parentWithID returns the stored message that has an id, or had it as a parent in its first queue.
func (m *model) parentWithID(id string) *modelMessage {
	for _, message := range m.messages {
		if message.state != 0 && (message.id == id || message.wanted > 0 && message.original().id == id) {
			return message
		}
	}
	return nil
}

// findParents notes the stored parents that a push names, and the rules about trees that it breaks.
func (p *modelPush) findParents() {
	p.parents = map[*Kinship]*modelMessage{}
	for _, draft := range p.Messages {
		k := draft.Kinship
		if k == nil {
			continue
		}
		if p.retains(draft.Subject) || rule(p.model, draft.Subject, func(p Policy) *bool { return p.CopyOnly }, false) {
			p.codes = append(p.codes, "invalid_request")
		}
		if k.ParentID == "" {
			continue
		}
		if parent := p.parentWithID(k.ParentID); parent != nil && parent.waiting {
			p.parents[k] = parent.original()
		} else {
			p.codes = append(p.codes, "parent_not_waiting")
		}
	}
}

// joinTree makes a new message a parent or a child, if its draft says so.
func (p *modelPush) joinTree(message *modelMessage, draft Draft) {
	k := draft.Kinship
	if k == nil {
		return
	}
	message.parent = p.parents[k]
	if k.Children == 0 {
		return
	}
	message.wanted = k.Children
	message.waiting = true
	message.readyAt = message.until
	message.state = Delayed
	message.until = 0
	for _, later := range p.Messages {
		if position := later.Kinship.positionOfParent(); position >= 0 && p.Messages[position].Kinship == k {
			p.parents[later.Kinship] = message
		}
	}
}

func (k *Kinship) positionOfParent() int {
	if k == nil {
		return -1
	}
	return k.ParentPosition - 1
}

// settleTime lets the model apply what is due. With trees it lets the machine tick too: what ends in one queue then changes
// another, which the next command would not sweep by itself.
func (c *comparison) settleTime() {
	c.model.settleTime()
	if c.withTrees {
		c.tick()
	}
}

// someParent returns a message that was pushed with children, or nil. It favours those that still wait.
func (c *comparison) someParent() *modelMessage {
	waitingOnly := pick(c, true, true, true, false)
	parents := slices.DeleteFunc(slices.Clone(c.model.messages), func(m *modelMessage) bool {
		return m.wanted == 0 || waitingOnly && (!m.waiting || m.state == 0)
	})
	if len(parents) == 0 {
		return nil
	}
	return pick(c, parents...)
}

// pushTree pushes parents, children and plain messages in one batch, which may delete some messages too.
func (c *comparison) pushTree() {
	if !c.withTrees {
		return
	}
	push := &Push{Request: pick(c, false, false, false, true)}
	var newParents []int
	for range pick(c, 1, 2, 4) {
		draft := c.someDraft(push.Request)
		var k Kinship
		if len(newParents) > 0 && pick(c, true, true, false) {
			k.ParentPosition = pick(c, newParents...) + 1
		} else if parent := c.someParent(); parent != nil && pick(c, true, true, false) {
			k.ParentID = parent.id
		}
		count := pick(c, 1, 1, 2, 3, 130)
		if push.Request {
			count = 1
		}
		if pick(c, false, false, true) || k == (Kinship{}) && len(push.Messages) == 0 {
			k.Children = pick(c, 1, 1, 3)
			draft.IfWaiting = Add
			newParents = append(newParents, len(push.Messages))
			count = 1
		}
		for range count {
			draft.Payload = fmt.Append(nil, len(c.entries), ".", len(push.Messages))
			if k != (Kinship{}) {
				draft.Kinship = new(k)
			}
			push.Messages = append(push.Messages, draft)
		}
	}
	finish, parsed := c.someReceipts(pick(c, 0, 0, 1))
	push.Delete = parsed
	c.comparePush(push, finish)
}

// workOffChildren takes all that one queue can give, or makes it dead, so that parents get to run.
func (c *comparison) workOffChildren() {
	if !c.withTrees {
		return
	}
	before := len(c.held)
	c.compareHandOut(&HandOut{Subjects: []string{pick(c, modelSubjects...)}, Max: 500, Lease: pick(c, 0, time.Minute)})
	c.settleTime()
	if held := c.held[before:]; len(held) > 0 {
		call := &Settle{Verb: pick(c, Delete, Release), Dead: true}
		for _, receipt := range held {
			call.Receipts = append(call.Receipts, c.seal().Receipts([]string{receipt.text})...)
		}
		c.equal("failed", c.do(call).Failed, c.model.settle(call, held))
	}
}

// describeKin returns what a message shows of its place in a tree.
func (m *model) describeKin(message *modelMessage) string {
	return describeKin(Message{Children: m.childCounts(message), Parent: cmp.Or(message.parent, new(modelMessage)).id})
}

func describeKin(m Message) string {
	return fmt.Sprintf("children %v, parent %q", m.Children, m.Parent)
}

// inspectChildren compares the list of one parent's children.
func (c *comparison) inspectChildren() {
	if !c.withTrees {
		return
	}
	parent := c.someParent()
	// An id that a parent had between two moves, or after a move and until it ended, leads nowhere.
	if parent == nil || parent.state == 0 && parent.first != nil {
		return
	}
	var got, want []string
	for _, child := range c.model.childrenOf(parent) {
		if child.state != 0 {
			want = append(want, child.id)
		}
	}
	slices.Sort(want)
	pageLength := pick(c, 1000, 2, 50)
	for page := (Page{}); ; {
		after := page.Next
		c.read(func(v *View) { page, _ = v.Children(parent.id, after, pageLength, nil, nil) })
		for _, m := range page.Messages {
			got = append(got, m.ID)
		}
		if page.Next == "" {
			break
		}
	}
	c.equal("children of "+parent.id, got, want)
}
