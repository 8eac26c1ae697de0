package mqtt

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/busq/busq/bus/subject"
)

func TestTopicsAndTheirSubjects(t *testing.T) {
	for topic, want := range map[string]string{
		"plant/7/alarm":           "plant.7.alarm",
		"living_room/pump_12/a-b": "living_room.pump_12.a-b",
		"Kühler 1":                "K_xC3_xBChler_x201",
		"/a//":                    "_x00.a._x00._x00",
		"$SYS/v1.2/*/>":           "_x24SYS.v1_x2E2._x2A._x3E",
		"_x00/a_x20/_x2/_xab":     "_x5Fx00.a_x5Fx20._x2._xab",
	} {
		if got, err := subjectOf(topic); got != want || err != nil {
			t.Errorf("the subject of %q is %q, %v; want %q", topic, got, err, want)
		}
	}
	for _, topic := range []string{"", "a/+", "#", "a\x00", "\xff", strings.Repeat("ü", 26), strings.Repeat("/", 16)} {
		if got, err := subjectOf(topic); err == nil {
			t.Errorf("%q has the subject %q", topic, got)
		}
	}
	for _, name := range []string{"_x00", "_x41", "a_x2Fb", "_x23", "_x2B", "a_x00", "_xFF", "_x5F"} {
		if got, err := topicOf(name); err == nil {
			t.Errorf("%q has the topic %q", name, got)
		}
	}
}

// checkBothWays takes text for a topic and for a subject. A way back from each subject proves that no two topics share one.
func checkBothWays(t interface{ Fatalf(string, ...any) }, text string) {
	if name, err := subjectOf(text); err == nil {
		if back, err := topicOf(name); back != text || err != nil || subject.Check(name) != nil {
			t.Fatalf("the topic %q became %q, and then %q, %v", text, name, back, err)
		}
	}
	if subject.Check(text) != nil {
		return
	}
	if topic, err := topicOf(text); err == nil {
		if back, err := subjectOf(topic); back != text || err != nil {
			t.Fatalf("the subject %q became %q, and then %q, %v", text, topic, back, err)
		}
	}
}

func TestEscapingIsReversible(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"_", "x", "_x", "0", "00", "5F", "20", "A", "a", "/", ".", " ", "ü", "*"})
	rapid.Check(t, func(t *rapid.T) {
		topic := strings.Join(rapid.SliceOfN(pieces, 1, 14).Draw(t, "pieces"), "")
		if _, err := subjectOf(topic); err != nil {
			t.Fatalf("a short topic has no subject: %v", err)
		}
		checkBothWays(t, topic)
	})
}

func FuzzEscaping(f *testing.F) {
	for _, seed := range []string{"plant/Kühler 1", "_x00", "a._x5Fx20", "//"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkBothWays(t, text)
		if parsed, err := parseFilter(text); err == nil && (parsed.String() != text || !parsed.overlaps(parsed)) {
			t.Fatalf("the filter %q was read as %q", text, parsed)
		}
	})
}
