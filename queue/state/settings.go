package state

import (
	"time"

	"github.com/busq/busq/log/pack"
)

// Settings apply to the whole cluster.
type Settings struct {
	// DefaultExpiry is a duration or Never.
	DefaultExpiry time.Duration
	// HistoryRetention is how long history is kept. Zero turns history off.
	HistoryRetention time.Duration
}

var defaultSettings = Settings{DefaultExpiry: Never, HistoryRetention: 24 * time.Hour}

// Fields lists the stored fields.
func (s *Settings) Fields(c *pack.Codec) {
	pack.Int(c, &s.DefaultExpiry)
	pack.Int(c, &s.HistoryRetention)
}

// Configure changes the settings that are not nil, and returns all of them as Result.Settings.
type Configure struct {
	DefaultExpiry, HistoryRetention *time.Duration
}

func (*Configure) kind() commandKind { return kindConfigure }

// Fields lists the fields in the log.
func (f *Configure) Fields(c *pack.Codec) {
	optionalField(c, &f.DefaultExpiry, pack.Int)
	optionalField(c, &f.HistoryRetention, pack.Int)
}

func (f *Configure) apply(s *step) {
	settings := s.Machine.Settings()
	override(&settings.DefaultExpiry, f.DefaultExpiry)
	override(&settings.HistoryRetention, f.HistoryRetention)
	s.put(s.tx, append(s.key[:0], settingsKey...), &settings)
	s.settings.Store(&settings)
	s.result.Settings = settings
	s.result.Effects.RulesChanged = true
}
