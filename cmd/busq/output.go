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
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/bulk"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/payload"
)

// An output is where a command's data and notes go. Each method makes one write, so they may be called concurrently.
type output struct {
	data, notes io.Writer
	json, raw   bool
	// base64Noted keeps the note about base64 from being repeated.
	base64Noted sync.Once
}

func newOutput() *output {
	return &output{data: escapingIfTerminal(os.Stdout), notes: escapingIfTerminal(os.Stderr)}
}

// stdout returns standard output for the commands that must know exactly what was written to it.
func (o *output) stdout() bulk.Output {
	return bulk.Output{Writer: o.data, File: os.Stdout, Note: o.note}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func escapingIfTerminal(file *os.File) io.Writer {
	if isTerminal(file) {
		return terminal{Writer: file}
	}
	return file
}

// A terminal is a writer that escapes control characters. Whoever wrote a payload could otherwise use them to redraw
// the reader's screen.
type terminal struct{ io.Writer }

func (t terminal) Write(text []byte) (int, error) {
	if _, err := io.WriteString(t.Writer, escape(string(text), "\n\t")); err != nil {
		return 0, err
	}
	return len(text), nil
}

// escape writes control characters, except those in keep, as JSON does, so that a JSON string keeps its value.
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

// noteRemedy says beforehand how to finish a command, since a process that is killed can say nothing. Under --json it is
// silent, so that standard error holds only an error's object.
func (o *output) noteRemedy(remedy string) {
	if !o.json {
		o.note("If this is killed, %s", remedy)
	}
}

// hint writes a note only if standard error is a terminal.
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
	_, err := o.data.Write(append(payload.Encode(value), '\n'))
	return err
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
			cells[i] = cmp.Or(escape(fmt.Sprint(value), ""), "-")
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
	// The names may be part of the header, which changes below.
	for _, name := range slices.Clone(names) {
		column := slices.Index(rows[0], name)
		if !slices.ContainsFunc(rows[1:], func(row []any) bool { return row[column] != "" }) {
			for i, row := range rows {
				rows[i] = slices.Delete(row, column, column+1)
			}
		}
	}
	return rows
}

// report writes an error to standard error.
func (o *output) report(err error) {
	problem := struct {
		Code    wire.Code       `json:"code,omitempty"`
		Detail  string          `json:"detail"`
		Details json.RawMessage `json:"details,omitempty"`
		Failed  []string        `json:"failed,omitempty"`
	}{Code: failure.Code(err), Detail: err.Error()}
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		problem.Details = json.RawMessage(refusal.Details)
		problem.Failed = refusal.Failed
	}
	if o.json {
		o.note("%s", payload.Encode(problem))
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

// ask returns nil if the user agrees. The format completes a sentence that starts with "This would".
func (c *consent) ask(format string, values ...any) error {
	if c.given {
		return nil
	}
	effect := fmt.Sprintf(format, values...)
	if !isTerminal(os.Stdin) {
		return failure.Usage("this would %s; add --yes to confirm", effect)
	}
	fmt.Fprintf(c.notes, "This would %s. Go on? [y/N] ", effect)
	typed, _ := bufio.NewReader(os.Stdin).ReadString('\n') // The end of input counts as no.
	if answer := strings.ToLower(strings.TrimSpace(typed)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}
