package native

import (
	"net/http"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

// checkpointName returns the checkpoint that a call names. It is the caller's own, unless the option token names another's.
func checkpointName(c *rest.Call) state.CheckpointName {
	return state.CheckpointName{TokenID: c.Text("token", c.Token.ID), Name: c.Param(0)}
}

// ShowCheckpoint serves GET /v1/checkpoints/{name}.
func ShowCheckpoint(c *rest.Call) error {
	checkpoint, err := c.Queue.Checkpoint(c.Ctx, c.Caller(), checkpointName(c))
	if err != nil {
		return err
	}
	answer := c.NewBuffer().Raw(`{"name":`).Text(checkpoint.Name).Raw(`,"version":`).Number(int64(checkpoint.Version))
	answer.OptionalJSON(`,"value":`, checkpoint.Value).OptionalTime(`,"updated_at":`, checkpoint.UpdatedAt)
	answer.Raw(`,"now":`).Time(c.Node.Now())
	if len(checkpoint.IDs) > 0 {
		answer.Raw(`,"ids":`).Words(checkpoint.IDs)
	}
	return c.Answer(http.StatusOK, answer.Raw("}"))
}

// SetCheckpoint serves PUT /v1/checkpoints/{name}.
func SetCheckpoint(c *rest.Call) error {
	write := state.SetCheckpoint{CheckpointName: checkpointName(c)}
	c.Envelope(codec.CheckpointFields, func(r *codec.Reader, field string) { codec.CheckpointField(r, field, &write) })
	return writeCheckpoint(c, write)
}

// DeleteCheckpoint serves DELETE /v1/checkpoints/{name}.
func DeleteCheckpoint(c *rest.Call) error {
	return writeCheckpoint(c, state.SetCheckpoint{CheckpointName: checkpointName(c), Delete: true})
}

func writeCheckpoint(c *rest.Call, write state.SetCheckpoint) error {
	if c.Err != nil {
		return c.Err
	}
	if err := c.Queue.SetCheckpoint(c.Ctx, c.Caller(), write); err != nil {
		return err
	}
	return c.NoContent()
}

// ListCheckpoints serves GET /v1/checkpoints.
func ListCheckpoints(c *rest.Call) error {
	limit := c.Max(wire.DefaultPageSize)
	if c.Err != nil {
		return c.Err
	}
	page, err := c.Queue.Checkpoints(c.Ctx, c.Caller(), c.Text("after", ""), limit)
	if err != nil {
		return err
	}
	shown := wire.CheckpointPage{Next: rest.NextPage(page.Next)}
	for _, checkpoint := range page.Checkpoints {
		shown.Checkpoints = append(shown.Checkpoints, wire.ListedCheckpoint{
			Name:      checkpoint.Name,
			Token:     checkpoint.TokenID,
			By:        checkpoint.By,
			Version:   int64(checkpoint.Version),
			Bytes:     checkpoint.Bytes,
			UpdatedAt: c.ShownTime(checkpoint.UpdatedAt),
		})
	}
	return c.AnswerJSON(http.StatusOK, shown)
}
