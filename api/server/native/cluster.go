package native

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft"
)

// ShowCluster serves GET /v1/cluster.
func ShowCluster(c *rest.Call) error {
	status := c.Node.Status(c.Ctx)
	shown := wire.Cluster{
		ID: status.ID, Leader: status.Leader, Node: status.Node, Time: c.ShownTime(status.Time), Format: status.Format,
	}
	for _, member := range status.Members {
		node := shownNode(member)
		if node.Counters != nil {
			addCounters(&shown.Counters, node.Counters)
		}
		shown.Nodes = append(shown.Nodes, node)
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

func addCounters(sum, node *wire.Counters) {
	sum.Calls += node.Calls
	sum.Errors += node.Errors
	sum.Pushed += node.Pushed
	sum.Taken += node.Taken
	sum.Locked += node.Locked
	sum.Deleted += node.Deleted
	sum.Released += node.Released
	sum.Sent += node.Sent
}

// ListNodes serves GET /v1/nodes.
func ListNodes(c *rest.Call) error {
	status := c.Node.LocalStatus()
	shown := wire.NodeURLs{Node: status.Node}
	for _, member := range status.Members {
		shown.Nodes = append(shown.Nodes, wire.NodeURL{ID: member.Name, URL: member.URL})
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
	counters := new(wire.Counters)
	if err := json.Unmarshal(m.Extra, counters); err == nil {
		node.Counters = counters
	}
	return node
}

// AddNode serves POST /v1/cluster/nodes.
func AddNode(c *rest.Call) error {
	var member wire.Member
	c.Decode(&member)
	if member.ID == "" || member.Address == "" {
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

// RemoveNode serves DELETE /v1/cluster/nodes/{id}.
func RemoveNode(c *rest.Call) error {
	if err := c.Node.RemoveMember(c.Ctx, c.Param(0)); err != nil {
		return err
	}
	return c.NoContent()
}

// Upgrade serves POST /v1/cluster/upgrade.
func Upgrade(c *rest.Call) error {
	format, err := c.Node.Upgrade(c.Ctx)
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, wire.Upgraded{Format: format})
}

// Verify serves POST /v1/cluster/verify.
func Verify(c *rest.Call) error {
	verified, err := c.Node.Verify(c.Ctx)
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, wire.Verified{
		Equal: verified.Equal, Index: verified.Index, Digests: verified.Digests, Missing: verified.Missing,
	})
}

// Backup serves GET /v1/backup.
func Backup(c *rest.Call) error {
	c.ReceiveFrom(">")
	if c.Err != nil {
		return c.Err
	}
	err := c.Node.Backup(c.Ctx, download{call: c, filename: "busq.backup"})
	if err != nil && c.Writer.Written() {
		c.Logger.Warn("a backup broke off", "error", err)
		panic(http.ErrAbortHandler) // cuts the connection, so that half a backup cannot look complete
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
