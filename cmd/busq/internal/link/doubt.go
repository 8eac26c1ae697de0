package link

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/cmd/busq/internal/relay"
)

// A ledger belongs to one name, one token at the target and one token at the source. A link that differs in any of them has
// another ledger. If it meets a message whose lock lapsed under the first, it cannot know whether the message has crossed. It
// then holds that queue until the first link has dealt with the message, or an operator has decided.

const (
	// sourceCheckpoint is the name of the checkpoint at the source that holds the source's id.
	sourceCheckpoint = "link.source"
	sourceIDBytes    = 12

	// doubtLogEvery is how often the log says that a queue is still held.
	doubtLogEvery = 10 * time.Minute

	reasonInDoubt = "another link may have carried it already"
)

// identifySource returns a random id that the source keeps for the link's token, and makes it on first use. It is a part of
// the ledger's name, so that two sites with one link name and one token at the centre do not share a ledger.
func (c *carrier) identifySource(ctx context.Context) (id string, err error) {
	err = c.flow.Peer(c.source.name).Retry(ctx, func(ctx context.Context) error {
		for {
			checkpoint, err := c.source.Checkpoint(ctx, sourceCheckpoint)
			if err != nil {
				return err
			}
			if checkpoint.Version != 0 {
				if json.Unmarshal(checkpoint.Value, &id) != nil || len(id) != sourceIDBytes || subject.CheckProject(id) != nil {
					return fmt.Errorf("the checkpoint %q was not written by a link; delete it", sourceCheckpoint)
				}
				return nil
			}
			id = strings.ToLower(rand.Text()[:sourceIDBytes])
			err = c.source.SetCheckpoint(ctx, client.CheckpointWrite{Name: sourceCheckpoint, Value: id})
			if !errors.Is(err, client.ErrChanged) {
				return err
			}
		}
	})
	return id, err
}

// forgetNamesake removes a message's id from the ledger if the entry cannot be for this message. Whatever the link has stored
// has its mark. A site that was made from a copy of another's data folder has that one's ledger and gives the same ids, and
// its own messages would otherwise be deleted as if they had crossed.
func (x *crossing) forgetNamesake(m *client.Message) {
	_, stored := x.ledger.Stored[m.ID]
	if m.CarriedBefore || !stored && x.ledger.Asked[m.ID] == nil {
		return
	}
	x.ledger.forget(m.ID)
	if time.Since(x.namesakeLoggedAt) > doubtLogEvery {
		x.namesakeLoggedAt = time.Now()
		x.flow.Log.Error("a message with this id has crossed from another copy of the source; unless the source has just been "+
			"restored, two sites share a ledger, so give this link a name of its own", "queue", m.Subject, "id", m.ID)
	}
}

// holdInDoubt keeps the first of a queue's messages in doubt locked, which holds up the whole queue.
func (x *crossing) holdInDoubt(position int) {
	m := &x.Messages[position]
	x.outcomes[position] = relay.Wait(maxHold, reasonInDoubt)
	x.doubted[m.Subject] = true
	if time.Since(x.doubtLoggedAt[m.Subject]) > doubtLogEvery {
		x.doubtLoggedAt[m.Subject] = time.Now()
		x.flow.Log.Error("holding a queue, because some of its messages may have crossed already, under another name or token "+
			"or before they were moved; run the link as it was until they are gone, delete them, or give --resend",
			"queue", m.Subject, "first", m.ID)
	}
}
