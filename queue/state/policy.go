package state

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// MaxPolicies bounds the policies of one project.
const MaxPolicies = 1000

// A Policy sets some rules for the queues under a pattern. A field that is nil takes
// its value from a less specific policy. A limit of zero is no limit.
type Policy struct {
	Pattern          string
	DefaultExpiry    *time.Duration
	MaxAttempts      *int64
	RetryDelay       *time.Duration
	MaxRetryDelay    *time.Duration
	MaxMessages      *int64
	Ordered          *bool
	MaxLocked        *int64         `format:"2"`
	Rate             *Rate          `format:"2"`
	Paused           *bool          `format:"2"`
	MaxPayload       *int64         `format:"2"`
	CopyOnly, Retain *bool          `format:"2"`
	MaxRun           *time.Duration `format:"3"`
}

// Fields lists the stored fields.
func (p *Policy) Fields(c *pack.Codec) {
	pack.String(c, &p.Pattern)
	optionalField(c, &p.DefaultExpiry, pack.Int)
	optionalField(c, &p.MaxAttempts, pack.Int)
	optionalField(c, &p.RetryDelay, pack.Int)
	optionalField(c, &p.MaxRetryDelay, pack.Int)
	optionalField(c, &p.MaxMessages, pack.Int)
	optionalField(c, &p.Ordered, pack.Bool)
	usesFormat2 := p.MaxLocked != nil || p.Rate != nil || p.Paused != nil || p.MaxPayload != nil ||
		p.CopyOnly != nil || p.Retain != nil
	if c.Since(2, usesFormat2) {
		optionalField(c, &p.MaxLocked, pack.Int)
		optionalField(c, &p.Rate, rateField)
		optionalField(c, &p.Paused, pack.Bool)
		optionalField(c, &p.MaxPayload, pack.Int)
		optionalField(c, &p.CopyOnly, pack.Bool)
		optionalField(c, &p.Retain, pack.Bool)
	}
	if c.Since(3, p.MaxRun != nil) {
		optionalField(c, &p.MaxRun, pack.Int)
	}
}

// Rules are the settings that apply to one queue, combined from all the policies that match it.
type Rules struct {
	// DefaultExpiry is Never or a duration. Zero means the cluster's default.
	DefaultExpiry time.Duration
	MaxAttempts   int64
	RetryDelay    time.Duration
	MaxRetryDelay time.Duration
	MaxMessages   int64
	Ordered       bool
	MaxLocked     int64 `format:"2"`
	Rate          Rate  `format:"2"`
	Paused        bool  `format:"2"`
	// MaxPayload is the size of the largest payload. Zero means DefaultMaxPayload.
	MaxPayload int64 `format:"2"`
	// CopyOnly stores a push only in the queues that are bound to its subject. Retain makes each push replace the
	// earlier messages of its entity.
	CopyOnly, Retain bool `format:"2"`
	// MaxRun is the longest that one attempt lasts. Zero and Never both mean no limit.
	MaxRun time.Duration `format:"3"`
}

// DefaultMaxPayload is the largest payload of a queue whose policy sets none.
const DefaultMaxPayload = 256 << 10

var defaultRules = Rules{MaxRetryDelay: time.Hour}

// Rests reports whether ready messages are meant to stay in the queue, so that their age is no cause for alarm.
func (r Rules) Rests() bool { return r.Paused || r.Retain }

// expiry returns the expiry of a message whose push names none.
func (r Rules) expiry(settings Settings) time.Duration {
	return cmp.Or(r.DefaultExpiry, settings.DefaultExpiry)
}

// exhausted reports whether a message has used its last attempt.
func (r Rules) exhausted(attempts uint32) bool {
	return r.MaxAttempts > 0 && int64(attempts) >= r.MaxAttempts
}

// retryDelay returns the wait after a number of attempts have failed.
func (r Rules) retryDelay(attempts uint32) time.Duration {
	doublings := max(attempts, 1) - 1
	if r.RetryDelay > r.MaxRetryDelay>>doublings {
		return r.MaxRetryDelay
	}
	return r.RetryDelay << doublings
}

// spreadRetry lengthens a retry delay by up to a fifth, so that messages that failed together are not all retried
// together. The amount is a hash of the message's number, so every node gets the same.
func (s *step) spreadRetry(delay time.Duration, id uint64) time.Duration {
	if !s.format3InForce() {
		return delay
	}
	return spread(delay, id)
}

func spread(delay time.Duration, id uint64) time.Duration {
	// Multiplying by 2^64 divided by the golden ratio spreads consecutive numbers evenly.
	const goldenRatio = 0x9e3779b97f4a7c15
	extra, _ := bits.Mul64(uint64(delay/5), id*goldenRatio)
	return delay + min(time.Duration(extra).Truncate(time.Millisecond), math.MaxInt64-delay)
}

// A policySet is one version of a project's policies. It never changes, so
// readers share it.
type policySet struct {
	version uint64
	sorted  []Policy
	router  subject.Trie[*Policy]
	// affectsRouting means that some policy has copy_only or retain.
	affectsRouting bool
}

func (set *policySet) Fields(c *pack.Codec) { pack.Records(c, &set.sorted) }

// rules combines the policies that match a queue.
func (set *policySet) rules(name string, replayingFormat1 bool) Rules {
	if len(set.sorted) == 0 {
		return defaultRules
	}
	var matching []*Policy
	set.router.Match(name, func(p *Policy) { matching = append(matching, p) })
	rules := defaultRules
	var maxRetryDelay *time.Duration
	for _, p := range slices.Backward(matching) { // the most specific policy comes last, and overrides the others
		override(&rules.DefaultExpiry, p.DefaultExpiry)
		override(&rules.MaxAttempts, p.MaxAttempts)
		override(&rules.RetryDelay, p.RetryDelay)
		maxRetryDelay = cmp.Or(p.MaxRetryDelay, maxRetryDelay)
		override(&rules.MaxMessages, p.MaxMessages)
		override(&rules.Ordered, p.Ordered)
		override(&rules.MaxLocked, p.MaxLocked)
		override(&rules.Rate, p.Rate)
		override(&rules.Paused, p.Paused)
		override(&rules.MaxPayload, p.MaxPayload)
		override(&rules.CopyOnly, p.CopyOnly)
		override(&rules.Retain, p.Retain)
		override(&rules.MaxRun, p.MaxRun)
	}
	if !replayingFormat1 {
		rules.MaxRetryDelay = max(rules.MaxRetryDelay, rules.RetryDelay)
	}
	override(&rules.MaxRetryDelay, maxRetryDelay)
	return rules
}

// override sets a value to *with, unless with is nil.
func override[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}

var noPolicies = new(policySet)

// policiesOf returns the version of a project's policies that its record names.
func (m *Machine) policiesOf(stored log.Reader, p *project) *policySet {
	if p.policyVersion == 0 {
		return noPolicies
	}
	if cached, ok := m.policies.Load(p.name); ok && cached.(*policySet).version == p.policyVersion {
		return cached.(*policySet)
	}
	set := &policySet{version: p.policyVersion}
	load(stored, newKey(p.name, tablePolicies), set)
	for i := range set.sorted {
		policy := &set.sorted[i]
		set.router.Set(policy.Pattern, policy)
		set.affectsRouting = set.affectsRouting || policy.CopyOnly != nil || policy.Retain != nil
	}
	m.policies.Store(p.name, set)
	return set
}

// rules returns a queue's rules, which are cached until a policy or the format changes.
func (s *step) rules(q *queue) Rules {
	if version := s.project.policyVersion + uint64(s.format()); q.rulesVersion != version {
		q.rules = s.policiesOf(s.tx, s.project).rules(q.subject, s.replayingFormat1())
		q.rulesVersion = version
	}
	return q.rules
}

// SetPolicy replaces the policy for a pattern, or removes it.
type SetPolicy struct {
	Policy Policy
	Remove bool
}

func (*SetPolicy) kind() commandKind { return kindSetPolicy }

// Fields lists the fields in the log.
func (p *SetPolicy) Fields(c *pack.Codec) {
	p.Policy.Fields(c)
	pack.Bool(c, &p.Remove)
}

func (p *SetPolicy) apply(s *step) {
	sorted := slices.Clone(s.policiesOf(s.tx, s.project).sorted)
	i, found := slices.BinarySearchFunc(sorted, p.Policy.Pattern, func(have Policy, pattern string) int {
		return cmp.Compare(have.Pattern, pattern)
	})
	if found {
		sorted = slices.Delete(sorted, i, i+1)
	}
	if !p.Remove {
		sorted = slices.Insert(sorted, i, p.Policy)
	}
	if len(sorted) > MaxPolicies {
		s.refuse(problem.CodeInvalidRequest,
			"a project has at most %d policies; delete one, or cover several with a wildcard", MaxPolicies)
		return
	}
	s.put(s.tx, s.scratchKey(tablePolicies), &policySet{sorted: sorted})
	s.project.policyVersion++
	s.result.Effects.RulesChanged = true
	s.result.Effects.RulesPattern = p.Policy.Pattern
}
