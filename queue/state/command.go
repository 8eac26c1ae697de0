package state

import (
	"fmt"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/pack"
)

// A Command is one change to one project, or to the cluster's settings.
type Command interface {
	pack.Record
	kind() commandKind
	apply(s *step)
}

type commandKind uint8

// These numbers are written in the log, so they must not change.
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
	kindCancel
	kindSetCheckpoint
)

// commands makes an empty command of each kind, to decode into.
var commands = map[commandKind]func() Command{
	kindPush:          func() Command { return new(Push) },
	kindHandOut:       func() Command { return new(HandOut) },
	kindSettle:        func() Command { return new(Settle) },
	kindRemove:        func() Command { return new(Remove) },
	kindPurge:         func() Command { return new(Purge) },
	kindRedrive:       func() Command { return new(Redrive) },
	kindReply:         func() Command { return new(Reply) },
	kindSweep:         func() Command { return new(Sweep) },
	kindTick:          func() Command { return new(Tick) },
	kindSetPolicy:     func() Command { return new(SetPolicy) },
	kindConfigure:     func() Command { return new(Configure) },
	kindSetSchedule:   func() Command { return new(SetSchedule) },
	kindFire:          func() Command { return new(Fire) },
	kindSetBinding:    func() Command { return new(SetBinding) },
	kindMove:          func() Command { return new(Move) },
	kindLimitProject:  func() Command { return new(LimitProject) },
	kindDeclare:       func() Command { return new(Declare) },
	kindStartTask:     func() Command { return new(StartTask) },
	kindRunTask:       func() Command { return new(RunTask) },
	kindCancel:        func() Command { return new(Cancel) },
	kindSetCheckpoint: func() Command { return new(SetCheckpoint) },
}

// A Stamp is what the leader adds to every command, so that applying it reads
// nothing outside its project.
type Stamp struct {
	Project string
	// By is the name of the caller's token, which history records.
	By string
	// Epoch identifies the cluster, and changes with a restore or a recovery.
	Epoch    uint64
	Settings Settings
}

// Encode returns the bytes to propose for a command.
func Encode(stamp Stamp, command Command) []byte {
	var buffer []byte
	if push, ok := command.(*Push); ok {
		// With a buffer that is large enough, the payloads are copied only once.
		buffer = make([]byte, 0, push.estimateEncodedBytes())
	}
	return pack.Append(buffer, &envelope{stamp: stamp, command: command})
}

// An envelope is a command as the log holds it.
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

// limitField encodes or decodes the patterns that confine a token.
func limitField(c *pack.Codec, limit *subject.Limit) { pack.List(c, limit, pack.String) }

// optionalField encodes or decodes a value that may be absent.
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
