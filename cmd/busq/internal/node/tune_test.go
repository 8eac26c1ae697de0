package node

import "testing"

func TestTheHeapGrowsByAFixedAmountUntilItIsLarge(t *testing.T) {
	for liveMiB, percent := range map[uint64]int{0: maxGCPercent, 12: 400, 96: 50, 1000: minGCPercent} {
		if got := gcPercent(liveMiB << 20); got != percent {
			t.Errorf("with %d MiB live it may grow by %d%%, want %d%%", liveMiB, got, percent)
		}
	}
}
