package library

import (
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// NewLogger passes the library's lines on at debug level. It complains of
// each attempt to reach a node that is down; what changed is logged here instead.
func NewLogger(logger *slog.Logger) hclog.Logger {
	adapter := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	adapter.RegisterSink(librarySink{logger.WithGroup("raft")}) // it has a field of its own named "time"
	return adapter
}

type librarySink struct{ logger *slog.Logger }

func (s librarySink) Accept(_ string, _ hclog.Level, message string, arguments ...any) {
	s.logger.Debug("raft: "+message, arguments...)
}
