package api

import (
	"github.com/busq/busq/api/internal/adminapi"
	"github.com/busq/busq/api/internal/busapi"
	"github.com/busq/busq/api/internal/queueapi"
	"github.com/busq/busq/api/internal/rest"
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
		newRoute("POST", "/v1/queues/{subject}/messages", workers, queueapi.DraftOptions, rest.PayloadBody|rest.Queued, queueapi.Push),
		newRoute("POST", "/v1/queues", workers, "import", rest.EnvelopeBody, queueapi.PushBatch),
		newRoute("POST", "/v1/queues/{pattern}/take", workers, "max wait", rest.Plain, queueapi.Take),
		newRoute("POST", "/v1/queues/{pattern}/lock", workers, "max wait lease", rest.EnvelopeBody, queueapi.Lock),
		newRoute("POST", "/v1/locks/delete", workers, "", rest.EnvelopeBody, queueapi.DeleteLocked),
		newRoute("POST", "/v1/locks/extend", workers, "lease", rest.EnvelopeBody, queueapi.Extend),
		newRoute("POST", "/v1/locks/release", workers, "delay count", rest.EnvelopeBody, queueapi.Release),
		newRoute("POST", "/v1/queues/{subject}/request", workers, queueapi.DraftOptions+" wait", rest.PayloadBody|rest.Queued, queueapi.QueueRequest),
		newRoute("GET", "/v1/requests/{id}", workers, "wait", rest.Plain, queueapi.CollectAnswer),

		newRoute("GET", "/v1/queues", counters, "pattern state after max", rest.Plain, queueapi.ListQueues),
		newRoute("GET", "/v1/queues/{subject}", counters, "", rest.Plain, queueapi.ShowQueue),
		newRoute("GET", "/v1/queues/{subject}/messages", services, "state entity after max", rest.Plain, queueapi.Peek),
		newRoute("GET", "/v1/queues/{subject}/messages/{id}", services, "", rest.Plain, queueapi.ShowMessage),
		newRoute("DELETE", "/v1/queues/{subject}/messages/{id}", services, "force", rest.Plain, queueapi.DeleteMessage),
		newRoute("DELETE", "/v1/queues/{subject}", services, "state entity", rest.Plain, queueapi.Purge),
		newRoute("POST", "/v1/queues/{subject}/redrive", services, "expired entity", rest.EnvelopeBody, queueapi.Redrive),
		newRoute("POST", "/v1/queues/{subject}/move", services, "to state entity since until keep", rest.Plain, queueapi.Move),
		newRoute("GET", "/v1/consumers", counters, "pattern after max", rest.Plain, queueapi.ListConsumers),
		newRoute("GET", "/v1/messages/{id}", services, "", rest.Plain, queueapi.FindMessage),
		newRoute("GET", "/v1/messages/{id}/history", services, "", rest.Plain, queueapi.History),
		newRoute("GET", "/v1/events", services, "pattern after since max wait", rest.Plain, queueapi.Feed),

		newRoute("GET", "/v1/settings", services, "", rest.Plain, queueapi.ShowSettings),
		newRoute("PATCH", "/v1/settings", admins, "", rest.EnvelopeBody, queueapi.ChangeSettings),
		newRoute("GET", "/v1/policies", services, "", rest.Plain, queueapi.ListPolicies),
		newRoute("PUT", "/v1/policies/{pattern}", admins, "", rest.EnvelopeBody, queueapi.SetPolicy),
		newRoute("DELETE", "/v1/policies/{pattern}", admins, "", rest.Plain, queueapi.DeletePolicy),
		newRoute("GET", "/v1/schedules", services, "after max", rest.Plain, queueapi.ListSchedules),
		newRoute("GET", "/v1/schedules/{name}", services, "", rest.Plain, queueapi.ShowSchedule),
		newRoute("PUT", "/v1/schedules/{name}", services, "", rest.EnvelopeBody, queueapi.SetSchedule),
		newRoute("DELETE", "/v1/schedules/{name}", services, "", rest.Plain, queueapi.DeleteSchedule),
		newRoute("GET", "/v1/bindings", services, "after max", rest.Plain, queueapi.ListBindings),
		newRoute("PUT", "/v1/bindings/{subject}", services, "", rest.EnvelopeBody, queueapi.SetBinding),
		newRoute("DELETE", "/v1/bindings/{subject}", services, "", rest.Plain, queueapi.DeleteBinding),
		newRoute("GET", "/v1/projects", watchers, "after max", rest.Plain, queueapi.ListProjects),
		newRoute("PUT", "/v1/projects/{name}", admins, "", rest.EnvelopeBody, queueapi.LimitProject),

		newRoute("POST", "/v1/bus/{subject}", senders, "scope hops text", rest.PayloadBody, busapi.Send),
		newRoute("POST", "/v1/bus", senders, "", rest.EnvelopeBody, busapi.SendBatch),
		newRoute("POST", "/v1/bus/{subject}/request", senders, "scope hops text timeout", rest.PayloadBody|rest.Lasting, busapi.Request),
		newRoute("POST", "/v1/requests", senders, "", rest.EnvelopeBody|rest.Lasting, busapi.RequestBatch),
		newRoute("POST", "/v1/replies/{reply_to}", workers, "", rest.EnvelopeBody, busapi.Reply),
		newRoute("POST", "/v1/replies", workers, "", rest.EnvelopeBody, busapi.ReplyBatch),
		newRoute("GET", "/v1/bus/{pattern}", listeners, "group broadcasts queued requests retained access_token", rest.Lasting, busapi.Listen),
		newRoute("POST", "/v1/subscriptions", listeners, "", rest.EnvelopeBody, busapi.Subscribe),
		newRoute("GET", "/v1/subscriptions", services, "", rest.Plain, busapi.ListSubscriptions),
		newRoute("GET", "/v1/subscriptions/{id}/messages", listeners, "after max wait access_token", rest.Plain, busapi.Poll),
		newRoute("PUT", "/v1/subscriptions/{id}", listeners, "", rest.EnvelopeBody, busapi.Resubscribe),
		newRoute("DELETE", "/v1/subscriptions/{id}", listeners, "", rest.Plain, busapi.Unsubscribe),

		newRoute("POST", "/v1/tokens", services, "", rest.EnvelopeBody, adminapi.IssueToken),
		newRoute("GET", "/v1/tokens", services, "name after max", rest.Plain, adminapi.ListTokens),
		newRoute("DELETE", "/v1/tokens/{id}", services, "", rest.Plain, adminapi.RevokeToken),
		newRoute("GET", "/v1/whoami", everyToken, "", rest.Plain, adminapi.Whoami),
		newRoute("GET", "/v1/sqs-credentials", everyToken, "", rest.Plain, adminapi.ShowSQSCredentials),

		newRoute("GET", "/v1/cluster", watchers, "", rest.Plain, adminapi.ShowCluster),
		newRoute("POST", "/v1/cluster/nodes", admins, "", rest.EnvelopeBody, adminapi.AddNode),
		newRoute("DELETE", "/v1/cluster/nodes/{id}", admins, "", rest.Plain, adminapi.RemoveNode),
		newRoute("POST", "/v1/cluster/upgrade", admins, "", rest.Plain, adminapi.Upgrade),
		newRoute("POST", "/v1/cluster/verify", admins, "", rest.Lasting, adminapi.Verify),
		newRoute("GET", "/v1/backup", admins, "", rest.Lasting, adminapi.Backup),
		newRoute("GET", "/v1/profiles/{name}", admins, "seconds debug gc", rest.Lasting, adminapi.Profile),
		newRoute("GET", "/metrics", watchers, "", rest.Plain, adminapi.ShowMetrics),
		newRoute("GET", "/healthz", public, "", rest.Plain, adminapi.Health),
		newRoute("GET", "/readyz", public, "", rest.Plain, new(adminapi.ReadinessProbe).Serve),
		newRoute("GET", "/openapi.yaml", public, "", rest.Plain, serveOpenAPI),
		newRoute("GET", "/", public, "", rest.Plain, serveConsole),
		newRoute("GET", "/console/*file", public, "", rest.Plain, serveConsole),
	}
}

func newRoute(method, path string, roles []wire.Role, options string, traits rest.Trait, handle func(*rest.Call) error) rest.Route {
	return rest.Route{Method: method, Path: path, Roles: roles, Options: options, Traits: traits, Handle: handle}
}
