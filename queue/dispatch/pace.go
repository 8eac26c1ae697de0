package dispatch

const (
	// A flow is heavy if it has more than heavyWork in one entry.
	heavyWork = 64
	// An entry is slow if heavy flows made it take slowMillis longer than a light one.
	slowMillis     = 25
	maxPauseMillis = 250
	// pausedShare divides the budget for catching up during a pause.
	pausedShare = 8
)

// A pacer shares time, where a fairQueue shares each entry. A caller gets one call into an entry, so beside entries
// that take 200 ms a worker would finish five messages a second. So if other queues are in use, a slow entry is
// followed by a pause of half its length, in which the heavy flows wait and entries are quick.
type pacer struct {
	// spent is each flow's work in the last entry, and plannedAt that entry's time, or zero once it has been weighed.
	spent     map[flowName]int
	plannedAt int64
	// lightMillis is how long an entry without heavy flows takes, which is mostly the distance between nodes.
	lightMillis int64
	// bystander is set when a call arrives for a queue that was not heavy in the last entry.
	bystander bool

	// paused wait until resumeAt.
	paused   map[flowName]bool
	resumeAt int64
}

// noteCall takes a call's queue or pattern.
func (p *pacer) noteCall(project, name string) {
	if !p.bystander && p.plannedAt != 0 && name != "" {
		p.bystander = p.spent[flowName{project, name}]+p.spent[flowName{project, name + largeSuffix}] <= heavyWork
	}
}

// weigh comes before each plan, and begins or ends a pause. One pause never runs into the next, or calls that are
// larger than the budget could wait for ever.
func (p *pacer) weigh(now int64) {
	switch {
	case p.paused != nil && now >= p.resumeAt:
		p.paused = nil
	case p.paused == nil && p.plannedAt != 0:
		p.weighEntry(now, now-p.plannedAt)
	}
	p.plannedAt, p.bystander = 0, false
	clear(p.spent)
}

func (p *pacer) weighEntry(now, took int64) {
	delay, heavy := took-p.lightMillis, false
	for name, work := range p.spent {
		if work <= heavyWork {
			continue
		}
		if heavy = true; delay >= slowMillis && p.bystander {
			if p.paused == nil {
				p.paused, p.resumeAt = map[flowName]bool{}, now+min(delay/2, maxPauseMillis)
			}
			p.paused[name] = true
		}
	}
	if !heavy {
		p.lightMillis = min(took, p.lightMillis+slowMillis/5) // one that met a hiccup counts for little
	}
}

func (p *pacer) spend(name flowName, work int) {
	if p.spent == nil {
		p.spent = map[flowName]int{}
	}
	p.spent[name] += work
}

// holds reports whether an item must wait for the pause to end.
func (p *pacer) holds(name flowName, work int) bool {
	return p.paused != nil && (p.paused[name] || work > commandBudget)
}
