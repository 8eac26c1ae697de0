// Package role is the one table of what each kind of token may do. It imports nothing else of busq.
//
// The HTTP routes name a Right from here, so that a call is refused before its body is read. The queue service names
// the same rights, which confines the SQS API and the calls whose right depends on their options.
package role

import "slices"

// A Role is a kind of token.
type Role string

// The roles.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Device   Role = "device"
	Service  Role = "service"
	Monitor  Role = "monitor"
	Admin    Role = "admin"
)

// A Right is something that a token may do, given as the roles that may do it.
type Right []Role

// The rights.
var (
	// Any is what every token may do, such as asking who it is.
	Any = Right{Viewer, Operator, Device, Service, Monitor, Admin}
	// Listen is subscribing to the bus.
	Listen = Right{Viewer, Operator, Device, Service, Admin}
	// Send is sending messages and requests on the bus.
	Send = Right{Operator, Device, Service, Admin}
	// Work is pushing, consuming and replying.
	Work = Right{Device, Service, Admin}
	// LookUp is finding SQS queues and reading their attributes.
	LookUp = Right{Device, Service, Monitor, Admin}
	// Count is reading the counts of queues, without their messages.
	Count = Right{Service, Monitor, Admin}
	// Manage is reading and repairing queues, and making schedules, bindings, SQS queues and tokens.
	Manage = Right{Service, Admin}
	// Watch is reading the state of the whole cluster.
	Watch = Right{Monitor, Admin}
	// Administer is changing policies, quotas, settings and the cluster itself.
	Administer = Right{Admin}
)

// Has reports whether the role has a right.
func (r Role) Has(right Right) bool { return slices.Contains(right, r) }
