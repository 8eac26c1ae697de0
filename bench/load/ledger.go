package load

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"
)

// A numberSet holds message numbers, a bit each.
type numberSet []uint64

// add reports whether the number is new.
func (s *numberSet) add(number int64) bool {
	word := int(number / 64)
	bit := uint64(1) << (number % 64)
	for len(*s) <= word {
		*s = append(*s, 0)
	}
	isNew := (*s)[word]&bit == 0
	(*s)[word] |= bit
	return isNew
}

func (s numberSet) countNotIn(other numberSet) (count int64) {
	for i, word := range s {
		if i < len(other) {
			word &^= other[i]
		}
		count += int64(bits.OnesCount64(word))
	}
	return count
}

// A ledger knows which messages went in and which came out.
type ledger struct {
	size  int
	epoch time.Time
	// issued is the next message's number.
	issued       atomic.Int64
	acknowledged atomic.Int64

	mu sync.Mutex
	in numberSet
	// Every acknowledged message must come out of each outlet once. Consumers share one outlet, and each subscriber has
	// its own.
	outlets []*outlet

	// An outlet whose count reaches wakeAt signals on woken. One goroutine waits at a time.
	wakeAt atomic.Int64
	woken  chan struct{}
}

// An outlet is one place where messages come out, with the numbers of those that have.
type outlet struct {
	count atomic.Int64
	mu    sync.Mutex
	out   numberSet
}

func newLedger(size int) *ledger {
	return &ledger{size: size, epoch: time.Now(), woken: make(chan struct{}, 1)}
}

func (l *ledger) now() time.Duration { return time.Since(l.epoch) }

func (l *ledger) newOutlet() *outlet {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outlets = append(l.outlets, &outlet{})
	return l.outlets[len(l.outlets)-1]
}

func (l *ledger) acknowledge(first int64, count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range int64(count) {
		l.in.add(first + i)
	}
	l.acknowledged.Add(int64(count))
}

// receive records a message that came out, and returns its stamp.
func (l *ledger) receive(o *outlet, payload []byte) (number int64, due time.Duration, _ error) {
	number, due, intact := readStamp(payload, l.size)
	if !intact || number >= l.issued.Load() {
		return 0, 0, fmt.Errorf("a message came out that never went in, or was changed: %.60q", payload)
	}
	o.mu.Lock()
	isNew := o.out.add(number)
	o.mu.Unlock()
	if !isNew {
		return 0, 0, fmt.Errorf("message %d came out twice", number)
	}
	if o.count.Add(1) == l.wakeAt.Load() {
		select {
		case l.woken <- struct{}{}:
		default:
		}
	}
	return number, due, nil
}

// received is the count of the outlet that is furthest behind.
func (l *ledger) received() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.outlets) == 0 {
		return 0
	}
	least := int64(math.MaxInt64)
	for _, o := range l.outlets {
		least = min(least, o.count.Load())
	}
	return least
}

// missing returns how many acknowledged messages have not come out of the outlet that lacks the most.
func (l *ledger) missing() (most int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range l.outlets {
		o.mu.Lock()
		most = max(most, l.in.countNotIn(o.out))
		o.mu.Unlock()
	}
	return most
}

// await returns once every outlet has had count messages.
func (l *ledger) await(ctx context.Context, count int64) error {
	l.wakeAt.Store(count)
	for l.received() < count {
		select {
		case <-l.woken:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// settle returns once every acknowledged message has come out.
func (l *ledger) settle(ctx context.Context) error {
	// Counts alone will not do, since a message whose call failed may come out as well.
	for count := l.acknowledged.Load(); ; count++ {
		if err := l.await(ctx, count); err != nil || l.missing() == 0 {
			return err
		}
	}
}
