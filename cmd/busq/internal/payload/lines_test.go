package payload

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

func payloadsIn(file string, isText bool) (payloads []string, err error) {
	err = Each(strings.NewReader(file), isText, func(_ int, payload jsontext.Value) error {
		payloads = append(payloads, string(payload))
		return nil
	})
	return payloads, err
}

func TestLinesAsPeopleSaveThem(t *testing.T) {
	const first, second = `{"name": "Zoë",  "n": 1.10}`, `"😀"`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(first + "\r\n" + second + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"no last line end": first + "\n" + second,
		"CRLF":             first + "\r\n" + second + "\r\n",
		"CR":               first + "\r" + second + "\r",
		"blank and padded": "\n \t\n  " + first + " \n\n\t" + second + "\n\n",
		"joined with BOMs": "\ufeff" + first + "\n\ufeff" + second + "\n",
		"UTF-16":           wide,
	} {
		if got, err := payloadsIn(file, false); err != nil || !slices.Equal(got, []string{first, second}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestABadLineIsNamed(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	quoted := func(size int) string { return `"` + strings.Repeat("x", size-2) + `"` }
	good := nested(wire.MaxPayloadDepth) + "\r\n\r\n" + quoted(wire.MaxQueuePayloadBytes) + "\n"
	for line, want := range map[string]string{
		"{": "it ends too soon",
		"{\"a\": 1\n" + strings.Repeat("{\"b\": 2}\n", 1_000_000): "at byte 9",
		"1 2":                                 "at byte 3",
		"\"caf\xe9\"":                         "not UTF-8",
		nested(wire.MaxPayloadDepth + 1):      "256 levels",
		quoted(wire.MaxQueuePayloadBytes + 1): "4194304 bytes",
		quoted(2 * MaxInputBytes):             "4194304 bytes",
	} {
		_, err := payloadsIn(good+line+"\n", false)
		if err == nil || !strings.HasPrefix(err.Error(), "line 4: ") || !strings.Contains(err.Error(), want) ||
			failure.ExitStatus(err) != failure.ExitUsage {
			t.Errorf("%.20q: got %v, want line 4 and %q", line, err, want)
		}
	}
}

func TestALineEndSplitAcrossReadsCountsOnce(t *testing.T) {
	var lines []int
	err := Each(iotest.OneByteReader(strings.NewReader("1\r\n2\r\n3\r\n")), false, func(line int, _ jsontext.Value) error {
		lines = append(lines, line)
		return nil
	})
	if err != nil || !slices.Equal(lines, []int{1, 2, 3}) {
		t.Errorf("got lines %v, %v", lines, err)
	}
}

func receiptsIn(input string) (receipts []string, err error) {
	err = ReadReceipts(strings.NewReader(input), func(batch []string) error {
		receipts = append(receipts, batch...)
		return nil
	})
	return receipts, err
}

func TestAMessageThatWasCutShortIsNotSettled(t *testing.T) {
	if receipts, err := receiptsIn("whole\t1\ncut\t{\"a\":\n"); err == nil || slices.Contains(receipts, "cut") {
		t.Errorf("got %q, %v", receipts, err)
	}
}

func FuzzLines(f *testing.F) {
	f.Add("{\"a\": 1}\r\n\n[2]", false)
	f.Add("{\r\n\"a\\\"]\": [\r1,\n\n2]\n}", false)
	f.Add("\xff\xfe1\x00\n\x00", false)
	f.Add("say \"hi\"\t\x00\n", true)
	f.Fuzz(func(t *testing.T, file string, isText bool) {
		payloads, _ := payloadsIn(file, isText)
		for _, payload := range payloads {
			if !json.Valid([]byte(payload)) {
				t.Errorf("%q is not JSON", payload)
			}
		}
		// Whatever take can write, push can read.
		if payload, err := Parse([]byte(file), false, wire.MaxQueuePayloadBytes); err == nil {
			got, err := payloadsIn("1\n"+string(payload)+"\n2\n", false)
			if err != nil || !slices.Equal(got, []string{"1", string(payload), "2"}) {
				t.Errorf("around %q: got %q, %v", payload, got, err)
			}
		}
	})
}

func FuzzReceipts(f *testing.F) {
	f.Add("{\n\t\"a\": 1\n}")
	f.Add("\"text\"")
	f.Add("[\r\n\r\n1\n]")
	f.Fuzz(func(t *testing.T, input string) {
		_, _ = receiptsIn(input) // It must return, whatever the input.
		payload, err := Parse([]byte(input), false, wire.MaxQueuePayloadBytes)
		if err != nil {
			return
		}
		got, err := receiptsIn("a\t" + string(payload) + "\nb\n")
		if err != nil || !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("around %q: got %q, %v", payload, got, err)
		}
	})
}
