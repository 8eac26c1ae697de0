package stats

import "math/bits"

// A distribution has a bin for each time under 16 ms, and from there on eight bins for each doubling. The middle of a
// bin is therefore within a sixteenth of any time in it.
const (
	binsPerDoubling = 8
	// exactBits is the number of leading bits by which times are told apart.
	exactBits = 4
	// longestBits gives the longest time that is told apart from longer ones, which is about two years.
	longestBits = 36
	bins        = (longestBits - exactBits + 2) * binsPerDoubling
)

// Percentiles are the median and the 99th percentile of some times, in milliseconds. They are zero if there were none.
type Percentiles struct{ P50, P99 int64 }

func (p Percentiles) atLeast(other Percentiles) Percentiles {
	return Percentiles{P50: max(p.P50, other.P50), P99: max(p.P99, other.P99)}
}

// A distribution counts one minute's times.
type distribution struct {
	total             uint64
	shortest, longest int64
	counts            [bins]uint32
}

func binOf(millis int64) int {
	millis = min(millis, 1<<longestBits-1)
	shift := max(0, bits.Len64(uint64(millis))-exactBits)
	return shift*binsPerDoubling + int(millis>>shift)
}

func middleOf(bin int) int64 {
	shift := max(0, bin/binsPerDoubling-1)
	start := int64(bin-shift*binsPerDoubling) << shift
	return start + 1<<shift/2
}

func (d *distribution) add(millis int64, count uint64) {
	if d.total == 0 || millis < d.shortest {
		d.shortest = millis
	}
	d.longest = max(d.longest, millis)
	d.total += count
	d.counts[binOf(millis)] += uint32(count)
}

func (d *distribution) reset() {
	if d.total != 0 {
		*d = distribution{}
	}
}

func (d *distribution) percentiles() Percentiles {
	return Percentiles{P50: d.percentile(50), P99: d.percentile(99)}
}

// percentile returns the shortest time that at least a percentage of the times do not exceed.
func (d *distribution) percentile(percent uint64) int64 {
	rank := (d.total*percent + 99) / 100
	var seen uint64
	for bin := binOf(d.shortest); bin < bins; bin++ {
		seen += uint64(d.counts[bin])
		if seen >= rank {
			return min(max(middleOf(bin), d.shortest), d.longest)
		}
	}
	return d.longest
}
