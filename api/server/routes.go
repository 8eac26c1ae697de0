package server

import (
	"github.com/busq/busq/api/server/native"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
)

// Who may call a route.
var (
	public     []wire.Role
	admins     = []wire.Role{wire.RoleAdmin}
	watchers   = []wire.Role{wire.RoleMonitor, wire.RoleAdmin}
	services   = []wire.Role{wire.RoleService, wire.RoleAdmin}
	counters   = []wire.Role{wire.RoleService, wire.RoleMonitor, wire.RoleAdmin}
	workers    = []wire.Role{wire.RoleDevice, wire.RoleService, wire.RoleAdmin}
	senders    = []wire.Role{wire.RoleOperator, wire.RoleDevice, wire.RoleService, wire.RoleAdmin}
	listeners  = []wire.Role{wire.RoleViewer, wire.RoleOperator, wire.RoleDevice, wire.RoleService, wire.RoleAdmin}
	everyToken = []wire.Role{wire.RoleViewer, wire.RoleOperator, wire.RoleDevice, wire.RoleService, wire.RoleMonitor, wire.RoleAdmin}
)

// routes is the whole API. A test holds openapi.yaml to it.
func routes() []rest.Route {
	serveConsole := consoleHandler()
	return []rest.Route{
		newRoute("POST", "/v1/queues/{subject}/messages", workers, native.DraftOptions, rest.PayloadBody|rest.Queued, native.Push),
		newRoute("POST", "/v1/queues", workers, "import", rest.EnvelopeBody, native.PushBatch),
		newRoute("POST", "/v1/queues/{pattern}/take", workers, "max wait", rest.Plain, native.Take),
		newRoute("POST", "/v1/queues/{pattern}/lock", workers, "max wait lease", rest.EnvelopeBody, native.Lock),
		newRoute("POST", "/v1/locks/delete", workers, "", rest.EnvelopeBody, native.DeleteLocked),
		newRoute("POST", "/v1/locks/extend", workers, "lease", rest.EnvelopeBody, native.Extend),
		newRoute("POST", "/v1/locks/release", workers, "delay count", rest.EnvelopeBody, native.Release),
		newRoute("POST", "/v1/queues/{subject}/request", workers, native.DraftOptions+" wait", rest.PayloadBody|rest.Queued, native.QueueRequest),
		newRoute("GET", "/v1/requests/{id}", workers, "wait", rest.Plain, native.CollectAnswer),

		newRoute("GET", "/v1/queues", counters, "pattern state after max", rest.Plain, native.ListQueues),
		newRoute("GET", "/v1/queues/{subject}", counters, "", rest.Plain, native.ShowQueue),
		newRoute("GET", "/v1/queues/{subject}/messages", services, "state entity after max", rest.Plain, native.Peek),
		newRoute("GET", "/v1/queues/{subject}/messages/{id}", services, "", rest.Plain, native.ShowMessage),
		newRoute("DELETE", "/v1/queues/{subject}/messages/{id}", services, "force", rest.Plain, native.DeleteMessage),
		newRoute("DELETE", "/v1/queues/{subject}", services, "state entity", rest.Plain, native.Purge),
		newRoute("POST", "/v1/queues/{subject}/redrive", services, "expired entity", rest.EnvelopeBody, native.Redrive),
		newRoute("POST", "/v1/queues/{subject}/move", services, "to state entity since until keep", rest.Plain, native.Move),
		newRoute("GET", "/v1/consumers", counters, "pattern after max", rest.Plain, native.ListConsumers),
		newRoute("GET", "/v1/messages/{id}", services, "", rest.Plain, native.FindMessage),
		newRoute("GET", "/v1/messages/{id}/history", services, "", rest.Plain, native.History),
		newRoute("GET", "/v1/events", services, "pattern after since max wait", rest.Plain, native.Feed),

		newRoute("GET", "/v1/settings", services, "", rest.Plain, native.ShowSettings),
		newRoute("PATCH", "/v1/settings", admins, "", rest.EnvelopeBody, native.ChangeSettings),
		newRoute("GET", "/v1/policies", services, "", rest.Plain, native.ListPolicies),
		newRoute("PUT", "/v1/policies/{pattern}", admins, "", rest.EnvelopeBody, native.SetPolicy),
		newRoute("DELETE", "/v1/policies/{pattern}", admins, "", rest.Plain, native.DeletePolicy),
		newRoute("GET", "/v1/schedules", services, "after max", rest.Plain, native.ListSchedules),
		newRoute("GET", "/v1/schedules/{name}", services, "", rest.Plain, native.ShowSchedule),
		newRoute("PUT", "/v1/schedules/{name}", services, "", rest.EnvelopeBody, native.SetSchedule),
		newRoute("DELETE", "/v1/schedules/{name}", services, "", rest.Plain, native.DeleteSchedule),
		newRoute("GET", "/v1/bindings", services, "after max", rest.Plain, native.ListBindings),
		newRoute("PUT", "/v1/bindings/{subject}", services, "", rest.EnvelopeBody, native.SetBinding),
		newRoute("DELETE", "/v1/bindings/{subject}", services, "", rest.Plain, native.DeleteBinding),
		newRoute("GET", "/v1/projects", watchers, "after max", rest.Plain, native.ListProjects),
		newRoute("PUT", "/v1/projects/{name}", admins, "", rest.EnvelopeBody, native.LimitProject),

		newRoute("POST", "/v1/bus/{subject}", senders, "scope hops text", rest.PayloadBody, native.Send),
		newRoute("POST", "/v1/bus", senders, "", rest.EnvelopeBody, native.SendBatch),
		newRoute("POST", "/v1/bus/{subject}/request", senders, "scope hops text timeout", rest.PayloadBody|rest.Lasting, native.Request),
		newRoute("POST", "/v1/requests", senders, "", rest.EnvelopeBody|rest.Lasting, native.RequestBatch),
		newRoute("POST", "/v1/replies/{reply_to}", workers, "", rest.EnvelopeBody, native.Reply),
		newRoute("POST", "/v1/replies", workers, "", rest.EnvelopeBody, native.ReplyBatch),
		newRoute("GET", "/v1/bus/{pattern}", listeners, "group broadcasts queued requests retained access_token", rest.Lasting, native.Listen),
		newRoute("POST", "/v1/subscriptions", listeners, "", rest.EnvelopeBody, native.Subscribe),
		newRoute("GET", "/v1/subscriptions", services, "", rest.Plain, native.ListSubscriptions),
		newRoute("GET", "/v1/subscriptions/{id}/messages", listeners, "after max wait access_token", rest.Plain, native.Poll),
		newRoute("PUT", "/v1/subscriptions/{id}", listeners, "", rest.EnvelopeBody, native.Resubscribe),
		newRoute("DELETE", "/v1/subscriptions/{id}", listeners, "", rest.Plain, native.Unsubscribe),

		newRoute("POST", "/v1/tokens", services, "", rest.EnvelopeBody, native.IssueToken),
		newRoute("GET", "/v1/tokens", services, "name after max", rest.Plain, native.ListTokens),
		newRoute("DELETE", "/v1/tokens/{id}", services, "", rest.Plain, native.RevokeToken),
		newRoute("GET", "/v1/whoami", everyToken, "", rest.Plain, native.Whoami),
		newRoute("GET", "/v1/sqs-credentials", everyToken, "", rest.Plain, native.ShowSQSCredentials),

		newRoute("GET", "/v1/cluster", watchers, "", rest.Plain, native.ShowCluster),
		newRoute("POST", "/v1/cluster/nodes", admins, "", rest.EnvelopeBody, native.AddNode),
		newRoute("DELETE", "/v1/cluster/nodes/{id}", admins, "", rest.Plain, native.RemoveNode),
		newRoute("POST", "/v1/cluster/upgrade", admins, "", rest.Plain, native.Upgrade),
		newRoute("POST", "/v1/cluster/verify", admins, "", rest.Lasting, native.Verify),
		newRoute("GET", "/v1/backup", admins, "", rest.Lasting, native.Backup),
		newRoute("GET", "/v1/profiles/{name}", admins, "seconds debug gc", rest.Lasting, native.Profile),
		newRoute("GET", "/metrics", watchers, "", rest.Plain, native.ShowMetrics),
		newRoute("GET", "/healthz", public, "", rest.Plain, native.Health),
		newRoute("GET", "/readyz", public, "", rest.Plain, new(native.ReadinessProbe).Serve),
		newRoute("GET", "/openapi.yaml", public, "", rest.Plain, serveOpenAPI),
		newRoute("GET", "/", public, "", rest.Plain, serveConsole),
		newRoute("GET", "/console/*file", public, "", rest.Plain, serveConsole),
	}
}

func newRoute(method, path string, roles []wire.Role, options string, traits rest.Trait, handle func(*rest.Call) error) rest.Route {
	return rest.Route{Method: method, Path: path, Roles: roles, Options: options, Traits: traits, Handle: handle}
}
