package state

import "github.com/busq/busq/log/pack"

// What a command does depends on the format that was in force when it was logged, and never on the binary. That is how
// nodes of two releases, and a node that replays an old log, all reach the same bytes. The predicates in this file are
// the only way in which the package asks for the format.

// SetFormat tells the machine which format is in force. Until it is called, the machine assumes format 1.
func (m *Machine) SetFormat(format int) { m.upgrades.Store(int64(format - pack.Version)) }

func (m *Machine) format() int { return pack.Version + int(m.upgrades.Load()) }

// replayingFormat1 reports whether the command comes from a log that was written in format 1.
//
// No node serves in that format, but a data folder that crashed in it has a log tail that was never applied. Only Raft
// knows how much of that tail is committed, so it cannot be migrated offline, and later rules would give it other
// results. These are the differences that a replay must reproduce:
//
//   - Every command has a budget of stepBudget, with no minimum for each queue.
//   - A queue serves nothing while any of its deadlines is overdue, and a push waits for a purge to end.
//   - A sweep applies all of a block's due deadlines at once, even if another block's were earlier.
//   - A tick sweeps queues in the order of their timers, and the first may use the whole budget.
//   - The default max_retry_delay also caps a longer retry_delay, and max_payload is not checked.
//   - Nothing records when a block became ready, a queue's largest message, or the subjects in a page of history.
func (m *Machine) replayingFormat1() bool { return m.format() == 1 }

// format3InForce reports whether every node knows format 3. Until then, commands must store and do exactly what they
// did in format 2.
func (m *Machine) format3InForce() bool { return m.format() >= 3 }
