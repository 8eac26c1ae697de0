package queue

import (
	"context"
	"math"

	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// VisitRuleMakers calls visit for each schedule and binding that the caller could list: in its own project, or for an
// admin in all projects. It reads this node's copy of the state, so it does not wait for a leader.
func (s *Service) VisitRuleMakers(ctx context.Context, caller Caller, visit func(project string, rule state.RuleMaker)) error {
	if err := caller.may(role.Manage).err; err != nil {
		return err
	}
	projects := []state.Project{{Name: caller.Project}}
	if caller.Role == role.Admin {
		s.view(caller.Project, 0, func(v *state.View) { projects = v.Projects("", math.MaxInt).Projects })
	}
	for _, project := range projects {
		err := s.scanTurns.run(ctx, project.Name, "rule makers", func() {
			s.view(project.Name, 0, func(v *state.View) {
				for rule := range v.RuleMakers(caller.Send, caller.Receive) {
					visit(project.Name, rule)
				}
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
