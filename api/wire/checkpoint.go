package wire

import "encoding/json"

// A CheckpointWrite stores the next version of one of the token's checkpoints, if that still has the version that was read.
type CheckpointWrite struct {
	// Name is given in a batch. A PUT has it in its path.
	Name string `json:"name,omitzero"`
	// Version is the version that was read. The new version is one higher.
	Version int64           `json:"version"`
	Value   json.RawMessage `json:"value"`
}

// A Checkpoint is a value that a token has stored, usually together with a batch. One that does not exist has version 0.
type Checkpoint struct {
	Name    string          `json:"name"`
	Version int64           `json:"version"`
	Value   json.RawMessage `json:"value,omitzero"`
	// IDs are the ids of the batch that was stored with this version.
	IDs       []string `json:"ids,omitzero"`
	UpdatedAt Time     `json:"updated_at,omitzero"`
	// Now is the time on the cluster's clock when it answered.
	Now Time `json:"now"`
}

// A ListedCheckpoint describes a checkpoint of any token, without its value.
type ListedCheckpoint struct {
	Name string `json:"name"`
	// Token is the id of the token that it belongs to, and By is that token's name.
	Token     string `json:"token"`
	By        string `json:"by"`
	Version   int64  `json:"version"`
	Bytes     int64  `json:"bytes"`
	UpdatedAt Time   `json:"updated_at"`
}

// A CheckpointPage lists a project's checkpoints. Next is nil on the last page.
type CheckpointPage struct {
	Checkpoints []ListedCheckpoint `json:"checkpoints"`
	Next        *string            `json:"next"`
}

// A link adds these two entries to the meta of each message that it carries. They do not count toward the limits on meta, as
// long as they are short, so that a link can carry whatever a push accepts.
const (
	MetaPushedAt = "pushed-at"
	MetaPushedBy = "pushed-by"

	// LinkMetaEntries is the number of those entries, and maxLinkMetaBytes is the longest value that is exempt.
	LinkMetaEntries  = 2
	maxLinkMetaBytes = 256
)

func isLinkMeta(name, value string) bool {
	return (name == MetaPushedAt || name == MetaPushedBy) && len(value) <= maxLinkMetaBytes
}
