package wire

// Cluster is the cluster as one node sees it.
type Cluster struct {
	ID string `json:"id"`
	// Leader is empty while no leader is known.
	Leader string `json:"leader"`
	// Node is the id of the node that answered.
	Node  string `json:"node"`
	Time  Time   `json:"time"`
	Nodes []Node `json:"nodes"`
	// Counters sums the counters of the nodes that could be reached.
	Counters Counters `json:"counters"`
	// Format is the storage format in force.
	Format int `json:"format"`
}

// NodeURLs says where the members serve the API. Node is the id of the one that answered.
type NodeURLs struct {
	Node  string    `json:"node"`
	Nodes []NodeURL `json:"nodes"`
}

// A NodeURL is what one member advertises. URL is empty until the node that answers has heard from that member.
type NodeURL struct {
	ID  string `json:"id"`
	URL string `json:"url"`
}

// Upgraded answers an upgrade.
type Upgraded struct {
	Format int `json:"format"`
}

// A Node is one member. The fields from Applied on are known only while the node is reachable.
type Node struct {
	ID      string `json:"id"`
	URL     string `json:"url"`
	Address string `json:"address,omitzero"`
	// Role is leader, follower or learner.
	Role      string `json:"role"`
	Reachable bool   `json:"reachable"`
	Applied   uint64 `json:"applied"`
	// Lag is how many log entries the node has yet to apply.
	Lag       uint64    `json:"lag"`
	Version   string    `json:"version,omitzero"`
	StartedAt Time      `json:"started_at,omitzero"`
	Disk      *Disk     `json:"disk,omitzero"`
	Counters  *Counters `json:"counters,omitzero"`
	// MaxFormat is the newest format that the node's binary knows.
	MaxFormat int `json:"max_format,omitzero"`
}

// Disk is a node's storage. While it is Full, pushes are refused.
type Disk struct {
	UsedBytes uint64 `json:"used_bytes"`
	FreeBytes uint64 `json:"free_bytes"`
	Full      bool   `json:"full"`
}

// Counters count what callers did through a node since it started. Rates come
// from the difference between two readings.
type Counters struct {
	Calls    uint64 `json:"calls"`
	Errors   uint64 `json:"errors"`
	Pushed   uint64 `json:"pushed"`
	Taken    uint64 `json:"taken"`
	Locked   uint64 `json:"locked"`
	Deleted  uint64 `json:"deleted"`
	Released uint64 `json:"released"`
	Sent     uint64 `json:"sent"`
}

// A Member is a node to add. Address is its peer address.
type Member struct {
	ID      string `json:"id"`
	Address string `json:"address"`
}

// Verified holds each node's digest of its state at one log position.
type Verified struct {
	Equal   bool              `json:"equal"`
	Index   uint64            `json:"index"`
	Digests map[string]string `json:"digests"`
	// Missing names the members that gave no digest.
	Missing []string `json:"missing,omitempty"`
}

// Readiness is the body of /readyz. With a 503 it is also a Problem.
type Readiness struct {
	Ready  bool    `json:"ready"`
	Checks []Check `json:"checks"`
	// Missing names the members that this node cannot reach.
	Missing []string `json:"missing"`
}

// A Check is one condition of readiness.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitzero"`
}
