package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// fileLines is the length of the file that the row push-batch pushes, in batches of the command's own choosing.
const fileLines = 5000

func measureCommandLine(ctx context.Context, b *bench, row string) (float64, error) {
	payload, err := json.Marshal(smallJob)
	if err != nil {
		return 0, err
	}
	busq := func(arguments ...string) error {
		_, err := b.output(ctx, b.binary, arguments...)
		return err
	}
	return b.withTrial(ctx, func(t trial) (float64, error) {
		switch row {
		case "push-serial":
			return t.repeat(1, func() error { return busq("push", t.subject, string(payload)) })
		case "send":
			return t.repeat(1, func() error { return busq("send", t.subject, string(payload)) })
		case "work-1":
			return t.drain(ctx, func(count int) error {
				return busq("work", t.subject, "--count", strconv.Itoa(count), "--", "true")
			})
		case "cancel":
			return t.timeCancels(ctx, func(ctx context.Context, events handlerEvents) error {
				return b.runCommandsUntilCancelled(ctx, t.subject, events)
			})
		case "push-batch":
			file := filepath.Join(b.Data, t.subject+".jsonl")
			defer os.Remove(file)
			if err := os.WriteFile(file, []byte(strings.Repeat(string(payload)+"\n", fileLines)), 0o600); err != nil {
				return 0, err
			}
			rate, err := t.repeat(1, func() error { return busq("push", t.subject, "--file", file) })
			return fileLines * rate, err
		}
		return 0, fmt.Errorf("the command line has no row %s", row)
	})
}
