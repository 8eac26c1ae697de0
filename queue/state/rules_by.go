package state

import (
	"iter"

	"github.com/busq/busq/bus/subject"
)

// A RuleMaker names a schedule or a binding, and the token that made it.
type RuleMaker struct {
	// Name is a schedule's name, or the subject of the queue that a binding fills.
	Name      string
	IsBinding bool
	// By is the token's name.
	By string
}

// RuleMakers yields the project's schedules and then its bindings, as far as a token with some rights could list them.
func (v *View) RuleMakers(send, receive subject.Limit) iter.Seq[RuleMaker] {
	return func(yield func(RuleMaker) bool) {
		for name, value := range v.matching(tableSchedule, ">", "") {
			var schedule scheduleRecord
			mustDecode(value, &schedule)
			if !send.Allows(schedule.Message.Subject) {
				continue
			}
			if !yield(RuleMaker{Name: name, By: schedule.By}) {
				return
			}
		}
		for name, value := range v.matching(tableBinding, ">", "") {
			var binding Binding
			mustDecode(value, &binding)
			if !binding.within(send, receive) {
				continue
			}
			if !yield(RuleMaker{Name: name, IsBinding: true, By: binding.By}) {
				return
			}
		}
	}
}
