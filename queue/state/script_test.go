package state

import (
	"cmp"
	"fmt"
	"hash/crc64"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

// TestScripts runs the scenarios in testdata. In them a message is named by its payload, and a lock by the payload and
// the attempt, as in a#1. Times count from the start of the scenario.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
		s := &script{rig: newRig(t), ids: map[string]string{}, names: map[string]string{}, locks: map[string]Message{}}
		datadriven.RunTest(t, path, s.runLine)
	})
}

// A script is one scenario while it runs.
type script struct {
	*rig
	// ids has the id of each message by its name, and names the reverse. locks has each lock by its name.
	ids, names map[string]string
	locks      map[string]Message
	// verb, words and options are the parts of the current line, and out is what it has printed.
	verb    string
	words   []string
	options map[string]string
	out     []string
}

// verbs has what each line of a script does, by its first word.
func (s *script) verbs() map[string]func() {
	return map[string]func(){
		"push":     s.push,
		"take":     func() { s.handOut(0) },
		"lock":     func() { s.handOut(cmp.Or(s.duration("lease"), 10*time.Minute)) },
		"receive":  func() { s.handOut(s.duration("lease")) },
		"delete":   func() { s.settle(Delete) },
		"extend":   func() { s.settle(Extend) },
		"release":  func() { s.settle(Release) },
		"cancel":   s.cancel,
		"children": s.children,
		"status":   s.status,
		"watch":    s.watch,
		"remove":   s.remove,
		"purge":    s.purge,
		"redrive":  s.redrive,
		"move":     s.move,
		"reply":    s.reply,
		"policy":   s.policy,
		"settings": s.settings,
		"bind":     s.bind,
		"limit":    s.limitProject,
		"declare":  s.declare,
		"task":     s.task,
		"schedule": s.schedule,
		"fire":     s.fire,
		"counts":   s.summary,
		"peek":     s.peek,
		"outcome":  s.outcome,
		"history":  s.history,
		"feed":     s.feed,
		"values":   s.showValues,
		"stored":   s.stored,
		"restart":  s.restart,
		"restore":  func() { s.epoch++ },
		"project":  func() { s.project = s.words[0] },
		"advance": func() {
			s.options["by"] = s.words[0]
			s.advance(s.duration("by"))
		},
		"tick": func() {
			s.tick()
			s.showEffects()
		},
		"heard": func() {
			s.push()
			s.showEffects()
		},
	}
}

// runLine runs one line of a script, and returns what it prints.
func (s *script) runLine(t *testing.T, d *datadriven.TestData) string {
	s.verb = d.Cmd
	s.words = nil
	s.options = map[string]string{}
	s.out = nil
	s.effects = nil
	for _, arg := range d.CmdArgs {
		if len(arg.Vals) == 0 {
			s.words = append(s.words, arg.Key)
		} else {
			s.options[arg.Key] = arg.Vals[0]
		}
	}
	verb, known := s.verbs()[d.Cmd]
	if !known {
		d.Fatalf(t, "unknown command")
	}
	verb()
	return strings.Join(s.out, "\n")
}

func (s *script) say(format string, args ...any) { s.out = append(s.out, fmt.Sprintf(format, args...)) }

func (s *script) duration(name string) time.Duration {
	if s.options[name] == "never" {
		return Never
	}
	d, err := time.ParseDuration(cmp.Or(s.options[name], "0"))
	if err != nil {
		s.t.Fatal(err)
	}
	return d
}

func (s *script) number(name string) int64 {
	n, _ := strconv.ParseInt(s.options[name], 10, 64)
	return n
}

func (s *script) flag(name string) bool { return s.options[name] == "true" }

// given returns the value of an option, or nil if the line does not have it.
func given[T any](s *script, name string, read func(string) T) *T {
	if _, ok := s.options[name]; !ok {
		return nil
	}
	return new(read(name))
}

func (s *script) limit(name string) subject.Limit {
	if s.options[name] == "" {
		return nil
	}
	return subject.Limit{s.options[name]}
}

func (s *script) key() []byte { return []byte(s.options["key"]) }

// clock returns a time as scripts show it.
func clock(ms int64) time.Duration { return time.Duration(ms-rigStart) * time.Millisecond }

// refused prints a refusal, and reports whether there was one.
func (s *script) refused(refusal *problem.Refusal) bool {
	if refusal != nil {
		s.say("%s", refusal.Code)
	}
	return refusal != nil
}

func (s *script) receiptsNamed(names []string) []Receipt {
	var texts []string
	for _, name := range names {
		texts = append(texts, cmp.Or(s.locks[name].Receipt, name))
	}
	return s.seal().Receipts(texts)
}

func (s *script) named(ids []string) string {
	var names []string
	for _, id := range ids {
		names = append(names, s.names[id])
	}
	return strings.Join(names, " ")
}

// push takes a subject and payloads; a payload may name another subject, as b@other.
func (s *script) push() {
	push := &Push{
		Key: s.key(), Request: s.flag("request"), Import: s.flag("import"), Declared: uint64(s.number("version")),
		Receive: s.limit("receive"), Send: s.limit("send"),
	}
	push.Fingerprint = crc64.Checksum([]byte(fmt.Sprint(s.words, s.options)), crc64.MakeTable(crc64.ISO))
	if names := s.options["delete"]; names != "" {
		push.Delete = s.receiptsNamed(strings.Split(names, "+"))
	}
	for _, word := range s.words[1:] {
		payload, other, _ := strings.Cut(word, "@")
		push.Messages = append(push.Messages, s.draft(cmp.Or(other, s.words[0]), payload))
	}
	result := s.do(push)
	if s.refused(result.Refusal) {
		return
	}
	if result.Repeated {
		s.say("the ids of %s", s.named(result.IDs))
		return
	}
	for i, id := range result.IDs {
		if name := string(push.Messages[i].Payload); slices.Contains(result.Kept, i) {
			s.say("%s kept as %s", name, s.names[id])
		} else {
			s.ids[name] = id
			s.names[id] = name
		}
	}
	if result.Replaced > 0 {
		s.say("%d replaced", result.Replaced)
	}
	for _, stored := range result.Copies {
		s.say("copied to %s", stored.Subject)
	}
	if result.Until != 0 {
		s.say("expires at %s", clock(result.Until))
	}
}

func (s *script) draft(subject, payload string) Draft {
	draft := Draft{
		Subject: subject, Content: Content{Payload: []byte(payload)}, Expiry: s.duration("expiry"), Delay: s.duration("delay"),
		Entity: s.options["entity"], Priority: uint8(s.number("priority")),
		IfWaiting: map[string]IfWaiting{"keep": Keep, "replace": Replace}[s.options["if_waiting"]],
	}
	draft.Own = OwnRules{MaxAttempts: s.number("max_attempts"), RetryDelay: s.duration("retry_delay"), MaxRun: s.duration("max_run")}
	if parent, children := s.options["parent"], s.number("children"); parent != "" || children > 0 {
		draft.Kinship = &Kinship{Children: int(children), ParentID: cmp.Or(s.ids[parent], parent)}
	}
	if s.flag("dedup") {
		draft.Dedup = []byte(payload[:1])
	}
	if s.flag("dead") {
		draft.Past = &Past{Dead: true, Reason: s.options["reason"]}
	}
	return draft
}

func (s *script) declare() {
	result := s.do(&Declare{Remove: s.flag("remove"), Send: s.limit("send"), Declaration: Declaration{
		Subject: s.words[0], Version: uint64(s.number("version")), Expiry: s.duration("expiry"), Runs: s.flag("runs"),
		DeadLetterQueue: s.options["dead_letters"], MaxReceives: int(s.number("max_receives")),
	}})
	if !s.refused(result.Refusal) && result.Declaration != nil {
		s.say("version %d", result.Declaration.Version)
	}
}

// task starts a move task or, given an id, runs or cancels one.
func (s *script) task() {
	var command Command = &StartTask{Subject: s.words[0], To: s.options["to"], Send: s.limit("send")}
	if id := s.number("id"); id != 0 {
		command = &RunTask{Subject: s.words[0], ID: uint64(id), Max: int(s.number("max")), Cancel: s.flag("cancel")}
	}
	if result := s.do(command); !s.refused(result.Refusal) {
		task := result.Task
		s.say("task %d %s, %d of %d", task.ID, []string{"running", "completed", "cancelled", "failed"}[task.Status],
			task.Moved, task.Total)
	}
}

func (s *script) bind() {
	binding := Binding{Subject: s.words[0], From: s.words[1:], Skip: s.flag("skip")}
	s.refused(s.do(&SetBinding{Binding: binding, Remove: s.flag("remove"), Receive: s.limit("receive")}).Refusal)
}

func (s *script) limitProject() { s.do(&LimitProject{MaxBytes: s.number("max_bytes")}) }

func (s *script) move() {
	key := cmp.Or(s.options["key"], fmt.Sprint(len(s.entries)))
	result := s.do(&Move{Subject: s.words[0], To: s.words[1], States: s.states(), Keep: s.flag("keep"), Key: []byte(key)})
	s.refused(result.Refusal)
	s.say("%d moved", result.Count)
	if result.Left > 0 {
		s.say("%d left", result.Left)
	}
}

// schedule takes a name, a subject and a payload.
func (s *script) schedule() {
	every := s.duration("every")
	result := s.do(&SetSchedule{
		Name: s.words[0], Timing: Timing{Every: every}, Message: s.draft(s.words[1], s.words[2]),
		NextAt: after(s.now, every), Remove: s.flag("remove"), Send: s.limit("send"),
	})
	if !s.refused(result.Refusal) && result.Schedule != nil {
		s.say("next at %s", clock(result.Schedule.NextAt))
	}
}

// fire proposes the run of a schedule that its leader believes to be due.
func (s *script) fire() {
	every := s.duration("every")
	due := rigStart + s.duration("due").Milliseconds()
	firing := Firing{Name: s.words[0], Timing: Timing{Every: every}, Due: due, For: due, Next: after(due, every)}
	s.say("%d fired", s.do(&Fire{Firings: []Firing{firing}}).Count)
	s.read(func(v *View) {
		if schedule, _ := v.Schedule(s.words[0], nil); schedule.LastError != "" {
			code, _, _ := strings.Cut(schedule.LastError, ":")
			s.say("last error %s", code)
		}
	})
}

func (s *script) handOut(lease time.Duration) {
	result := s.do(&HandOut{
		Subjects: s.words, Max: int(max(s.number("max"), 1)), Lease: lease, Key: s.key(), Declared: s.verb == "receive",
	})
	if s.refused(result.Refusal) {
		return
	}
	for _, m := range result.Messages {
		name := fmt.Sprintf("%s#%d", m.Payload, m.Attempts)
		if m.Receipt == "" {
			s.say("%s", name)
			continue
		}
		if earlier, ok := s.locks[name]; ok && earlier.Receipt != m.Receipt {
			name += "'"
		}
		s.locks[name] = m
		s.say("%s until %s%s", name, clock(m.LockedUntil), map[bool]string{true: ", wants a reply"}[m.ReplyTo != ""])
	}
	if len(result.Messages) == 0 {
		s.say("nothing")
	}
}

func (s *script) settle(verb Verb) {
	result := s.do(&Settle{
		Verb: verb, Receipts: s.receiptsNamed(s.words), Receive: s.limit("receive"), Lease: s.duration("lease"),
		Delay: given(s, "delay", s.duration), Reason: s.options["reason"], Dead: s.flag("dead"),
		Uncounted: s.options["count"] == "false", Current: s.flag("current"), Progress: []byte(s.options["progress"]),
	})
	if !s.refused(result.Refusal) {
		for _, i := range result.Failed {
			s.say("failed %s", s.words[i])
		}
	}
}

func (s *script) cancel() {
	s.do(&Cancel{ID: s.ids[s.words[0]], Send: s.limit("send"), Receive: s.limit("receive")})
	s.status()
}

func (s *script) remove() {
	s.refused(s.do(&Remove{Subject: s.words[0], ID: s.ids[s.words[1]], Force: s.flag("force")}).Refusal)
}

func (s *script) states() State {
	states, _ := ParseState(cmp.Or(s.options["state"], "all"))
	return states
}

func (s *script) purge() {
	s.say("%d deleted", s.do(&Purge{Subject: s.words[0], States: s.states(), Entity: s.options["entity"]}).Count)
}

func (s *script) redrive() {
	redrive := &Redrive{Subject: s.words[0], Expired: s.flag("expired")}
	for _, name := range s.words[1:] {
		redrive.IDs = append(redrive.IDs, s.ids[name])
	}
	s.say("%d redriven", s.do(redrive).Count)
}

func (s *script) reply() {
	outcome := Outcome{Verdict: Answered, Payload: []byte(s.options["payload"])}
	if message, ok := s.options["error"]; ok {
		outcome = Outcome{Verdict: Rejected, Message: message}
	}
	s.refused(s.do(&Reply{
		Receipt: s.seal().ReplyTo(s.locks[s.words[0]].ReplyTo), Receive: s.limit("receive"), Outcome: outcome,
	}).Refusal)
}

func (s *script) policy() {
	s.do(&SetPolicy{Remove: s.flag("remove"), Policy: Policy{
		Pattern: s.words[0], DefaultExpiry: given(s, "default_expiry", s.duration),
		MaxAttempts: given(s, "max_attempts", s.number),
		RetryDelay:  given(s, "retry_delay", s.duration), MaxRetryDelay: given(s, "max_retry_delay", s.duration),
		MaxMessages: given(s, "max_messages", s.number), Ordered: given(s, "ordered", s.flag),
		MaxLocked:  given(s, "max_locked", s.number),
		Rate:       given(s, "rate", func(string) Rate { return Rate{Count: s.number("rate"), Per: s.duration("per")} }),
		Paused:     given(s, "paused", s.flag),
		MaxPayload: given(s, "max_payload", s.number), CopyOnly: given(s, "copy_only", s.flag),
		Retain: given(s, "retain", s.flag), MaxRun: given(s, "max_run", s.duration),
	}})
}

func (s *script) settings() {
	s.do(&Configure{
		DefaultExpiry: given(s, "default_expiry", s.duration), HistoryRetention: given(s, "history_retention", s.duration),
	})
}
