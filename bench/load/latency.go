package load

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// Latency holds percentiles in milliseconds, each at most 1% too high.
type Latency struct {
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99.9"`
	Max  float64 `json:"max"`
}

// precisionBits gives each power of two 128 buckets.
const precisionBits = 7

// A Histogram counts durations in constant memory. It is safe for concurrent use.
type Histogram struct {
	buckets [64 << precisionBits]atomic.Int64
}

// Add counts one duration.
func (h *Histogram) Add(duration time.Duration) {
	nanoseconds := uint64(max(duration, 0))
	shift := max(bits.Len64(nanoseconds)-precisionBits-1, 0)
	h.buckets[shift<<precisionBits+int(nanoseconds>>shift)].Add(1)
}

// Latency returns the percentiles, which are zero if nothing was counted.
func (h *Histogram) Latency() Latency {
	return Latency{P50: h.quantile(0.5), P99: h.quantile(0.99), P999: h.quantile(0.999), Max: h.quantile(1)}
}

func (h *Histogram) quantile(share float64) float64 {
	var total int64
	for i := range h.buckets {
		total += h.buckets[i].Load()
	}
	rank := int64(math.Ceil(share * float64(total)))
	for i := range h.buckets {
		rank -= h.buckets[i].Load()
		if rank <= 0 {
			shift := max(i>>precisionBits-1, 0)
			return Milliseconds(time.Duration((i-shift<<precisionBits+1)<<shift - 1))
		}
	}
	return 0
}

// Milliseconds converts a duration to the unit in which results give times.
func Milliseconds(duration time.Duration) float64 { return float64(duration.Microseconds()) / 1000 }
