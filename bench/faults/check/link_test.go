package check

import (
	"errors"
	"strings"
	"testing"
)

func TestALinksStreamIsJudgedForLossDoublesAndOrder(t *testing.T) {
	push := func(outcome Outcome, names ...string) Push { return Push{Call: Call{Outcome: outcome}, Names: names} }
	pushes := []Push{push(Answered, "a", "b"), push(Unknown, "u", "v"), push(Refused, "r"), push(Answered, "c")}
	for arrived, want := range map[string]string{
		"a b c":     "",
		"a b u v c": "",
		"a b c u v": "",
		"a c":       "b never arrived",
		"a b b c":   "b twice",
		"b a c":     "b arrived in q before a",
		"c a b":     "c arrived in q before b",
		"a b v u c": "v arrived in q before u",
		"a b u c":   "v never arrived",
		"a b v c":   "no whole push",
		"a b r c":   "was refused",
	} {
		stream := &LinkStream{Pushes: pushes, Arrived: Read{Queue: "q"}}
		for name := range strings.FieldsSeq(arrived) {
			stream.Arrived.Messages = append(stream.Arrived.Messages, Message{Name: name})
		}
		err := stream.Judge(nil)
		if (err == nil) != (want == "") || err != nil && (!errors.Is(err, ErrBroken) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", arrived, err, want)
		}
	}

	asked := &LinkStream{Pushes: []Push{push(Answered, "a")}, Arrived: Read{Messages: []Message{{Name: "a"}}}}
	asked.Answers = map[string]string{"a": "b"}
	if err := asked.Judge(nil); !errors.Is(err, ErrBroken) {
		t.Errorf("another request's answer gave %v", err)
	}
}
