package state

import (
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// LimitProject sets how many bytes of messages a project may hold. Zero is no limit. It gives the Project.
type LimitProject struct{ MaxBytes int64 }

func (*LimitProject) kind() commandKind { return kindLimitProject }

// Fields lists the fields in the log.
func (l *LimitProject) Fields(c *pack.Codec) {
	if c.Since(2, true) {
		pack.Int(c, &l.MaxBytes)
	}
}

func (l *LimitProject) apply(s *step) {
	s.project.maxBytes = l.MaxBytes
	s.result.Project = new(s.project.describe())
}

// checkGrowth says why the project cannot grow by some bytes, or is nil.
func (p *project) checkGrowth(bytes int64) *problem.Refusal {
	if p.maxBytes == 0 || bytes <= 0 || p.totals.bytes+bytes <= p.maxBytes {
		return nil
	}
	return problem.Refuse(problem.CodeProjectFull, "project %q holds %d bytes and may hold %d, so %d more do not fit; consume or purge some, the dead included, or have max_bytes raised",
		p.name, p.totals.bytes, p.maxBytes, bytes)
}

// A Project is one that has been used, or has a limit.
type Project struct {
	Name     string
	Totals   Counts
	MaxBytes int64
}

func (p *project) describe() Project { return Project{p.name, p.totals.counts(), p.maxBytes} }

// Projects is a page of projects, by name.
type Projects struct {
	Projects []Project
	// Next is the following page's after, or empty.
	Next string
}

// Projects returns up to limit of the cluster's projects, after a name.
func (v *View) Projects(after string, limit int) (page Projects) {
	for p := range projectsAfter(v.stored, after) {
		if len(page.Projects) == limit {
			page.Next = page.Projects[limit-1].Name
			break
		}
		page.Projects = append(page.Projects, p.describe())
	}
	return page
}
