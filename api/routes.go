package api

import "github.com/busq/busq/api/wire"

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
func routes() []route {
	return []route{
		{"POST", "/v1/queues/{subject}/messages", workers, draftOptions, payloadBody | queued, (*API).push},
		{"POST", "/v1/queues", workers, "import", envelopeBody, (*API).pushBatch},
		{"POST", "/v1/queues/{pattern}/take", workers, "max wait", plain, (*API).take},
		{"POST", "/v1/queues/{pattern}/lock", workers, "max wait lease", envelopeBody, (*API).lock},
		{"POST", "/v1/locks/delete", workers, "", envelopeBody, (*API).deleteLocked},
		{"POST", "/v1/locks/extend", workers, "lease", envelopeBody, (*API).extend},
		{"POST", "/v1/locks/release", workers, "delay count", envelopeBody, (*API).release},
		{"POST", "/v1/queues/{subject}/request", workers, draftOptions + " wait", payloadBody | queued, (*API).queueRequest},
		{"GET", "/v1/requests/{id}", workers, "wait", plain, (*API).collectAnswer},

		{"GET", "/v1/queues", counters, "pattern state after max", plain, (*API).listQueues},
		{"GET", "/v1/queues/{subject}", counters, "", plain, (*API).showQueue},
		{"GET", "/v1/queues/{subject}/messages", services, "state entity after max", plain, (*API).peek},
		{"GET", "/v1/queues/{subject}/messages/{id}", services, "", plain, (*API).showMessage},
		{"DELETE", "/v1/queues/{subject}/messages/{id}", services, "force", plain, (*API).deleteMessage},
		{"DELETE", "/v1/queues/{subject}", services, "state entity", plain, (*API).purge},
		{"POST", "/v1/queues/{subject}/redrive", services, "expired entity", envelopeBody, (*API).redrive},
		{"POST", "/v1/queues/{subject}/move", services, "to state entity since until keep", plain, (*API).move},
		{"GET", "/v1/consumers", counters, "pattern after max", plain, (*API).listConsumers},
		{"GET", "/v1/messages/{id}", services, "", plain, (*API).findMessage},
		{"GET", "/v1/messages/{id}/history", services, "", plain, (*API).history},
		{"GET", "/v1/events", services, "pattern after since max wait", plain, (*API).feed},

		{"GET", "/v1/settings", services, "", plain, (*API).showSettings},
		{"PATCH", "/v1/settings", admins, "", envelopeBody, (*API).changeSettings},
		{"GET", "/v1/policies", services, "", plain, (*API).listPolicies},
		{"PUT", "/v1/policies/{pattern}", admins, "", envelopeBody, (*API).setPolicy},
		{"DELETE", "/v1/policies/{pattern}", admins, "", plain, (*API).deletePolicy},
		{"GET", "/v1/schedules", services, "after max", plain, (*API).listSchedules},
		{"GET", "/v1/schedules/{name}", services, "", plain, (*API).showSchedule},
		{"PUT", "/v1/schedules/{name}", services, "", envelopeBody, (*API).setSchedule},
		{"DELETE", "/v1/schedules/{name}", services, "", plain, (*API).deleteSchedule},
		{"GET", "/v1/bindings", services, "after max", plain, (*API).listBindings},
		{"PUT", "/v1/bindings/{subject}", services, "", envelopeBody, (*API).setBinding},
		{"DELETE", "/v1/bindings/{subject}", services, "", plain, (*API).deleteBinding},
		{"GET", "/v1/projects", watchers, "after max", plain, (*API).listProjects},
		{"PUT", "/v1/projects/{name}", admins, "", envelopeBody, (*API).limitProject},

		{"POST", "/v1/bus/{subject}", senders, "scope hops text", payloadBody, (*API).send},
		{"POST", "/v1/bus", senders, "", envelopeBody, (*API).sendBatch},
		{"POST", "/v1/bus/{subject}/request", senders, "scope hops text timeout", payloadBody | lasting, (*API).request},
		{"POST", "/v1/requests", senders, "", envelopeBody | lasting, (*API).requestBatch},
		{"POST", "/v1/replies/{reply_to}", workers, "", envelopeBody, (*API).reply},
		{"POST", "/v1/replies", workers, "", envelopeBody, (*API).replyBatch},
		{"GET", "/v1/bus/{pattern}", listeners, "group broadcasts queued requests retained access_token", lasting, (*API).listen},
		{"POST", "/v1/subscriptions", listeners, "", envelopeBody, (*API).subscribe},
		{"GET", "/v1/subscriptions", services, "", plain, (*API).listSubscriptions},
		{"GET", "/v1/subscriptions/{id}/messages", listeners, "after max wait access_token", plain, (*API).poll},
		{"PUT", "/v1/subscriptions/{id}", listeners, "", envelopeBody, (*API).resubscribe},
		{"DELETE", "/v1/subscriptions/{id}", listeners, "", plain, (*API).unsubscribe},

		{"POST", "/v1/tokens", services, "", envelopeBody, (*API).issueToken},
		{"GET", "/v1/tokens", services, "name after max", plain, (*API).listTokens},
		{"DELETE", "/v1/tokens/{id}", services, "", plain, (*API).revokeToken},
		{"GET", "/v1/whoami", everyToken, "", plain, (*API).whoami},
		{"GET", "/v1/sqs-credentials", everyToken, "", plain, (*API).showSQSCredentials},

		{"GET", "/v1/cluster", watchers, "", plain, (*API).showCluster},
		{"POST", "/v1/cluster/nodes", admins, "", envelopeBody, (*API).addNode},
		{"DELETE", "/v1/cluster/nodes/{id}", admins, "", plain, (*API).removeNode},
		{"POST", "/v1/cluster/upgrade", admins, "", plain, (*API).upgrade},
		{"POST", "/v1/cluster/verify", admins, "", lasting, (*API).verify},
		{"GET", "/v1/backup", admins, "", lasting, (*API).backup},
		{"GET", "/v1/profiles/{name}", admins, "seconds debug gc", lasting, (*API).profile},
		{"GET", "/metrics", watchers, "", plain, (*API).showMetrics},
		{"GET", "/healthz", public, "", plain, (*API).health},
		{"GET", "/readyz", public, "", plain, (*API).readiness},
		{"GET", "/openapi.yaml", public, "", plain, (*API).describe},
		{"GET", "/", public, "", plain, (*API).showConsole},
		{"GET", "/console/*file", public, "", plain, (*API).showConsole},
	}
}
