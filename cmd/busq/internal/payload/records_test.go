package payload

import (
	"bytes"
	"cmp"
	"strings"
	"testing"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

func recordsIn(file string) (drafts []wire.Draft, err error) {
	err = EachRecord(strings.NewReader(file), func(line, _ int, draft wire.Draft) error {
		_, err := CheckDraft(&draft)
		if err := cmp.Or(err, draft.ValidateImport()); err != nil {
			return failure.Usage("line %d: %v", line, err)
		}
		drafts = append(drafts, draft)
		return nil
	})
	return drafts, err
}

func TestABadRecordIsNamed(t *testing.T) {
	const good = `{"subject":"a","payload":1`
	for line, want := range map[string]string{
		good:                                  "not one JSON value (it ends too soon)",
		`17`:                                  "each line is one object",
		`{"payload":1}`:                       "subject is missing",
		`{"subject":"a"}`:                     "payload is missing",
		`{"subject":"a.*"}`:                   `subject "a.*"`,
		good + `,"subject":"b"}`:              "subject is given twice",
		good + `,"payload_json":"2"}`:         "payload_json: give payload or payload_json",
		good + `,"binary":true}`:              "payload: with binary",
		good + `,"priority":10}`:              "priority: 10 is out of range",
		good + `,"at":"2030-01-01T08:00:00"}`: `at: "2030-01-01T08:00:00" is not a time with an offset`,
		good + `,"max_run":"1ms"}`:            `max_run: "1ms" is too short`,
		good + `,"parent":0}`:                 "parent: give the id of a stored message",
		good + `,"expiry":5}`:                 `expiry: "5" is not a duration`,
		good + `,"meta":{"a":1}}`:             "meta: ",
		good + ",\"entity\":\"caf\xe9\"}":     "not UTF-8",
	} {
		_, err := recordsIn(good + "}\r\n\r\n" + line)
		if failure.ExitStatus(err) != failure.ExitUsage || !strings.Contains(err.Error(), "line 3: "+want) {
			t.Errorf("%.80q: got %v, want %q", line, err, want)
		}
	}
}

func TestRecordsAsPeopleSaveThem(t *testing.T) {
	const records = `{"subject":"a","payload":"Zoë"}` + "\n" + `{"subject":"b","payload_json":"[\n1]"}` + "\n"
	for name, file := range map[string]string{
		"CRLF":        strings.ReplaceAll(records, "\n", "\r\n"),
		"BOM":         "\ufeff" + records,
		"blank lines": "\n" + strings.ReplaceAll(records, "\n", "\n \n"),
		"UTF-16":      "\xff\xfe" + strings.ReplaceAll(strings.Join(strings.Split(records, ""), "\x00"), "ë", "\xeb") + "\x00",
	} {
		got, err := recordsIn(file)
		if err != nil || len(got) != 2 || string(got[0].Payload)+string(got[1].Payload) != "\"Zoë\"[\n1]" {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

// Whatever a payload holds, an export gives it back byte for byte.
func FuzzPayloadsSurviveAnExport(f *testing.F) {
	for _, seed := range []string{`null`, `1e400`, `{"a":1,"a":2}`, "[\r\n1]", `"\u00e9\u0000"`, "\"\u2028\ufeff\"", `"a\r\nb"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		payload, err := Parse([]byte(input), false, wire.MaxPayloadBytes)
		if err != nil {
			return
		}
		drafts, err := recordsIn(string(AppendRecords(nil, []client.Message{{Subject: "a", Payload: payload}})))
		if err != nil || !bytes.Equal(drafts[0].Payload, payload) {
			t.Errorf("an export of %q: got %+v, %v", payload, drafts, err)
		}
	})
}
