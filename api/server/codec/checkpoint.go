package codec

import (
	"math"
	"strconv"

	"github.com/busq/busq/queue/state"
)

var (
	// CheckpointFields are the fields of the body that stores a checkpoint by itself.
	CheckpointFields = Fields{"version!", "value!"}

	batchCheckpointFields = Fields{"name!", "version!", "value!"}
)

// CheckpointField reads one field of a checkpoint to store.
func CheckpointField(r *Reader, field string, write *state.SetCheckpoint) {
	switch field {
	case "name":
		write.Name = r.Text()
	case "version":
		version, err := strconv.ParseUint(string(r.Value()), 10, 63)
		if err != nil {
			r.Reject("must be a whole number from 0 to %d", int64(math.MaxInt64))
		}
		write.Version = version
	case "value":
		write.Value = r.Payload()
	}
}

// checkpoint reads the checkpoint of a batch that a token pushes.
func (r *Reader) checkpoint(tokenID string) *state.SetCheckpoint {
	write := &state.SetCheckpoint{CheckpointName: state.CheckpointName{TokenID: tokenID}}
	r.Object(batchCheckpointFields, func(field string) { CheckpointField(r, field, write) })
	return write
}
