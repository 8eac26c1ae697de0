package state

import (
	"iter"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// A project holds what its queues share: counters that never go back, and a
// lower bound on each kind of deadline, which is also where a scan for it
// starts, so that none wades through deleted keys.
type project struct {
	name       string
	lastBlock  uint64
	lastSerial uint64
	epochs     []epoch
	totals     counters
	// policyVersion counts changes of policy, so that caches can tell.
	policyVersion uint64

	timersDue     int64
	oldestOutcome int64
	// Idempotency keys exist in periods firstKeyPeriod to lastKeyPeriod; the
	// first is zero when there are none.
	firstKeyPeriod, lastKeyPeriod int64
	history                       historySpan

	// tickedAt is when a Tick last swept, and indexedFrom the first event whose subject is in tableEventSubject.
	tickedAt    int64
	indexedFrom uint64
	// schedulesDue is by the wall clocks.
	windowsDue, schedulesDue int64
	schedules                int64
	// priorities has a bit for each that a ranked message has had, and bound means that there are bindings.
	priorities  uint16
	hasBindings bool
	// maxBytes limits the bytes of its messages, unless it is zero.
	maxBytes int64
	// lastDeclaration numbers the versions of declarations, and move tasks. tasks lists the queues whose task runs.
	lastDeclaration uint64
	tasks           []string

	changed    bool
	firstTimer dueEntry
}

func newProject(name string) *project {
	return &project{name: name, history: historySpan{first: 1, next: 1}}
}

func (p *project) Fields(c *pack.Codec) {
	pack.Uint(c, &p.lastBlock)
	pack.Uint(c, &p.lastSerial)
	pack.Records(c, &p.epochs)
	p.totals.Fields(c)
	pack.Uint(c, &p.policyVersion)
	pack.Int(c, &p.timersDue)
	pack.Int(c, &p.oldestOutcome)
	pack.Int(c, &p.firstKeyPeriod)
	pack.Int(c, &p.lastKeyPeriod)
	p.history.Fields(c)
	if c.Since(2, p.tickedAt != 0 || p.indexedFrom != 0 || p.windowsDue != 0 || p.schedules != 0 || p.priorities != 0 || p.hasBindings || p.maxBytes != 0 ||
		p.lastDeclaration != 0) {
		pack.Int(c, &p.tickedAt)
		pack.Uint(c, &p.indexedFrom)
		pack.Int(c, &p.windowsDue)
		pack.Int(c, &p.schedulesDue)
		pack.Int(c, &p.schedules)
		pack.Uint(c, &p.priorities)
		pack.Bool(c, &p.hasBindings)
		pack.Int(c, &p.maxBytes)
		pack.Uint(c, &p.lastDeclaration)
		pack.List(c, &p.tasks, pack.String)
	}
}

// due returns when the project next needs a Tick, or zero.
func (p *project) due(retention time.Duration) int64 {
	return earlier(earlier(earlier(p.timersDue, p.windowsDue), p.outcomesDue()), earlier(p.keysDue(), p.history.due(retention)))
}

func loadProject(stored log.Reader, name string) *project {
	p := newProject(name)
	load(stored, projectKey(nil, name), p)
	return p
}

func eachProject(stored log.Reader) iter.Seq[*project] { return projectsAfter(stored, "") }

func projectsAfter(stored log.Reader, after string) iter.Seq[*project] {
	return func(yield func(*project) bool) {
		prefix := key(projectKey(nil, ""))
		it := stored.Range(key(projectKey(nil, after)).tag(0), prefix.end())
		defer it.Close()
		for ok := it.First(); ok; ok = it.Next() {
			p := newProject(string(it.Key()[len(prefix):]))
			mustDecode(it.Value(), p)
			if !yield(p) {
				return
			}
		}
	}
}
