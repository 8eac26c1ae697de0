package bus

import "time"

const (
	// idleLifetime is how long a subscription lasts with no poll open.
	idleLifetime = 30 * time.Second
	// absentAfter is how long a poll that was cut has to come back.
	absentAfter = time.Second
	// busyAfter is how long a group member still counts as free after its poll is
	// answered. Without it, each poll of a quick member would be announced to every node.
	busyAfter = 25 * time.Millisecond
)

// An availability says how ready a subscription is for a message, the best first.
type availability uint32

const (
	free   availability = iota // a member of a group that is waiting for a message
	busy                       // anyone else who is present
	absent                     // its poll was cut and has not come back
)

// presence is what a subscription's availability and lifetime follow from.
type presence struct {
	open, waiting int    // polls in progress, and those of them that have nothing yet
	opened        uint64 // polls so far
	closedAt      time.Time
	waitedAt      time.Time // when a poll last stopped waiting
	cutAt         time.Time // zero unless the latest poll was cut

	timer *time.Timer
	due   time.Time // when timer fires; zero if it is not set
}

func (s *subscription) availability() availability { return availability(s.route.availability.Load()) }

// updateAvailability brings the availability up to date, and sets the timer for the next change
// that time alone would make. It needs mu.
func (s *subscription) updateAvailability(now time.Time) (pending routeSync) {
	if s.ended != nil {
		return nil
	}
	passed := func(moment time.Time) bool {
		if !now.Before(moment) {
			return true
		}
		// A timer that is set too early only causes another update, so most polls leave it alone.
		if s.due.IsZero() || moment.Before(s.due) {
			s.due = moment
			s.timer.Reset(moment.Sub(now))
		}
		return false
	}
	current := busy
	switch {
	case s.open == 0 && passed(s.closedAt.Add(idleLifetime)):
		return s.endLocked(errSubscriptionGone)
	case s.open == 0 && !s.cutAt.IsZero():
		if passed(s.cutAt.Add(absentAfter)) {
			current = absent
		}
	case s.route.Group != "" && (s.waiting > 0 || !passed(s.waitedAt.Add(busyAfter))):
		current = free
	}
	if availability(s.route.availability.Swap(uint32(current))) == current {
		return nil
	}
	if current == absent {
		for _, p := range s.buffer.messages[max(s.maxCursor, s.buffer.removed)-s.buffer.removed:] {
			s.withdraw(p, errReceiverAbsent)
		}
	}
	s.bus.mu.RLock()
	defer s.bus.mu.RUnlock()
	return s.bus.syncRoute(&s.route)
}

func (s *subscription) onTimer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.due = time.Time{}
	s.updateAvailability(time.Now())
}

// cut notes that a stream broke between two of its polls.
func (s *subscription) cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == 0 && s.cutAt.IsZero() {
		s.cutAt = time.Now()
		s.updateAvailability(s.cutAt)
	}
}
