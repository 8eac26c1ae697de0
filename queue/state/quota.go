package state

import (
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// LimitProject sets how many bytes a project may hold. Zero means no limit. It fills in the result's Project.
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
	s.result.Project = new(s.project.describe(s.project.totals))
}

// usedBytes is what counts toward the project's max_bytes: its messages, and the records that quota_records.go lists.
func (p *project) usedBytes() int64 { return p.totals.bytes + p.records.bytes + p.fanOut.bytes }

// checkGrowth returns a refusal if the project has no room for some more bytes.
func (p *project) checkGrowth(bytes int64) *problem.Refusal {
	if p.maxBytes == 0 || bytes <= 0 || p.usedBytes()+bytes <= p.maxBytes {
		return nil
	}
	advice := "consume or purge some, the dead included, or have max_bytes raised"
	if p.records.bytes > 0 {
		return problem.Refuse(problem.CodeProjectFull,
			"project %q holds %d bytes and may hold %d, so %d more do not fit; %d are in schedules, SQS queues, checkpoints and "+
				"the answers of the last 24 hours, and the rest in messages; %s",
			p.name, p.usedBytes(), p.maxBytes, bytes, p.records.bytes, advice)
	}
	// A schedule stores this text as its last error, so in format 2 it must not change.
	return problem.Refuse(problem.CodeProjectFull, "project %q holds %d bytes and may hold %d, so %d more do not fit; %s",
		p.name, p.usedBytes(), p.maxBytes, bytes, advice)
}

// A Project describes a project that has been used, or has a limit.
type Project struct {
	Name string
	// Totals counts the project's messages. Its Bytes is all that counts toward MaxBytes.
	Totals   Counts
	MaxBytes int64
}

// describe takes the counts of the project's messages.
func (p *project) describe(messages counters) Project {
	totals := messages.counts()
	totals.Bytes += p.records.bytes
	return Project{Name: p.name, Totals: totals, MaxBytes: p.maxBytes}
}

// Project describes the view's project, even if it has never been used.
func (v *View) Project() Project { return v.project().describe(v.projectTotals()) }

// Projects is a page of projects, sorted by name.
type Projects struct {
	Projects []Project
	// Next is the after of the following page. It is empty on the last page.
	Next string
}

// Projects returns up to limit of the cluster's projects, after a name.
func (v *View) Projects(after string, limit int) (page Projects) {
	for p := range projectsAfter(v.stored, after) {
		if len(page.Projects) == limit {
			page.Next = page.Projects[limit-1].Name
			break
		}
		messages := v.machine.Read(v.stored, p.name, v.now).projectTotals()
		page.Projects = append(page.Projects, p.describe(messages))
	}
	return page
}
