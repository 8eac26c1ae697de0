package native

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft"
)

func ShowCluster(c *rest.Call) error {
	status := c.Node.Status(c.Ctx)
	shown := wire.Cluster{ID: status.ID, Leader: status.Leader, Node: status.Node, Time: c.ShownTime(status.Time), Format: status.Format}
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
	return c.AnswerJSON(http.StatusOK, shown)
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

func AddNode(c *rest.Call) error {
	var member wire.Member
	if c.Decode(&member); member.ID == "" || member.Address == "" {
		c.Fail(problem.Invalid(`the body needs the fields "id" and "address"`))
	}
	if c.Err != nil {
		return c.Err
	}
	if err := c.Node.AddMember(c.Ctx, member.ID, member.Address); err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusCreated, member)
}

func RemoveNode(c *rest.Call) error {
	if err := c.Node.RemoveMember(c.Ctx, c.Param(0)); err != nil {
		return err
	}
	return c.NoContent()
}

func Upgrade(c *rest.Call) error {
	format, err := c.Node.Upgrade(c.Ctx)
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, wire.Upgraded{Format: format})
}

func Verify(c *rest.Call) error {
	verified, err := c.Node.Verify(c.Ctx)
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, wire.Verified{Equal: verified.Equal, Index: verified.Index, Digests: verified.Digests, Missing: verified.Missing})
}

func Backup(c *rest.Call) error {
	if c.ReceiveFrom(">"); c.Err != nil {
		return c.Err
	}
	err := c.Node.Backup(c.Ctx, download{c, "busq.backup"})
	if err != nil && c.Writer.Written() {
		c.Logger.Warn("a backup broke off", "error", err)
		panic(http.ErrAbortHandler) // the only way to keep a part from looking whole
	}
	return err
}

// A download begins its answer at the first write, so that an error before that
// still gets its own status.
type download struct {
	call     *rest.Call
	filename string
}

func (d download) Write(data []byte) (int, error) {
	if err := d.call.Ctx.Err(); err != nil {
		return 0, err
	}
	if !d.call.Writer.Written() {
		d.call.Header().Set("Content-Disposition", `attachment; filename="`+d.filename+`"`)
		d.call.Begin(http.StatusOK, []string{"application/octet-stream"})
	}
	return d.call.Write(data)
}
