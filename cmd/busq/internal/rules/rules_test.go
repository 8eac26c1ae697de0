package rules

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/payload"
)

func rulesIn(file string) (string, error) {
	parsed, err := parse([]byte(file), "-")
	if err != nil {
		return "", err
	}
	text, err := format(parsed.rules, false)
	return string(text), err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const rules = "schedules:\n- name: 2024\n  every: 1h\n  message:\n    subject: a\n    meta: {id: 007}\n    payload: |\n      Zoë\n"
	const jsonRules = "{\n\t\"schedules\": [{\"name\": \"a\", \"every\": \"1h\",\n" +
		"\t\"message\": {\"subject\": \"a\", \"payload\": \"\\ud83d\\ude00\\/\"}}]\n}\n"
	for name, save := range map[string]func(string) string{
		"clean":       func(text string) string { return text },
		"CRLF":        func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM":         func(text string) string { return "\ufeff" + text },
		"blank lines": func(text string) string { return "\n" + strings.Replace(text, "\n", "\n \n", 1) + "\n\n" },
		"UTF-16": func(text string) string {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return wide
		},
	} {
		if got, err := rulesIn(save(rules)); err != nil || !strings.Contains(got, `payload: "Zoë\n"`) ||
			!strings.Contains(got, "id: '007'") {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
		got, err := parse([]byte(save(jsonRules)), "-")
		if err != nil || string(got.rules[schedules][0].(*scheduleRule).Message.Payload) != `"😀/"` {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func wantUsage(t *testing.T, input string, err error, want string) {
	t.Helper()
	if failure.ExitStatus(err) != failure.ExitUsage || !strings.Contains(err.Error(), want) {
		t.Errorf("%.80q: got %v, want %q", input, err, want)
	}
}

func TestABadRuleIsNamed(t *testing.T) {
	const policy, schedule = "policies:\n- pattern: a\n  ", "schedules:\n- name: a\n  every: 1h\n  message:\n    subject: a\n    payload: "
	const jsonSchedule = `{"schedules": [{"name": "a", "every": "1h",` + "\n" + `"message": {"subject": "a", "payload": `
	laughs := "\n     - &a0 [" + strings.Repeat("x", 1000) + "]"
	for i := range 30 {
		laughs += fmt.Sprintf("\n     - &a%d [*a%d, *a%[2]d]", i+1, i)
	}
	for file, want := range map[string]string{
		"": "empty",
		"{\"policies\": [\n{\"pattern\": \"a\",\n\"x\": 1}]}": `line 3: unknown field "x"`,
		"# nothing\n":                                   "empty",
		"{}\n---\n{}":                                   "a second document",
		"\npolices: []":                                 `line 2: unknown field "polices"`,
		"policies:\n  a: {}":                            "line 2: policies is a list",
		"policies:\n- pattern: *.a":                     "needs quotes",
		"policies:\n- ordered: true":                    "line 2: the policy has no pattern",
		"policies:\n- pattern: caf\xe9":                 "line 2: not UTF-8",
		policy + "retries: 3":                           `line 3: unknown field "retries"`,
		policy + "pattern: b":                           "line 3: pattern is given twice",
		policy + "\n- pattern: a":                       "line 4: policy a is also on line 2",
		policy + "max_attempts: -1":                     "line 2: policy a: max_attempts: -1 is out of range",
		policy + "max_attempts: 010":                    "line 3: 010 could be",
		policy + "paused: yes":                          `line 3: paused: "yes" is not true or false`,
		policy + "rate: 0/1s":                           "line 3: rate: ",
		policy + "retry_delay: 10":                      `line 3: retry_delay: "10" is not a duration`,
		"bindings:\n- {subject: a}":                     "line 2: binding a: from: it has 0 patterns",
		schedule + "1\n  cron: '@daily'":                "line 2: schedule a: a schedule has either cron",
		schedule + "1\n  timezone: Mars/Base":           "line 2: schedule a: timezone",
		schedule + "1\n    at: now":                     `line 7: unknown field "at"`,
		schedule + "1\n    if_waiting: 1":               "line 2: schedule a: message: if_waiting: ",
		schedule + "1\n    meta: {scheduled-for: x}":    "line 2: schedule a: message: meta: it has",
		schedule + "!!binary AA==":                      "line 6: the tag",
		schedule + "&a [*a]":                            "line 6: ",
		policy + "\n\tordered: true":                    "line 4: not YAML: the line is indented with a tab",
		"policies:\n\t- pattern: a":                     "line 2: not YAML: the line is indented with a tab",
		"policies:\n- pattern:\u00a0a\n  ordered: true": "line 2: not YAML: the line has a no-break space",
		"```yaml\n{}\n```":                              "line 1: not YAML: remove the lines of backquotes",
		`{"policies": [],}`:                             "line 1: not JSON: JSON allows no comma",
		`{"policies": [{},]}`:                           "line 1: not JSON: JSON allows no comma",
		`{"policies": [{"pattern": null}]}`:             "line 1: the policy has no pattern",
		policy + "<<: 1":                                "line 3: << takes a mapping",
		"policies:\n- &a {<<: *a}":                      "line 2: a mapping merges itself",
		jsonSchedule + "{\"a\": 1 // one\n}}}]}":        "line 2: not JSON: JSON has no comments",
		jsonSchedule + "[NaN]}}]}":                      "line 2: not JSON: JSON has no NaN",
		jsonSchedule + "[None]}}]}":                     "line 2: not JSON: invalid character",
		"// rules\n{}":                                  "line 1: not JSON: JSON has no comments",
		schedule + laughs:                               "aliases expand",
	} {
		_, err := parse([]byte(file), "-")
		wantUsage(t, file, err, want)
	}
}

// Whatever a payload holds, a file of rules gives it back byte for byte.
func FuzzPayloadsSurviveFiles(f *testing.F) {
	for _, seed := range []string{
		`null`, `1e400`, `-0`, `"1e400"`, `"no"`, `"~"`, `""`, `"2030-01-01"`, `{"<<":{"a":1}}`, `{"a":1,"a":2}`, `{"":[]}`,
		"[\r\n1]", `"\u00e9\u0000"`, "\"\u2028\ufeff\u0085\x7f\"", `"\ud83d"`, `"a\r\nb"`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		_, _ = parse([]byte(input), "-") // It must return, whatever the input.
		value, err := payload.Parse([]byte(input), false, wire.MaxPayloadBytes)
		if err != nil {
			return
		}
		schedule := &scheduleRule{Name: "a"}
		schedule.Cron = "@daily"
		schedule.Message = wire.Draft{Subject: "a", Payload: []byte(value)}
		rules := ruleSet{schedules: {schedule}}
		for _, asJSON := range []bool{false, true} {
			text, formatErr := format(rules, asJSON)
			file, err := parse(text, "-")
			if err := errors.Join(formatErr, err); err != nil || len(compare(file, rules, true)) > 0 {
				t.Errorf("%q was written as %s: %v", value, text, err)
			}
		}
	})
}

func TestAFileNamedJSONIsNotReadAsFlowYAML(t *testing.T) {
	const text = "{'policies': [{'pattern': 'a'}]}"
	_, err := parse([]byte(text), "rules.json")
	wantUsage(t, text, err, "line 1: not JSON")
	for path, text := range map[string]string{
		"rules.yaml": `{"policies": [{pattern: a}]}`, "rules.json": "policies:\n- pattern: a",
	} {
		if file, err := parse([]byte(text), path); err != nil || len(file.rules[policies]) != 1 {
			t.Errorf("%s: got %+v, %v", path, file, err)
		}
	}
}

func TestMergeKeysFillInWhatAMappingLacks(t *testing.T) {
	got, err := rulesIn(`
policies:
  - &slow {pattern: a, max_attempts: 3, ordered: true}
  - &fast {pattern: b, max_attempts: 9, max_locked: 2}
  - {pattern: c, <<: [*slow, *fast], ordered: false}
schedules:
  - {name: a, every: 1h, message: &message {subject: q, payload: &body {x: 1, z: 2}}}
  - {name: b, every: 1h, message: {<<: *message, payload: {<<: *body, x: 3, "<<": 4}}}
`)
	for _, want := range []string{
		"pattern: c\n    max_attempts: 3\n    ordered: false\n    max_locked: 2\n",
		"subject: q\n      payload: {z: 2, x: 3, '<<': 4}\n",
	} {
		if err != nil || !strings.Contains(strings.ReplaceAll(got, `"`, "'"), want) {
			t.Errorf("got %s, %v; want %q", got, err, want)
		}
	}
}

func TestOnlyAFileThatNamesPausedChangesIt(t *testing.T) {
	current, err := parse([]byte(`
policies:
  - {pattern: a.>, paused: true, max_attempts: 3}
  - {pattern: a.urgent, paused: false}
  - {pattern: b, paused: false}
`), "-")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"policies: [{pattern: a.>, max_attempts: 3}]": "delete b []",
		"policies: [{pattern: a.>, max_attempts: 4}]": "change a.> [max_attempts 4 (was 3)]; delete b []",
		"{}": "change a.> [max_attempts unset (was 3)]; delete b []",
		"policies: [{pattern: a.>, max_attempts: 3, paused: null}]": "change a.> [paused unset (was true)]; " +
			"delete a.urgent []; delete b []",
	} {
		file, err := parse([]byte(text), "-")
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, change := range compare(file, current.rules, true) {
			got = append(got, fmt.Sprint(change.Action, " ", change.Name, " ", change.Fields))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestANullInJSONLeavesATextUnset(t *testing.T) {
	got, err := rulesIn(`{"policies": null, "schedules": [{"name": "a", "every": "1h", "cron": null,
		"message": {"subject": "q", "entity": null, "payload": [null, "null"]}}]}`)
	if err != nil || strings.Contains(got, "entity") || !strings.Contains(got, "payload: [null, 'null']") {
		t.Errorf("got %s, %v", got, err)
	}
}
