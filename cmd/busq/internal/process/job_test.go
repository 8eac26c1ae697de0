package process

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/busq/busq/cmd/busq/internal/payload"
)

func TestLargeMetaGoesToAFile(t *testing.T) {
	meta := map[string]string{"stack": strings.Repeat("y", 140_000), "trace": "abc"}
	variables, removeFiles, err := job{meta: meta}.environment()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]string{}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	if got := values["BUSQ_META"]; got != `{"trace":"abc"}` {
		t.Errorf("BUSQ_META is %.60s", got)
	}
	if text, err := os.ReadFile(values["BUSQ_META_FILE"]); err != nil || !bytes.Equal(text, payload.Encode(meta)) {
		t.Errorf("the file holds %.60s, %v", text, err)
	}
	removeFiles()
	if _, err := os.Stat(values["BUSQ_META_FILE"]); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file is still there: %v", err)
	}
}
