package api

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/raft"
)

var memberFields = fields{"id!", "address!"}

func (a *API) showCluster(c *call) error {
	status := a.node.Status(c.ctx)
	shown := wire.Cluster{ID: status.ID, Leader: status.Leader, Node: status.Node, Time: c.shownTime(status.Time), Format: status.Format}
	for _, member := range status.Members {
		node := shownNode(member)
		if n, sum := node.Counters, &shown.Counters; n != nil {
			*sum = wire.Counters{
				Calls: sum.Calls + n.Calls, Errors: sum.Errors + n.Errors, Pushed: sum.Pushed + n.Pushed, Taken: sum.Taken + n.Taken,
				Locked: sum.Locked + n.Locked, Deleted: sum.Deleted + n.Deleted, Released: sum.Released + n.Released, Sent: sum.Sent + n.Sent,
			}
		}
		shown.Nodes = append(shown.Nodes, node)
	}
	return c.answerWith(http.StatusOK, shown)
}

func shownNode(m raft.Member) wire.Node {
	node := wire.Node{
		ID: m.Name, URL: m.URL, Address: m.Address, Role: m.Role, Reachable: m.Reachable,
		Applied: m.Applied, Lag: m.Lag, Version: m.Version, StartedAt: wire.TimeOf(m.StartedAt), MaxFormat: m.MaxFormat,
	}
	if m.Reachable {
		node.Disk = &wire.Disk{UsedBytes: m.DiskUsed, FreeBytes: m.DiskFree, Full: m.DiskFull}
	}
	if counters := new(wire.Counters); json.Unmarshal(m.Extra, counters) == nil {
		node.Counters = counters
	}
	return node
}

func (a *API) addNode(c *call) error {
	var member wire.Member
	c.envelope(memberFields, func(r *reader, field string) {
		if field == "id" {
			member.ID = r.text()
		} else {
			member.Address = r.text()
		}
	})
	if c.err != nil {
		return c.err
	}
	if err := a.node.AddMember(c.ctx, member.ID, member.Address); err != nil {
		return err
	}
	return c.answerWith(http.StatusCreated, member)
}

func (a *API) removeNode(c *call) error {
	if err := a.node.RemoveMember(c.ctx, c.param(0)); err != nil {
		return err
	}
	return c.noContent()
}

func (a *API) upgrade(c *call) error {
	format, err := a.node.Upgrade(c.ctx)
	if err != nil {
		return err
	}
	return c.answerWith(http.StatusOK, wire.Upgraded{Format: format})
}

func (a *API) verify(c *call) error {
	verified, err := a.node.Verify(c.ctx)
	if err != nil {
		return err
	}
	return c.answerWith(http.StatusOK, wire.Verified{Equal: verified.Equal, Index: verified.Index, Digests: verified.Digests, Missing: verified.Missing})
}

func (a *API) backup(c *call) error {
	if c.receiveFrom(">"); c.err != nil {
		return c.err
	}
	err := a.node.Backup(c.ctx, download{c, "busq.backup"})
	if err != nil && c.writer.Written() {
		a.logger.Warn("a backup broke off", "error", err)
		panic(http.ErrAbortHandler) // the only way to keep a part from looking whole
	}
	return err
}

// A download begins its answer at the first write, so that an error before that
// still gets its own status.
type download struct {
	call     *call
	filename string
}

func (d download) Write(data []byte) (int, error) {
	if err := d.call.ctx.Err(); err != nil {
		return 0, err
	}
	if !d.call.writer.Written() {
		d.call.header().Set("Content-Disposition", `attachment; filename="`+d.filename+`"`)
		d.call.begin(http.StatusOK, []string{"application/octet-stream"})
	}
	return d.call.Write(data)
}

func (a *API) health(c *call) error {
	if a.node.Removed() {
		return problem(wire.CodeUnavailable, "this node has been removed from its cluster; call another, and stop this one")
	}
	return c.answer(http.StatusOK, newBuffer().raw(`{"ok":true}`))
}

func (a *API) readiness(c *call) error {
	readiness := a.node.Readiness()
	routed := a.checkRoutes(readiness.Ready)
	shown := wire.Readiness{Ready: readiness.Ready && routed.OK, Missing: readiness.Missing}
	var faults []string
	for _, check := range append(readiness.Checks, routed) {
		shown.Checks = append(shown.Checks, wire.Check{Name: check.Name, OK: check.OK, Detail: check.Detail})
		if !check.OK {
			faults = append(faults, check.Name+": "+check.Detail)
		}
	}
	if shown.Ready {
		return c.answerWith(http.StatusOK, shown)
	}
	body, err := json.Marshal(struct {
		*wire.Problem
		wire.Readiness
	}{problem(wire.CodeUnavailable, "this node is not ready (%s)", strings.Join(faults, "; ")), shown})
	if err != nil {
		return err
	}
	c.header().Set("Retry-After", "1")
	c.respond(http.StatusServiceUnavailable, problemType, append(body, '\n'))
	return nil
}

// checkRoutes holds back a node that has just started until it knows who listens
// on the others. Once passed it stays so, lest another's restart unready this one.
func (a *API) checkRoutes(joined bool) raft.Check {
	known, reachable := a.bus.Stats().Peers, a.node.Stats().Reachable-1
	if known < reachable && !a.routed.Load() {
		return raft.Check{Name: "bus", Detail: fmt.Sprintf("routes exchanged with %d of %d peers", known, reachable)}
	}
	if joined {
		a.routed.Store(true)
	}
	return raft.Check{Name: "bus", OK: true}
}
