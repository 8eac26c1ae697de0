package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

const progressInterval = 100 * time.Millisecond

// An output is where a command's data and notes go. Each method makes one write, so they may be called concurrently.
type output struct {
	data, notes io.Writer
	json, raw   bool
	// warned keeps the note about base64 from being repeated.
	warned sync.Once
}

func newOutput() *output { return &output{data: guard(os.Stdout), notes: guard(os.Stderr)} }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func guard(file *os.File) io.Writer {
	if isTerminal(file) {
		return terminal{file}
	}
	return file
}

// A terminal obeys control characters, so whoever wrote a payload could otherwise redraw the reader's screen.
type terminal struct{ io.Writer }

func (t terminal) Write(text []byte) (int, error) {
	if _, err := io.WriteString(t.Writer, escape(string(text), "\n\t")); err != nil {
		return 0, err
	}
	return len(text), nil
}

// escape spells control characters as JSON does, so that a JSON string keeps its value. It spares those in keep.
func escape(text, keep string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) && !strings.ContainsRune(keep, r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func (o *output) note(format string, values ...any) { fmt.Fprintf(o.notes, format+"\n", values...) }

// hint is a note for a person who is watching, and is left out of logs.
func (o *output) hint(format string, values ...any) {
	if _, watched := o.notes.(terminal); watched {
		o.note(format, values...)
	}
}

func (o *output) line(format string, values ...any) error {
	_, err := fmt.Fprintf(o.data, format+"\n", values...)
	return err
}

// object writes a value as one line of JSON. It is not for payloads, whose white space it would drop.
func (o *output) object(value any) error {
	_, err := o.data.Write(append(encode(value), '\n'))
	return err
}

// encode is for the program's own types, which always encode.
func encode(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

// done reports a change that has no data to show: as a note, or with --json as the given value.
func (o *output) done(value any, format string, values ...any) error {
	if o.json {
		return o.object(value)
	}
	o.note(format, values...)
	return nil
}

// table writes rows in columns. Control characters are escaped even in a file, where they could forge a row.
func (o *output) table(rows [][]any) error {
	var text bytes.Buffer
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, value := range row {
			if cells[i] = escape(fmt.Sprint(value), ""); cells[i] == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	_, err := o.data.Write(text.Bytes())
	return err
}

// withoutEmpty drops those of the named columns in which no row has anything.
func withoutEmpty(rows [][]any, names ...any) [][]any {
	for _, name := range names {
		column := slices.Index(rows[0], name)
		if !slices.ContainsFunc(rows[1:], func(row []any) bool { return row[column] != "" }) {
			for i, row := range rows {
				rows[i] = slices.Delete(row, column, column+1)
			}
		}
	}
	return rows
}

// report tells why a command failed.
func (o *output) report(err error) {
	problem := struct {
		Code    wire.Code       `json:"code,omitempty"`
		Detail  string          `json:"detail"`
		Details json.RawMessage `json:"details,omitempty"`
		Failed  []string        `json:"failed,omitempty"`
	}{Code: codeOf(err), Detail: err.Error()}
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		problem.Details, problem.Failed = json.RawMessage(refusal.Details), refusal.Failed
	}
	if o.json {
		o.note("%s", encode(problem))
		return
	}
	o.note("busq: %s", problem.Detail)
	if len(problem.Details) > 0 {
		o.note("  details: %s", problem.Details)
	}
	for _, receipt := range problem.Failed {
		o.note("  failed: %s", receipt)
	}
}

// progress draws a bar of bytes on standard error, if that is a terminal. A total of -1 is unknown.
func progress(what string, totalBytes int64) (counter io.Writer, finish func()) {
	bar := newBar(what, totalBytes, progressbar.OptionShowBytes(true))
	return bar, func() { _ = bar.Finish() }
}

// newBar counts anything, and draws only on a terminal.
func newBar(what string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(cmp.Or(total, -1), append(options,
		progressbar.OptionSetVisibility(isTerminal(os.Stderr) && total != 0),
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription(what),
		progressbar.OptionSetWidth(20),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(progressInterval),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish())...)
}

// A consent is the --yes flag of a command that destroys something.
type consent struct {
	*output
	given bool
}

func (o *output) consentFor(command *cobra.Command) *consent {
	c := &consent{output: o}
	command.Flags().BoolVarP(&c.given, "yes", "y", false, "do not ask for confirmation")
	return c
}

// ask returns nil if the user agrees to what would happen, which is worded to follow "This would".
func (c *consent) ask(format string, values ...any) error {
	if c.given {
		return nil
	}
	effect := fmt.Sprintf(format, values...)
	if !isTerminal(os.Stdin) {
		return usage("this would %s; add --yes to confirm", effect)
	}
	fmt.Fprintf(c.notes, "This would %s. Go on? [y/N] ", effect)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// count words a number of things, as in "1 message" and "2 messages".
func count[N int | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
