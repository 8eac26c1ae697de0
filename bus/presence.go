package bus

import "time"

const (
	// idleLifetime is how long a subscription lasts with no poll open.
	idleLifetime = 30 * time.Second
	// absentAfter is how long a subscriber has to come back after its poll was cut, before it counts as absent.
	absentAfter = time.Second
	// busyAfter is how long a group member still counts as free after its poll is answered. Without it, each poll of a
	// quick member would be reported to every node.
	busyAfter = 25 * time.Millisecond
)

// An availability says how ready a subscription is for a message. A lower one is better.
type availability uint32

const (
	free   availability = iota // a member of a group whose poll is waiting for a message
	busy                       // any other subscription that is present
	absent                     // a subscription whose poll was cut and has not come back
)

// presence records a subscription's polls, from which its availability and its lifetime follow.
type presence struct {
	// open counts the polls in progress, and waiting counts those of them that have found no message yet.
	open, waiting int
	// opened counts all the polls so far.
	opened uint64
	// closedAt is when a poll last ended, and waitedAt is when one last stopped waiting.
	closedAt, waitedAt time.Time
	// cutAt is when the latest poll was cut. It is zero if that poll was not cut.
	cutAt time.Time

	timer *time.Timer
	// timerDue is when the timer fires. It is zero if the timer is not set.
	timerDue time.Time
}

func (s *subscription) availability() availability {
	return availability(s.destination.availability.Load())
}

// updateAvailability brings the availability up to date, or ends a subscription that has been idle for too long. It sets
// the timer for the next change that time alone would make. The caller holds s.mu.
func (s *subscription) updateAvailability(now time.Time) pendingSync {
	if s.ended != nil {
		return nil
	}
	current := busy
	if s.open == 0 {
		endsAt := s.closedAt.Add(idleLifetime)
		if !now.Before(endsAt) {
			return s.endLocked(errSubscriptionGone)
		}
		s.wakeAt(endsAt, now)
	}
	switch {
	case s.open == 0 && !s.cutAt.IsZero():
		if absentAt := s.cutAt.Add(absentAfter); now.Before(absentAt) {
			s.wakeAt(absentAt, now)
		} else {
			current = absent
		}
	case s.destination.Group == "":
	case s.waiting > 0:
		current = free
	case now.Before(s.waitedAt.Add(busyAfter)):
		current = free
		s.wakeAt(s.waitedAt.Add(busyAfter), now)
	}
	if current == s.availability() {
		return nil
	}
	s.destination.availability.Store(uint32(current))
	if current == absent {
		for _, m := range s.buffer.after(s.maxCursor) {
			s.withdraw(m, errReceiverAbsent)
		}
	}
	s.bus.mu.RLock()
	defer s.bus.mu.RUnlock()
	return s.bus.tellPeers(&s.destination)
}

// wakeAt makes the timer fire no later than a moment. A timer that fires too early only causes another update, so most
// polls can leave it as it is.
func (s *subscription) wakeAt(moment, now time.Time) {
	if s.timerDue.IsZero() || moment.Before(s.timerDue) {
		s.timerDue = moment
		s.timer.Reset(moment.Sub(now))
	}
}

func (s *subscription) onTimer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timerDue = time.Time{}
	s.updateAvailability(time.Now())
}

// cut records that a stream broke between two of its polls.
func (s *subscription) cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == 0 && s.cutAt.IsZero() {
		s.cutAt = time.Now()
		s.updateAvailability(s.cutAt)
	}
}
