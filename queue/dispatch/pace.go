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

// A pacer shares out time, as a fairQueue shares out each entry. A caller gets one call into each entry, so while entries
// take 200 ms a worker would finish only five messages a second. If other queues are in use, a slow entry is therefore
// followed by a pause of half its length, in which the heavy flows wait and entries are quick.
type pacer struct {
	// spent is each flow's work in the last entry. plannedAt is that entry's time, or zero once update has judged it.
	spent     map[flowName]int
	plannedAt int64
	// lightMillis is how long an entry without heavy flows takes, which is mostly the distance between nodes.
	lightMillis int64
	// othersCalling is set when a call arrives for a queue that was not heavy in the last entry.
	othersCalling bool

	// paused has the flows that wait until resumeAt. It is nil if there is no pause.
	paused   map[flowName]bool
	resumeAt int64
}

// noteCall records that a call has arrived for a queue or a pattern.
func (p *pacer) noteCall(project, name string) {
	if !p.othersCalling && p.plannedAt != 0 && name != "" {
		small := p.spent[flowName{project: project, name: name}]
		large := p.spent[flowName{project: project, name: name + largeSuffix}]
		p.othersCalling = small+large <= heavyWork
	}
}

// update comes before each plan, and begins or ends a pause. One pause never runs into the next, or calls that are
// larger than the budget could wait for ever.
func (p *pacer) update(now int64) {
	switch {
	case p.paused != nil && now >= p.resumeAt:
		p.paused = nil
	case p.paused == nil && p.plannedAt != 0:
		p.judgeEntry(now, now-p.plannedAt)
	}
	p.plannedAt = 0
	p.othersCalling = false
	clear(p.spent)
}

// judgeEntry begins a pause if heavy flows made the last entry slow while others were calling.
func (p *pacer) judgeEntry(now, took int64) {
	delay := took - p.lightMillis
	heavy := false
	for name, work := range p.spent {
		if work <= heavyWork {
			continue
		}
		heavy = true
		if delay >= slowMillis && p.othersCalling {
			if p.paused == nil {
				p.paused = map[flowName]bool{}
				p.resumeAt = now + min(delay/2, maxPauseMillis)
			}
			p.paused[name] = true
		}
	}
	if !heavy {
		// The estimate rises slowly, so that one light entry which happened to be slow counts for little.
		p.lightMillis = min(took, p.lightMillis+slowMillis/5)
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
