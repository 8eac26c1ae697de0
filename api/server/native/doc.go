// Package native has the handlers of busq's own HTTP API: the queues, the bus and administration.
// A handler translates a request into a call of a service, and its result into JSON. It decides nothing.
package native
