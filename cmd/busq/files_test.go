package main

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func recordsIn(file string) (drafts []wire.Draft, err error) {
	err = eachRecord(strings.NewReader(file), func(line, _ int, draft wire.Draft) error {
		if _, err := checkDraft(&draft); err != nil {
			return usage("line %d: %v", line, err)
		}
		drafts = append(drafts, draft)
		return nil
	})
	return drafts, err
}

func rulesIn(file string) (string, error) {
	parsed, err := parseRules([]byte(file))
	if err != nil {
		return "", err
	}
	text, err := formatRules(parsed.rules, false)
	return string(text), err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const records = `{"subject":"a","payload":"Zoë"}` + "\n" + `{"subject":"b","payload_json":"[\n1]"}` + "\n"
	const rules = "schedules:\n- name: 2024\n  every: 1h\n  message:\n    subject: a\n    meta: {id: 007}\n    payload: |\n      Zoë\n"
	const jsonRules = "{\n\t\"schedules\": [{\"name\": \"a\", \"every\": \"1h\",\n\t\"message\": {\"subject\": \"a\", \"payload\": \"\\ud83d\\ude00\\/\"}}]\n}\n"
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
		if got, err := recordsIn(save(records)); err != nil || len(got) != 2 || string(got[0].Payload)+string(got[1].Payload) != "\"Zoë\"[\n1]" {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
		if got, err := rulesIn(save(rules)); err != nil || !strings.Contains(got, `payload: "Zoë\n"`) || !strings.Contains(got, "id: '007'") {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
		if got, err := parseRules([]byte(save(jsonRules))); err != nil || string(got.rules[ruleKinds[2]][0].(*scheduleRule).Message.Payload) != `"😀/"` {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func wantUsage(t *testing.T, input string, err error, want string) {
	t.Helper()
	if exitStatus(err) != exitUsage || !strings.Contains(err.Error(), want) {
		t.Errorf("%.80q: got %v, want %q", input, err, want)
	}
}

func TestABadRecordIsNamed(t *testing.T) {
	const good = `{"subject":"a","payload":1`
	for line, want := range map[string]string{
		good:                                  "not one JSON value (it ends too soon)",
		`17`:                                  "each line is one object",
		`{"payload":1}`:                       "subject is missing",
		`{"subject":"a"}`:                     "payload is missing",
		`{"subject":"a.*"}`:                   `subject: subject "a.*"`,
		good + `,"subject":"b"}`:              "subject is given twice",
		good + `,"payload_json":"2"}`:         "payload_json: give payload or payload_json",
		good + `,"binary":true}`:              "payload: with binary",
		good + `,"priority":10}`:              "priority: 10 is not from 0 to 9",
		good + `,"at":"2030-01-01T08:00:00"}`: `at: "2030-01-01T08:00:00" is not a time with an offset`,
		good + `,"expiry":5}`:                 `expiry: "5" is not a duration`,
		good + `,"meta":{"a":1}}`:             "meta: ",
		good + ",\"entity\":\"caf\xe9\"}":     "not UTF-8",
	} {
		_, err := recordsIn(good + "}\r\n\r\n" + line)
		wantUsage(t, line, err, "line 3: "+want)
	}
}

func TestABadRuleIsNamed(t *testing.T) {
	const policy, schedule = "policies:\n- pattern: a\n  ", "schedules:\n- name: a\n  every: 1h\n  message:\n    subject: a\n    payload: "
	laughs := "\n     - &a0 [" + strings.Repeat("x", 1000) + "]"
	for i := range 30 {
		laughs += fmt.Sprintf("\n     - &a%d [*a%d, *a%[2]d]", i+1, i)
	}
	for file, want := range map[string]string{
		"": "empty",
		"{\"policies\": [\n{\"pattern\": \"a\",\n\"x\": 1}]}": `line 3: unknown field "x"`,
		"# nothing\n":                                "empty",
		"{}\n---\n{}":                                "a second document",
		"\npolices: []":                              `line 2: unknown field "polices"`,
		"policies:\n  a: {}":                         "line 2: policies is a list",
		"policies:\n- pattern: *.a":                  "needs quotes",
		"policies:\n- ordered: true":                 "line 2: the policy has no pattern",
		"policies:\n- pattern: caf\xe9":              "line 2: not UTF-8",
		policy + "retries: 3":                        `line 3: unknown field "retries"`,
		policy + "pattern: b":                        "line 3: pattern is given twice",
		policy + "\n- pattern: a":                    "line 4: policy a is also on line 2",
		policy + "max_attempts: -1":                  "line 3: max_attempts: -1 is not from 0",
		policy + "max_attempts: 010":                 "line 3: 010 could be",
		policy + "paused: yes":                       `line 3: paused: "yes" is not true or false`,
		policy + "rate: 0/1s":                        "line 3: rate: ",
		policy + "retry_delay: 10":                   `line 3: retry_delay: "10" is not a duration`,
		"bindings:\n- {subject: a}":                  "line 2: binding a: from must list",
		schedule + "1\n  cron: '@daily'":             "line 2: schedule a: a schedule has either cron",
		schedule + "1\n  timezone: Mars/Base":        "line 2: schedule a: timezone",
		schedule + "1\n    at: now":                  `line 7: unknown field "at"`,
		schedule + "1\n    if_waiting: 1":            "line 7: if_waiting: ",
		schedule + "1\n    meta: {scheduled-for: x}": "line 2: schedule a: message: meta must leave room",
		schedule + "!!binary AA==":                   "line 6: the tag",
		schedule + "&a [*a]":                         "line 6: ",
		schedule + laughs:                            "aliases expand",
	} {
		_, err := parseRules([]byte(file))
		wantUsage(t, file, err, want)
	}
}

// Whatever a payload holds, an export and a file of rules give it back byte for byte.
func FuzzPayloadsSurviveFiles(f *testing.F) {
	for _, seed := range []string{
		`null`, `1e400`, `-0`, `"1e400"`, `"no"`, `"~"`, `""`, `"2030-01-01"`, `{"<<":{"a":1}}`, `{"a":1,"a":2}`, `{"":[]}`,
		"[\r\n1]", `"\u00e9\u0000"`, "\"\u2028\ufeff\u0085\x7f\"", `"\ud83d"`, `"a\r\nb"`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		_, _ = parseRules([]byte(input)) // it must end, whatever it says
		payload, err := parsePayload([]byte(input), false, wire.MaxPayloadBytes)
		if err != nil {
			return
		}
		drafts, err := recordsIn(string(appendRecord(nil, client.Message{Subject: "a", Payload: payload})))
		if err != nil || !bytes.Equal(drafts[0].Payload, payload) {
			t.Errorf("an export of %q: got %+v, %v", payload, drafts, err)
		}
		schedule := &scheduleRule{}
		schedule.Name, schedule.Cron, schedule.Message = "a", "@daily", wire.Draft{Subject: "a", Payload: []byte(payload)}
		rules := ruleSet{ruleKinds[2]: {schedule}}
		for _, asJSON := range []bool{false, true} {
			text, formatErr := formatRules(rules, asJSON)
			file, err := parseRules(text)
			if err = errors.Join(formatErr, err); err != nil || len(plan(file, rules, true)) > 0 {
				t.Errorf("%q was written as %s: %v", payload, text, err)
			}
		}
	})
}
