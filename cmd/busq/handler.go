package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/wire"
)

// answerBytes bounds what a command prints as an answer, and leaves room for white space around it.
const answerBytes = 2 * wire.MaxPayloadBytes

// reasonBytes is how much of the end of a command's standard error is searched for its last line.
const reasonBytes = 512

// A handler is the user's command, which work and reply run once for each message.
type handler struct {
	*output
	words  []string
	isText bool
}

// handlerFor makes a command accept PATTERN -- COMMAND.
func (o *output) handlerFor(command *cobra.Command) *handler {
	h := &handler{output: o}
	command.Flags().BoolVar(&h.isText, "text", false, "the command's answer is plain text, to be sent as a JSON string")
	command.DisableFlagsInUseLine = true
	command.Args = func(command *cobra.Command, arguments []string) error {
		if command.ArgsLenAtDash() != 1 || len(arguments) < 2 {
			return fmt.Errorf("give one pattern, then --, then the command to run: %s", command.UseLine())
		}
		h.words = arguments[1:]
		// Otherwise a misspelled command would use up the attempts of every message in the queue.
		_, err := exec.LookPath(h.words[0])
		return err
	}
	return h
}

// A job is one message, as the command sees it.
type job struct {
	subject   string
	input     []byte
	meta      map[string]string
	variables []string
}

// run gives the command its input. Its error ends with the last line of its standard error.
func (h *handler) run(ctx context.Context, j job, stdout io.Writer) error {
	if j.meta == nil {
		j.meta = map[string]string{}
	}
	process := exec.CommandContext(ctx, h.words[0], h.words[1:]...)
	process.Env = slices.Concat(os.Environ(), j.variables, []string{"BUSQ_SUBJECT=" + j.subject, "BUSQ_META=" + string(encode(j.meta))})
	complaint := &tail{limit: reasonBytes}
	process.Stdin = bytes.NewReader(j.input)
	process.Stdout, process.Stderr = stdout, io.MultiWriter(complaint, h.notes)
	switch err := runGroup(process); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("stopped: %w", context.Cause(ctx))
	case complaint.lastLine() == "":
		return err
	default:
		return fmt.Errorf("%w: %s", err, complaint.lastLine())
	}
}

// parseAnswer makes a payload of what the command printed: nil if that was nothing.
func (h *handler) parseAnswer(printed *tail) (jsontext.Value, error) {
	if printed.cut {
		return nil, fmt.Errorf("the command's output: %w", tooLarge(wire.MaxPayloadBytes))
	}
	if len(bytes.TrimSpace(printed.kept)) == 0 {
		return nil, nil
	}
	payload, err := parsePayload(withoutLineEnd(printed.kept), h.isText, wire.MaxPayloadBytes)
	if err != nil {
		return nil, fmt.Errorf("the command's output: %w", err)
	}
	return payload, nil
}

// tell reports how the command fared with a message: always with --json, and otherwise if it failed.
func (h *handler) tell(subject, id string, failure error) {
	outcome := struct {
		ID      string `json:"id,omitempty"`
		Subject string `json:"subject"`
		OK      bool   `json:"ok"`
		Reason  string `json:"reason,omitempty"`
	}{ID: id, Subject: subject, OK: failure == nil}
	if failure != nil {
		outcome.Reason = failure.Error()
	}
	if h.json {
		_ = h.object(outcome) // the message must be settled whether or not this can be told
	} else if failure != nil {
		h.note("%s failed: %s", strings.TrimSpace(subject+" "+id), outcome.Reason)
	}
}

// A tail keeps the end of what is written to it.
type tail struct {
	limit int
	kept  []byte
	cut   bool
}

func (t *tail) Write(text []byte) (int, error) {
	if t.kept = append(t.kept, text...); len(t.kept) > t.limit {
		t.kept, t.cut = t.kept[len(t.kept)-t.limit:], true
	}
	return len(text), nil
}

func (t *tail) lastLine() string {
	text := strings.TrimSpace(strings.ToValidUTF8(string(t.kept), ""))
	return text[strings.LastIndex(text, "\n")+1:]
}
