package check

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// The ways in which a message is not conserved.
var (
	ErrLost     = errors.New("an acknowledged message was lost")
	ErrDoubled  = errors.New("a message was doubled")
	ErrInvented = errors.New("a message appeared that nobody stored")
	ErrTwoLocks = errors.New("a message had two live locks")
)

// conserve follows each message of a lane whose last calls peek at both queues.
// A message has one id and at most one fate; if its push was acknowledged it has
// a fate or is still there; and no two of its locks are live at once.
func conserve(calls []QueueCall) error {
	drafts := map[string]Draft{}
	ids := map[string]string{}
	names := map[string]string{}
	for _, c := range calls {
		for _, draft := range c.Drafts {
			if c.Result.Code == "" {
				drafts[draft.Name] = draft
			}
		}
	}
	for _, c := range calls {
		seen := slices.Clone(c.Result.Messages)
		for i, id := range c.Result.IDs {
			seen = append(seen, Sighting{Name: c.Drafts[i].Name, ID: id})
		}
		for _, s := range seen {
			if _, pushed := drafts[s.Name]; !pushed {
				return fmt.Errorf("%w: %s in the %v", ErrInvented, s.Name, &c)
			}
			if ids[s.Name] == "" && names[s.ID] == "" {
				ids[s.Name] = s.ID
				names[s.ID] = s.Name
			}
			if ids[s.Name] != s.ID {
				return fmt.Errorf("%w: %s has id %s in the %v, but the name or the id was paired otherwise before",
					ErrDoubled, s.Name, s.ID, &c)
			}
		}
	}
	var faults []error
	for name := range ids {
		faults = append(faults, oneFate(calls, drafts[name]), oneLock(calls, name))
	}
	return errors.Join(faults...)
}

func (c *QueueCall) shows(name string) bool {
	return slices.ContainsFunc(c.Result.Messages, func(s Sighting) bool { return s.Name == name })
}

// settles returns the lock under which the call settled the message, or may have.
func (c *QueueCall) settles(name string) (lock string, ok bool) {
	for i, h := range c.Holds {
		refused := c.Result.Code != "" || c.Result.Failed != nil && c.Result.Failed[i]
		if h.Name == name && (c.Repeatable || !refused) {
			return h.Lock, true
		}
	}
	return "", false
}

// oneFate checks that a message ended in at most one way, and that some call explains its end if it is gone.
func oneFate(calls []QueueCall, draft Draft) error {
	// A repeated call gives the same fate again, so fates are a set.
	fates := map[string]bool{}
	explained := draft.Expiry > 0
	deleted := false
	present := false
	for i := range calls {
		c := &calls[i]
		lock, settles := c.settles(draft.Name)
		var fate string
		switch {
		case c.Verb == VerbPeek && c.Queue == draft.Queue:
			present = c.shows(draft.Name)
		case c.Verb == VerbTake && c.shows(draft.Name), c.Verb == VerbRemove && c.Name == draft.Name && c.Result.Code == "":
			fate = c.String()
		case c.Verb == VerbPush && settles:
			fate = "deleted with the push of " + c.Drafts[0].Name
		case c.Verb == VerbReply && settles:
			fate = "answered under " + lock
		case c.Verb == VerbDelete && settles:
			// A delete also succeeds on a message that is gone, so it does not count as a second fate.
			explained = true
			deleted = deleted || c.succeeded() && !c.Result.Failed[slices.Index(c.Holds, Hold{Name: draft.Name, Lock: lock})]
		case c.Verb == VerbPurge && (c.Result.Unknown || c.Result.Count > 0), c.Verb == VerbTake && c.Result.Unknown:
			explained = explained || c.Queue == Both || c.Queue == draft.Queue
		}
		if fate != "" {
			explained = true
			if c.succeeded() {
				fates[fate] = true
			}
		}
	}
	switch {
	case len(fates) > 1:
		return fmt.Errorf("%w: %s has the fates %v", ErrDoubled, draft.Name, fates)
	case present && (deleted || len(fates) > 0):
		return fmt.Errorf("%w: %s is back after its end was acknowledged", ErrDoubled, draft.Name)
	case !present && !explained:
		return fmt.Errorf("%w: %s", ErrLost, draft.Name)
	}
	return nil
}

// oneLock checks that no two locks of a message were live at once.
func oneLock(calls []QueueCall, name string) error {
	// For each lock, begun is the latest moment at which it can have begun, and ended the earliest at which it can have ended.
	begun := map[string]time.Duration{}
	ended := map[string]time.Duration{}
	lower := func(times map[string]time.Duration, lock string, at time.Duration) {
		if old, ok := times[lock]; !ok || at < old {
			times[lock] = at
		}
	}
	for i := range calls {
		c := &calls[i]
		if c.Verb == VerbLock {
			lower(ended, c.Lock, c.after(c.Lease).earliest)
			if c.shows(name) {
				lower(begun, c.Lock, c.End)
			}
		}
		for _, h := range c.Holds {
			if h.Name == name && c.Verb == VerbRelease {
				lower(ended, h.Lock, c.Start)
			} else if h.Name == name && c.Verb == VerbExtend {
				lower(ended, h.Lock, c.after(c.Lease).earliest)
			}
		}
	}
	for one := range begun {
		for other := range begun {
			if one < other && ended[one] > begun[other] && ended[other] > begun[one] {
				return fmt.Errorf("%w: %s, under %s and %s", ErrTwoLocks, name, one, other)
			}
		}
	}
	return nil
}
