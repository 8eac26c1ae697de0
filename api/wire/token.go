package wire

import (
	"time"

	"github.com/busq/busq/log/role"
)

// A Role is what a token may do.
type Role = role.Role

// The roles.
const (
	RoleViewer   = role.Viewer
	RoleOperator = role.Operator
	RoleDevice   = role.Device
	RoleService  = role.Service
	RoleMonitor  = role.Monitor
	RoleAdmin    = role.Admin
)

// Issue asks for a token. What it leaves nil is the issuer's; an empty Send or
// Receive allows nothing.
type Issue struct {
	Name       string    `json:"name"`
	Role       Role      `json:"role"`
	Project    string    `json:"project,omitzero"`
	Send       []string  `json:"send,omitzero"`
	Receive    []string  `json:"receive,omitzero"`
	Broadcasts *bool     `json:"broadcasts,omitzero"`
	Expiry     *Duration `json:"expiry,omitzero"`
}

// Issued answers an Issue. It is the only time that Token is shown.
type Issued struct {
	ID        string `json:"id"`
	Token     string `json:"token"`
	ExpiresAt Time   `json:"expires_at"`
}

// The overlap of a rotation is how long the token's old secret goes on working.
const (
	DefaultOverlap = time.Hour
	MaxOverlap     = 30 * 24 * time.Hour
)

// Rotated answers a rotation with the token's new secret.
type Rotated struct {
	Token string `json:"token"`
}

// Unauthorized is the details of a 401, if it has any.
type Unauthorized struct {
	// Rotated means that the token is still valid, with a newer secret.
	Rotated bool `json:"rotated,omitzero"`
	// Sent means that the call was a bus request, which had been sent when its token or secret ended.
	Sent bool `json:"sent,omitzero"`
}

// A Token describes a token, without its secret. An unconfined Send or Receive
// is [">"].
type Token struct {
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	Role       Role     `json:"role"`
	Project    string   `json:"project"`
	Send       []string `json:"send"`
	Receive    []string `json:"receive"`
	Broadcasts bool     `json:"broadcasts"`
	// IssuedBy is the id of the token that issued this one.
	IssuedBy  string `json:"issued_by,omitzero"`
	IssuedAt  Time   `json:"issued_at,omitzero"`
	ExpiresAt Time   `json:"expires_at"`
}

// SQSCredentials are the keys with which a token signs calls to the SQS API.
type SQSCredentials struct {
	AccessKeyID     string `json:"access_key_id"`
	SecretAccessKey string `json:"secret_access_key"`
}

// A TokenPage lists tokens, oldest first.
type TokenPage struct {
	Tokens []Token `json:"tokens"`
	Next   *string `json:"next"`
}

// RulesLeft lists the schedules and bindings that revoked tokens had made. Revoking a token does not stop them.
type RulesLeft struct {
	// Rules holds at most MaxBatch of them, and Count is the number of all.
	Rules []Rule `json:"rules"`
	Count int    `json:"count"`
}

// A Rule names a schedule or a binding.
type Rule struct {
	Kind    RuleKind `json:"kind"`
	Project string   `json:"project"`
	// Name is a schedule's name, or the subject of the queue that a binding fills.
	Name string `json:"name"`
	// By is the name of the token that made it.
	By string `json:"by"`
}

// A RuleKind says what a Rule names.
type RuleKind string

// The kinds of rule that a token can leave behind.
const (
	RuleSchedule RuleKind = "schedule"
	RuleBinding  RuleKind = "binding"
)
