package state

import (
	"iter"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// A project is the record of what one project's queues share: counters that never decrease, and a lower bound on each kind
// of deadline. A scan for deadlines starts at that bound, so that it need not pass over deleted keys.
type project struct {
	name string
	// lastBlock and lastSerial are the numbers of the newest block and the newest lock.
	lastBlock  uint64
	lastSerial uint64
	epochs     []epoch
	totals     counters
	// policyVersion counts the changes of policy, so that caches can tell when they are stale.
	policyVersion uint64

	// timersDue and oldestOutcome are no later than the first entries of tableTimer and tableOutcomes.
	timersDue     int64
	oldestOutcome int64
	keyRuns       keyRuns
	// Idempotency keys from before format 3 exist in the periods from firstKeyPeriod to lastKeyPeriod. The first is zero
	// if there are none.
	firstKeyPeriod, lastKeyPeriod int64
	history                       historySpan

	// tickedAt is when a Tick last swept the project's queues.
	tickedAt int64
	// indexedFrom is the first history event whose subject is listed in tableEventSubject.
	indexedFrom uint64
	// firstFormat3Block and firstFormat3Event are the numbers from which blocks and history events were stored in format 3.
	// They are zero until the project's first command in that format.
	firstFormat3Block, firstFormat3Event uint64
	// windowsDue is no later than the first entry of tableWindows.
	windowsDue int64
	// schedulesDue is no later than the first entry of tableScheduleDue. It is by the wall clocks, not in cluster time.
	schedulesDue int64
	// schedules is the number of schedules.
	schedules int64
	// priorities has a bit for each priority that a message with a rank has ever had.
	priorities  uint16
	hasBindings bool
	// maxBytes is the project's quota, or zero for none.
	maxBytes int64
	// records is what the project's schedules, answers and declarations count toward maxBytes.
	records recordUsage
	// lastDeclaration is the last number given to a version of a declaration, or to a move task.
	lastDeclaration uint64
	// tasks lists the queues that have a running move task.
	tasks []string

	// cancelLine has the families whose children are being cancelled.
	cancelLine cancelLine

	// fanOut says how many copies of a wide push are still to be stored. loadedFanOut caches that push, and is not stored.
	fanOut       fanOutProgress
	loadedFanOut *loadedFanOut

	// changed means that the next Flush must write the record. It is not stored.
	changed bool
	// firstTimer is where the last Tick found tableTimer to begin. It is not stored.
	firstTimer dueEntry
	// held has the events that the present entry has yet to store.
	held heldEvents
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
	usesFormat2 := p.tickedAt != 0 || p.indexedFrom != 0 || p.windowsDue != 0 || p.schedules != 0 || p.priorities != 0 ||
		p.hasBindings || p.maxBytes != 0 || p.lastDeclaration != 0
	if c.Since(2, usesFormat2) {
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
	if c.Since(3, p.records != recordUsage{} || p.keyRuns != keyRuns{} || p.fanOut.queuesLeft != 0) {
		p.records.Fields(c)
		p.keyRuns.Fields(c)
		p.fanOut.Fields(c)
	}
	if c.Since(3, p.firstFormat3Block != 0) {
		pack.Uint(c, &p.firstFormat3Block)
		pack.Uint(c, &p.firstFormat3Event)
	}
	if c.Since(3, !p.cancelLine.empty()) {
		p.cancelLine.Fields(c)
	}
}

// due returns when the project next needs a Tick, or zero.
func (p *project) due(retention time.Duration) int64 {
	due := earlier(p.timersDue, p.windowsDue)
	due = earlier(due, p.fanOut.since)
	due = earlier(due, p.cancelLine.since)
	due = earlier(due, p.outcomesDue())
	due = earlier(due, p.keyPeriodsDue())
	due = earlier(due, p.keyRuns.due())
	return earlier(due, p.history.due(retention))
}

func loadProject(stored log.Reader, name string) *project {
	p := newProject(name)
	load(stored, projectKey(nil, name), p)
	return p
}

func eachProject(stored log.Reader) iter.Seq[*project] { return projectsAfter(stored, "") }

// projectsAfter yields the stored projects whose names sort after a given one.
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
