package server

import (
	"github.com/busq/busq/api/server/native"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/log/role"
)

// public marks a route that needs no token.
var public role.Right

// routes is the whole API. A test holds openapi.yaml to it.
func routes() []rest.Route {
	serveConsole := consoleHandler()
	return []rest.Route{
		newRoute("POST", "/v1/queues/{subject}/messages", role.Work, rest.DraftOptions(), rest.PayloadBody|rest.Queued,
			native.Push),
		newRoute("POST", "/v1/queues", role.Work, "import requests sent_at", rest.EnvelopeBody, native.PushBatch),
		newRoute("POST", "/v1/queues/{pattern}/take", role.Work, "max wait", rest.Plain, native.Take),
		newRoute("POST", "/v1/queues/{pattern}/lock", role.Work, "max wait lease run consumer carrier", rest.EnvelopeBody, native.Lock),
		newRoute("POST", "/v1/locks/delete", role.Work, "", rest.EnvelopeBody, native.DeleteLocked),
		newRoute("POST", "/v1/locks/extend", role.Work, "lease detach", rest.EnvelopeBody, native.Extend),
		newRoute("POST", "/v1/locks/release", role.Work, "delay at count", rest.EnvelopeBody, native.Release),
		newRoute("POST", "/v1/queues/{subject}/request", role.Work, rest.DraftOptions()+" wait",
			rest.PayloadBody|rest.Queued, native.QueueRequest),
		newRoute("GET", "/v1/requests/{id}", role.Work, "wait", rest.Plain, native.CollectAnswer),
		newRoute("GET", "/v1/checkpoints", role.Administer, "after max", rest.Plain, native.ListCheckpoints),
		newRoute("GET", "/v1/checkpoints/{name}", role.Work, "token", rest.Plain, native.ShowCheckpoint),
		newRoute("PUT", "/v1/checkpoints/{name}", role.Work, "", rest.EnvelopeBody, native.SetCheckpoint),
		newRoute("DELETE", "/v1/checkpoints/{name}", role.Work, "token", rest.Plain, native.DeleteCheckpoint),
		newRoute("POST", "/v1/locks/watch", role.Work, "wait", rest.EnvelopeBody, native.WatchLocks),
		newRoute("GET", "/v1/messages/{id}/status", role.Work, "wait after", rest.Plain, native.ShowStatus),
		newRoute("POST", "/v1/messages/{id}/cancel", role.Work, "", rest.Plain, native.Cancel),

		newRoute("GET", "/v1/queues", role.Count, "pattern state after max", rest.Plain, native.ListQueues),
		newRoute("GET", "/v1/queues/{subject}", role.Count, "", rest.Plain, native.ShowQueue),
		newRoute("GET", "/v1/queues/{subject}/count", role.Manage, "state entity reason since until as_of after", rest.Plain,
			native.Count),
		newRoute("GET", "/v1/queues/{subject}/stats", role.Count, "", rest.Plain, native.ShowQueueStats),
		newRoute("GET", "/v1/stats", role.Count, "pattern minutes sort max", rest.Plain, native.ListStats),
		newRoute("GET", "/v1/dead-reasons", role.Manage, "pattern reason as_of after", rest.Plain, native.CountDeadReasons),
		newRoute("GET", "/v1/queues/{subject}/messages", role.Manage, "state entity reason after max", rest.Plain, native.Peek),
		newRoute("GET", "/v1/queues/{subject}/messages/{id}", role.Manage, "", rest.Plain, native.ShowMessage),
		newRoute("DELETE", "/v1/queues/{subject}/messages/{id}", role.Manage, "force as_of", rest.Plain, native.DeleteMessage),
		newRoute("DELETE", "/v1/queues/{subject}", role.Manage, "state entity reason as_of", rest.Plain, native.Purge),
		newRoute("POST", "/v1/queues/{subject}/redrive", role.Manage, "expired entity reason as_of", rest.EnvelopeBody,
			native.Redrive),
		newRoute("POST", "/v1/queues/{subject}/move", role.Manage, "to state entity since until keep reason as_of", rest.Plain,
			native.Move),
		newRoute("GET", "/v1/consumers", role.Count, "pattern after max", rest.Plain, native.ListConsumers),
		newRoute("GET", "/v1/messages/{id}", role.Manage, "", rest.Plain, native.FindMessage),
		newRoute("GET", "/v1/messages/{id}/history", role.Manage, "", rest.Plain, native.History),
		newRoute("GET", "/v1/messages/{id}/children", role.Work, "after max", rest.Plain, native.ListChildren),
		newRoute("GET", "/v1/messages/{id}/copies", role.Manage, "", rest.Plain, native.FindCopies),
		newRoute("GET", "/v1/events", role.Manage, "pattern after since max wait", rest.Plain, native.Feed),

		newRoute("GET", "/v1/settings", role.Manage, "", rest.Plain, native.ShowSettings),
		newRoute("PATCH", "/v1/settings", role.Administer, "", rest.EnvelopeBody, native.ChangeSettings),
		newRoute("GET", "/v1/policies", role.Manage, "", rest.Plain, native.ListPolicies),
		newRoute("PUT", "/v1/policies/{pattern}", role.Administer, "", rest.EnvelopeBody, native.SetPolicy),
		newRoute("DELETE", "/v1/policies/{pattern}", role.Administer, "", rest.Plain, native.DeletePolicy),
		newRoute("GET", "/v1/schedules", role.Manage, "search subject after max", rest.Plain, native.ListSchedules),
		newRoute("GET", "/v1/schedules/{name}", role.Manage, "", rest.Plain, native.ShowSchedule),
		newRoute("PUT", "/v1/schedules/{name}", role.Manage, "", rest.EnvelopeBody, native.SetSchedule),
		newRoute("DELETE", "/v1/schedules/{name}", role.Manage, "", rest.Plain, native.DeleteSchedule),
		newRoute("GET", "/v1/bindings", role.Manage, "after max", rest.Plain, native.ListBindings),
		newRoute("PUT", "/v1/bindings/{subject}", role.Manage, "", rest.EnvelopeBody, native.SetBinding),
		newRoute("DELETE", "/v1/bindings/{subject}", role.Manage, "", rest.Plain, native.DeleteBinding),
		newRoute("GET", "/v1/sqs-queues", role.Manage, "after max", rest.Plain, native.ListSQSQueues),
		newRoute("PUT", "/v1/sqs-queues/{name}", role.Manage, "", rest.EnvelopeBody, native.SetSQSQueue),
		newRoute("GET", "/v1/projects", role.Watch, "after max", rest.Plain, native.ListProjects),
		newRoute("GET", "/v1/projects/{name}", role.Count, "", rest.Plain, native.ShowProject),
		newRoute("PUT", "/v1/projects/{name}", role.Administer, "", rest.EnvelopeBody, native.LimitProject),

		newRoute("POST", "/v1/bus/{subject}", role.Send, "scope hops text", rest.PayloadBody, native.Send),
		newRoute("POST", "/v1/bus", role.Send, "", rest.EnvelopeBody, native.SendBatch),
		newRoute("POST", "/v1/bus/{subject}/request", role.Send, "scope hops text timeout", rest.PayloadBody|rest.Lasting,
			native.Request),
		newRoute("POST", "/v1/requests", role.Send, "", rest.EnvelopeBody|rest.Lasting, native.RequestBatch),
		newRoute("POST", "/v1/replies/{reply_to}", role.Work, "", rest.EnvelopeBody, native.Reply),
		newRoute("POST", "/v1/replies", role.Work, "", rest.EnvelopeBody, native.ReplyBatch),
		newRoute("GET", "/v1/bus/{pattern}", role.Listen, "group broadcasts queued requests retained access_token",
			rest.Lasting, native.Listen),
		newRoute("POST", "/v1/subscriptions", role.Listen, "", rest.EnvelopeBody, native.Subscribe),
		newRoute("GET", "/v1/subscriptions", role.Manage, "", rest.Plain, native.ListSubscriptions),
		newRoute("GET", "/v1/subscriptions/{id}/messages", role.Listen, "after max wait access_token", rest.Plain, native.Poll),
		newRoute("PUT", "/v1/subscriptions/{id}", role.Listen, "", rest.EnvelopeBody, native.Resubscribe),
		newRoute("DELETE", "/v1/subscriptions/{id}", role.Listen, "", rest.Plain, native.Unsubscribe),

		newRoute("POST", "/v1/tokens", role.Manage, "", rest.EnvelopeBody, native.IssueToken),
		newRoute("GET", "/v1/tokens", role.Manage, "name after max", rest.Plain, native.ListTokens),
		newRoute("DELETE", "/v1/tokens/{id}", role.Manage, "rules", rest.Plain, native.RevokeToken),
		newRoute("POST", "/v1/tokens/{id}/rotate", role.Any, "overlap", rest.Rotating, native.RotateToken),
		newRoute("GET", "/v1/whoami", role.Any, "", rest.Plain, native.Whoami),
		newRoute("GET", "/v1/sqs-credentials", role.Any, "", rest.Plain, native.ShowSQSCredentials),

		newRoute("GET", "/v1/nodes", role.Any, "", rest.Plain, native.ListNodes),
		newRoute("GET", "/v1/cluster", role.Watch, "", rest.Plain, native.ShowCluster),
		newRoute("POST", "/v1/cluster/nodes", role.Administer, "", rest.EnvelopeBody, native.AddNode),
		newRoute("DELETE", "/v1/cluster/nodes/{id}", role.Administer, "", rest.Plain, native.RemoveNode),
		newRoute("POST", "/v1/cluster/upgrade", role.Administer, "", rest.Plain, native.Upgrade),
		newRoute("POST", "/v1/cluster/verify", role.Administer, "", rest.Lasting, native.Verify),
		newRoute("GET", "/v1/backup", role.Administer, "", rest.Lasting, native.Backup),
		newRoute("GET", "/v1/profiles/{name}", role.Administer, "seconds debug gc", rest.Lasting, native.Profile),
		newRoute("GET", "/metrics", role.Watch, "", rest.Plain, native.ShowMetrics),
		newRoute("GET", "/healthz", public, "", rest.Plain, native.Health),
		newRoute("GET", "/readyz", public, "", rest.Plain, new(native.ReadinessProbe).Serve),
		newRoute("GET", "/openapi.yaml", public, "", rest.Plain, serveOpenAPI),
		newRoute("GET", "/", public, "", rest.Plain, serveConsole),
		newRoute("GET", "/console/*file", public, "", rest.Plain, serveConsole),
	}
}

func newRoute(
	method, path string, roles role.Right, options string, traits rest.Trait, handle func(*rest.Call) error,
) rest.Route {
	return rest.Route{Method: method, Path: path, Roles: roles, Options: options, Traits: traits, Handle: handle}
}
