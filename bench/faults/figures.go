package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/busq/busq/bench/faults/history"
)

// figures count what a run did. Calls are counted once their history has passed both judges.
type figures struct {
	rounds, histories int
	undecided         int // histories that only conservation could judge
	faults            map[string]int
	neighbours        map[string]int // heavy loads
	features          map[string]int // histories, by their kind
	calls             map[history.Verb]int
	unknown           int // calls
	pushed            int // messages that lanes saw acknowledged
	ledger            int // messages checked byte for byte
	slowestRecovery   time.Duration
}

func (f *figures) count(calls []history.Call) {
	f.histories++
	pushed := map[string]bool{} // a repeated push gives the same ids
	for _, c := range calls {
		f.calls[c.Verb]++
		if c.Result.Unknown {
			f.unknown++
		}
		for _, id := range c.Result.IDs {
			pushed[id] = true
		}
	}
	f.pushed += len(pushed)
}

func sum[K comparable](counts map[K]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

func (f *figures) print(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "rounds, each ending with equal digests\t%d\n", f.rounds)
	printCounts(table, "faults", f.faults)
	printCounts(table, "heavy loads, with no election", f.neighbours)
	fmt.Fprintf(table, "histories judged\t%d\n", f.histories)
	fmt.Fprintf(table, "  by conservation alone, as the search gave up\t%d\n", f.undecided)
	printCounts(table, "calls in them", f.calls)
	fmt.Fprintf(table, "calls of unknown outcome\t%d\n", f.unknown)
	fmt.Fprintf(table, "acknowledged messages in histories\t%d\n", f.pushed)
	fmt.Fprintf(table, "acknowledged messages in the ledger\t%d\n", f.ledger)
	printCounts(table, "histories of features judged", f.features)
	fmt.Fprintf(table, "slowest recovery at the end of a round\t%v\n", f.slowestRecovery.Round(time.Millisecond))
}

func printCounts[K ~string](out io.Writer, title string, counts map[K]int) {
	fmt.Fprintf(out, "%s\t%d\n", title, sum(counts))
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(out, "  %s\t%d\n", name, counts[name])
	}
}
