// Package progress draws progress bars on standard error. It draws nothing unless that is a terminal.
package progress

import (
	"cmp"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Unknown is the total of work whose size is not known.
const Unknown = -1

const (
	redrawInterval = 100 * time.Millisecond
	barWidth       = 20
)

// A Bar shows how much of some work is done. Its methods never fail: the library reports an error for a count past
// the total, but a total is often only an estimate.
type Bar struct{ bar *progressbar.ProgressBar }

// Visible reports whether bars are drawn.
func Visible() bool { return term.IsTerminal(int(os.Stderr.Fd())) }

// Items starts a bar that counts items. A total of zero hides it.
func Items(label string, total int64) Bar { return start(label, total, false) }

// Bytes starts a bar that counts the bytes that are written to it. A total of zero hides it.
func Bytes(label string, total int64) Bar { return start(label, total, true) }

func start(label string, total int64, inBytes bool) Bar {
	return Bar{bar: progressbar.NewOptions64(cmp.Or(total, Unknown),
		progressbar.OptionShowBytes(inBytes),
		progressbar.OptionSetVisibility(Visible() && total != 0),
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription(label),
		progressbar.OptionSetWidth(barWidth),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(redrawInterval),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish())}
}

// Add counts more work as done.
func (b Bar) Add(n int) { _ = b.bar.Add(n) }

// Set replaces the count of work that is done.
func (b Bar) Set(n int64) { _ = b.bar.Set64(n) }

// Write counts the bytes, and discards them.
func (b Bar) Write(data []byte) (int, error) {
	b.Add(len(data))
	return len(data), nil
}

// Finish removes the bar from the screen.
func (b Bar) Finish() { _ = b.bar.Finish() }
