package runner

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Table prints a Markdown table row by row, so that a long benchmark shows each figure as soon as it has it.
type Table struct{ out io.Writer }

// NewTable prints the heading of a table, after an empty line.
func NewTable(out io.Writer, columns ...string) Table {
	table := Table{out: out}
	fmt.Fprintln(out)
	table.Row(columns...)
	table.Row(slices.Repeat([]string{"---"}, len(columns))...)
	return table
}

// Row prints one row.
func (t Table) Row(cells ...string) { fmt.Fprintf(t.out, "| %s |\n", strings.Join(cells, " | ")) }

// Commas writes a count with commas between its thousands.
func Commas(count int64) string { return humanize.Comma(count) }

// Number writes a measurement, with a decimal place only if it is below 10.
func Number(value float64) string {
	if value < 10 {
		return fmt.Sprintf("%.1f", value)
	}
	return Commas(int64(value + 0.5))
}

// Mebibytes writes a size in whole MiB.
func Mebibytes(bytes int64) string { return Commas(bytes>>20) + " MiB" }

// Seconds writes a duration in seconds, with two decimal places.
func Seconds(duration time.Duration) string { return fmt.Sprintf("%.2f s", duration.Seconds()) }
