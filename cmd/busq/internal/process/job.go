package process

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/payload"
)

// HopsVariable passes a request's hop count through a command to any busq that it runs, so that two repliers cannot
// call each other for ever.
const HopsVariable = "BUSQ_HOPS"

// maxMetaVariableBytes bounds BUSQ_META. Linux refuses to start a program that has a variable of over 128 KiB, and
// the attributes of a message that was sent through SQS can be larger than that.
const maxMetaVariableBytes = 120 << 10

// A job is one message, in the form in which the command gets it.
type job struct {
	subject string
	input   []byte
	meta    map[string]string
	// variables are the NAME=VALUE pairs that only this kind of message has.
	variables []string
}

func jobOfMessage(m client.Message) job {
	input, binary := m.Bytes()
	if !binary {
		input = append(client.Bytes(m.Payload), '\n')
	}
	expiresAt := ""
	if m.ExpiresAt != nil {
		expiresAt = wire.Time{Time: *m.ExpiresAt}.String()
	}
	runUntil := ""
	if !m.RunUntil.IsZero() {
		runUntil = wire.Time{Time: m.RunUntil}.String()
	}
	var children []byte
	if m.Children != nil {
		children = payload.Encode(m.Children)
	}
	return job{subject: m.Subject, input: input, meta: m.Meta, variables: []string{
		"BUSQ_MESSAGE_ID=" + m.ID,
		"BUSQ_ATTEMPTS=" + strconv.Itoa(m.Attempts),
		"BUSQ_EXPIRES_AT=" + expiresAt,
		"BUSQ_RUN_UNTIL=" + runUntil,
		"BUSQ_PROGRESS=" + string(m.LastProgress),
		"BUSQ_PARENT=" + m.Parent,
		"BUSQ_CHILDREN=" + string(children),
		"BUSQ_BINARY=" + strconv.FormatBool(binary),
		"BUSQ_PRIORITY=" + strconv.Itoa(m.Priority),
		"BUSQ_BY=" + m.By,
		"BUSQ_ORIGIN=" + m.Origin,
		"BUSQ_ENTITY=" + strings.ReplaceAll(m.Entity, "\x00", "\ufffd"), // A variable cannot hold a NUL.
	}}
}

// environment returns the command's variables. Meta that is too large for BUSQ_META is also written to a temporary
// file, which BUSQ_META_FILE names and removeFiles removes.
func (j job) environment() (variables []string, removeFiles func(), err error) {
	meta := []byte("{}")
	if len(j.meta) > 0 {
		meta = payload.Encode(j.meta)
	}
	metaFile := ""
	removeFiles = func() {}
	if len(meta) > maxMetaVariableBytes {
		metaFile, err = writeTemporary(meta)
		if err != nil {
			return nil, nil, fmt.Errorf("writing BUSQ_META_FILE: %w", err)
		}
		removeFiles = func() { os.Remove(metaFile) }
		meta = payload.Encode(entriesThatFit(j.meta))
	}
	common := []string{"BUSQ_SUBJECT=" + j.subject, "BUSQ_META=" + string(meta), "BUSQ_META_FILE=" + metaFile}
	return slices.Concat(os.Environ(), j.variables, common), removeFiles, nil
}

// entriesThatFit returns as many entries of the meta as BUSQ_META holds, the shortest first.
func entriesThatFit(meta map[string]string) map[string]string {
	names := slices.Sorted(maps.Keys(meta))
	slices.SortStableFunc(names, func(a, b string) int { return len(meta[a]) - len(meta[b]) })
	fitting := map[string]string{}
	size := 0
	for _, name := range names {
		size += len(payload.Encode(map[string]string{name: meta[name]}))
		if size > maxMetaVariableBytes {
			break
		}
		fitting[name] = meta[name]
	}
	return fitting
}

// writeTemporary writes a new file that only this user can read, and returns its path.
func writeTemporary(content []byte) (string, error) {
	file, err := os.CreateTemp("", "busq-meta-")
	if err != nil {
		return "", err
	}
	_, writeErr := file.Write(content)
	if err := errors.Join(writeErr, file.Close()); err != nil {
		os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}
