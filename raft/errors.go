package raft

import (
	"fmt"

	api "github.com/busq/busq/api/wire"
)

// Each of these, like every error that a caller may be shown, unwraps to a *wire.Problem.
var (
	// ErrNotLeader says that nothing was applied and another node should be asked.
	ErrNotLeader = newClusterError(api.CodeUnavailable, "this node does not lead", retryElsewhere)
	// ErrUnavailable says that no leader was found in time and nothing was applied.
	ErrUnavailable = newClusterError(api.CodeUnavailable, "the cluster has no leader that this node can reach", retryElsewhere)
	// ErrOutcomeUnknown says that the change may or may not have been applied.
	ErrOutcomeUnknown = newClusterError(api.CodeOutcomeUnknown, "the leader was lost before it answered",
		"check before repeating the call, or send pushes and locks with an Idempotency-Key")
	// ErrOverloaded says that too much is waiting already and nothing was applied.
	ErrOverloaded = newClusterError(api.CodeOverloaded, "too many calls are waiting", "nothing was changed, so retry shortly")
)

const retryElsewhere = "nothing was changed, so retry, on another node if there is one"

// A clusterError is a failure that is nothing to do with what was asked.
type clusterError struct {
	cause   string
	problem *api.Problem
}

func newClusterError(code api.Code, cause, advice string) error {
	return &clusterError{cause, api.NewProblem(code, cause+"; "+advice)}
}

func (e *clusterError) Error() string { return e.cause }
func (e *clusterError) Unwrap() error { return e.problem }

// A Refusal is the part of a *wire.Problem that crosses nodes.
type Refusal struct {
	Code, Detail string
	Details      []byte
}

func (r *Refusal) Error() string { return r.Code + ": " + r.Detail }

// Unwrap returns the refusal as a *wire.Problem.
func (r *Refusal) Unwrap() error {
	problem := api.NewProblem(api.Code(r.Code), r.Detail)
	problem.Details = r.Details
	return problem
}

func refuse(code api.Code, format string, arguments ...any) error {
	return &Refusal{Code: string(code), Detail: fmt.Sprintf(format, arguments...)}
}
