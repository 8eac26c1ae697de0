package state

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/busq/busq/log/pack"
)

// A releasedLog is commands that the release applied, and the digest of its state after them.
type releasedLog struct {
	entries []rigEntry
	digest  string
}

type releasedLogs []releasedLog

func (all *releasedLogs) Fields(c *pack.Codec) {
	pack.List(c, all, func(c *pack.Codec, l *releasedLog) {
		pack.String(c, &l.digest)
		pack.List(c, &l.entries, func(c *pack.Codec, e *rigEntry) {
			pack.Int(c, &e.now)
			pack.Bytes(c, &e.command)
			if c.Since(3, e.joins) {
				pack.Bool(c, &e.joins)
			}
		})
	})
}

// lastReleasedFormat is the newest format whose logs have been recorded.
const lastReleasedFormat = 2

// Nodes of two releases apply one log until the upgrade, so their states must agree to the byte. The logs are runs of
// this package's tests, recorded at the release of each format.
func TestEachFormatAppliesAsReleased(t *testing.T) {
	for format := pack.Version; format <= lastReleasedFormat; format++ {
		packed, err := os.ReadFile(fmt.Sprintf("testdata/format%d.logs.gz", format))
		expect(t, "reading", err, nil)
		unpacker, err := gzip.NewReader(bytes.NewReader(packed))
		expect(t, "unpacking", err, nil)
		data, _ := io.ReadAll(unpacker)
		var logs releasedLogs
		expect(t, "decoding", pack.Decode(data, &logs), nil)
		seen := map[commandKind]bool{}
		for i, released := range logs {
			for j, entry := range released.entries {
				var e envelope
				expect(t, "decoding a command", pack.Decode(entry.command, &e), nil)
				expect(t, "a command encodes as it did", bytes.Equal(pack.Encode(&e), entry.command), true)
				seen[e.command.kind()], released.entries[j].format = true, format
			}
			r := newRig(t)
			r.applyBatch(released.entries, i%2 == 0)
			expect(t, fmt.Sprintf("the digest after log %d of format %d", i, format), r.store.Digest(), released.digest)
		}
		if format == pack.MaxVersion { // an unreleased format may add kinds that no log has yet
			expect(t, "kinds of command in the newest logs", len(seen), len(commands))
		}
	}
}

var (
	recordTo = flag.String("record", "", "write the logs of the tests that run to this file; see docs/architecture.md")
	recorded releasedLogs
)

// record keeps a rig's log, if that is wholly in the newest format.
func (r *rig) record() {
	if *recordTo != "" && r.inlineCopyWork == 0 && len(r.entries) > 0 && r.entries[0].format == pack.MaxVersion {
		recorded = append(recorded, releasedLog{r.entries, r.store.Digest()})
	}
}

func writeRecorded() error {
	if *recordTo == "" {
		return nil
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(pack.Encode(&recorded))
	return errors.Join(err, packer.Close(), os.WriteFile(*recordTo, packed.Bytes(), 0o644))
}
