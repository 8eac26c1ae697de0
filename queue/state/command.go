package state

import (
	"fmt"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/pack"
)

// Never is the expiry of a message that stays until it is consumed.
const Never time.Duration = -1

// A Command is one change, to one project or to the settings.
type Command interface {
	pack.Record
	kind() commandKind
	apply(s *step)
}

type commandKind uint8

// These numbers are in the log.
const (
	kindPush commandKind = iota + 1
	kindHandOut
	kindSettle
	kindRemove
	kindPurge
	kindRedrive
	kindReply
	kindSweep
	kindTick
	kindSetPolicy
	kindConfigure
	kindSetSchedule
	kindFire
	kindSetBinding
	kindMove
	kindLimitProject
	kindDeclare
	kindStartTask
	kindRunTask
)

var commands = map[commandKind]func() Command{
	kindPush:         func() Command { return new(Push) },
	kindHandOut:      func() Command { return new(HandOut) },
	kindSettle:       func() Command { return new(Settle) },
	kindRemove:       func() Command { return new(Remove) },
	kindPurge:        func() Command { return new(Purge) },
	kindRedrive:      func() Command { return new(Redrive) },
	kindReply:        func() Command { return new(Reply) },
	kindSweep:        func() Command { return new(Sweep) },
	kindTick:         func() Command { return new(Tick) },
	kindSetPolicy:    func() Command { return new(SetPolicy) },
	kindConfigure:    func() Command { return new(Configure) },
	kindSetSchedule:  func() Command { return new(SetSchedule) },
	kindFire:         func() Command { return new(Fire) },
	kindSetBinding:   func() Command { return new(SetBinding) },
	kindMove:         func() Command { return new(Move) },
	kindLimitProject: func() Command { return new(LimitProject) },
	kindDeclare:      func() Command { return new(Declare) },
	kindStartTask:    func() Command { return new(StartTask) },
	kindRunTask:      func() Command { return new(RunTask) },
}

// A Stamp is what the leader adds to every command, so that applying it reads
// nothing outside its project.
type Stamp struct {
	Project string
	// By names the token, for history.
	By string
	// Epoch identifies the cluster, and changes with a restore or a recovery.
	Epoch    uint64
	Settings Settings
}

// Encode returns the bytes to propose for a command.
func Encode(stamp Stamp, command Command) []byte {
	var room []byte
	if push, ok := command.(*Push); ok { // so that its payloads are copied once
		const fieldBytes = 56
		size := 512 + len(push.Delete)*fieldBytes
		for i := range push.Messages {
			size += len(push.Messages[i].Subject) + len(push.Messages[i].Entity) + len(push.Messages[i].Dedup) + push.Messages[i].size() + fieldBytes
		}
		room = make([]byte, 0, size)
	}
	return pack.Append(room, &envelope{stamp, command})
}

type envelope struct {
	stamp   Stamp
	command Command
}

func (e *envelope) Fields(c *pack.Codec) {
	var kind commandKind
	if !c.Reading() {
		kind = e.command.kind()
	}
	pack.Uint(c, &kind)
	if c.Reading() {
		empty, known := commands[kind]
		if !known {
			c.Fail(fmt.Errorf("command kind %d: %w", kind, pack.ErrTooNew))
			return
		}
		e.command = empty()
	}
	pack.String(c, &e.stamp.Project)
	pack.String(c, &e.stamp.By)
	pack.Uint(c, &e.stamp.Epoch)
	e.stamp.Settings.Fields(c)
	e.command.Fields(c)
}

func limitField(c *pack.Codec, limit *subject.Limit) { pack.List(c, limit, pack.String) }

// optionalField moves a value that may be absent.
func optionalField[T any](c *pack.Codec, v **T, field func(*pack.Codec, *T)) {
	present := *v != nil
	pack.Bool(c, &present)
	if present {
		if *v == nil {
			*v = new(T)
		}
		field(c, *v)
	}
}

// after returns the time that a duration ends, rounded up to a millisecond.
func after(start int64, d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		start++
	}
	return start + d.Milliseconds()
}

// earlier returns the first of two times, where zero is never.
func earlier(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// reached reports whether a time, where zero is never, has come.
func reached(deadline, now int64) bool { return deadline != 0 && deadline <= now }
