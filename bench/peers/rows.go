package main

import (
	"slices"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/load"
)

// The systems' names.
const (
	busq        = "busq"
	natsSyncing = "nats-sync"
	natsDefault = "nats"
	rabbitMQ    = "rabbitmq"
)

// A row is one workload, run alike on each system that can run it.
type row struct {
	name, title string
	load        load.Load
	// separate gives each client a connection of its own. Otherwise, clients that make one-message calls share one,
	// which lets each system's library combine their writes.
	separate bool
	// follower connects the clients to a follower of the queue, and not to its leader.
	follower bool
	// bound gives each subscriber of a fan-out a durable queue, in place of the bus.
	bound bool
	// fault strikes the leader during the run, whose figure is then the longest gap.
	fault func(*harness.Process)
	// once marks a slow row whose figure is set by timers, so that one run is enough by default.
	once  bool
	goals []goal
}

// A goal is a multiple of a peer's rate that busq must reach. For a gap it is a multiple that busq must stay under:
// of a peer's, or of a millisecond if no peer is named. At a fixed rate it is how many times as quickly the median
// message must arrive, with a p99 that is no worse.
type goal struct {
	times float64
	of    string
}

func loadOf(workload load.Workload, clients, receivers, batch int) load.Load {
	return load.Load{Workload: workload, Clients: clients, Receivers: receivers, Batch: batch, Size: 256}
}

var rows = []row{
	{
		name: "cycle-batch", title: "push, lock, delete; batches of 100; 4 + 4 clients",
		load: loadOf(load.PushLockDelete, 4, 4, 100), goals: []goal{{3, natsSyncing}, {1.5, natsDefault}},
	},
	{
		name: "push-batch", title: "push; batches of 100; 8 clients",
		load: loadOf(load.Push, 8, 4, 100), goals: []goal{{2.5, natsSyncing}},
	},
	{
		name: "push-single", title: "push; one message a call; 64 clients",
		load: loadOf(load.Push, 64, 4, 1), goals: []goal{{1.3, natsSyncing}},
	},
	{
		name: "cycle-single", title: "push, lock, delete; one a call; 32 + 32 clients",
		load: loadOf(load.PushLockDelete, 32, 32, 1), goals: []goal{{1.1, rabbitMQ}},
	},
	{
		name: "push-serial", title: "push; one client, one at a time",
		load: loadOf(load.Push, 1, 1, 1), goals: []goal{{0.9, natsSyncing}},
	},
	{
		name: "request", title: "bus request and reply across nodes; 64 callers",
		load: loadOf(load.Request, 64, 1, 1), goals: []goal{{0.5, natsDefault}},
	},
	{
		name: "fan-out", title: "bus fan-out to 8 subscribers; batches of 100; deliveries",
		load: loadOf(load.FanOut, 2, 8, 100), goals: []goal{{0.5, natsDefault}},
	},
	{
		name: "push-separate", title: "push; one message a call; 64 clients that share nothing",
		load: loadOf(load.Push, 64, 4, 1), separate: true,
	},
	{
		name: "cycle-separate", title: "push, lock, delete; one a call; 32 + 32 clients that share nothing",
		load: loadOf(load.PushLockDelete, 32, 32, 1), separate: true, goals: []goal{{1.5, rabbitMQ}},
	},
	{
		name: "large-separate", title: "push, lock, delete; 16 KiB payloads in batches of 10; 32 + 32 clients that share nothing",
		load:     load.Load{Workload: load.PushLockDelete, Clients: 32, Receivers: 32, Batch: 10, Size: 16 << 10},
		separate: true, goals: []goal{{1.2, rabbitMQ}},
	},
	{
		name: "batch-separate", title: "push, lock, delete; batches of 100; 32 + 32 clients that share nothing",
		load: loadOf(load.PushLockDelete, 32, 32, 100), separate: true, goals: []goal{{3.5, natsSyncing}},
	},
	{
		name: "large", title: "push, lock, delete; 16 KiB payloads in batches of 10; 4 + 4 clients",
		load: load.Load{Workload: load.PushLockDelete, Clients: 4, Receivers: 4, Batch: 10, Size: 16 << 10},
	},
	{
		name: "follower", title: "push, lock, delete through a follower; batches of 100; 4 + 4 clients",
		load: loadOf(load.PushLockDelete, 4, 4, 100), follower: true,
	},
	{
		name: "bindings", title: "fan-out to 10 queues, consumed to the end; batches of 100; deliveries",
		load: loadOf(load.FanOut, 4, 10, 100), bound: true, goals: []goal{{2, rabbitMQ}, {2, natsSyncing}},
	},
	{
		name: "latency", title: "push, lock, delete; one a call; 500 a second",
		load: load.Load{Workload: load.PushLockDelete, Clients: 16, Receivers: 4, Batch: 1, Size: 256, Rate: 500},
	},
	{
		name: "arrival", title: "push to a waiting worker; 200 a second; clients that share nothing",
		load:     load.Load{Workload: load.PushLockDelete, Clients: 16, Receivers: 4, Batch: 1, Size: 256, Rate: 200},
		separate: true, goals: []goal{{1.2, rabbitMQ}},
	},
	{
		name: "failover", title: "longest gap in pushes when the leader is killed",
		load: loadOf(load.Push, 1, 1, 1), follower: true, fault: (*harness.Process).Kill, goals: []goal{{1, rabbitMQ}},
	},
	{
		name: "silent", title: "longest gap in pushes when the leader goes silent",
		load: loadOf(load.Push, 1, 1, 1), follower: true, fault: (*harness.Process).Pause, once: true, goals: []goal{{2000, ""}},
	},
}

func (r row) onBus() bool {
	return r.load.Workload == load.Request || r.load.Workload == load.FanOut && !r.bound
}

// sharesConnection is false for batches, which have nothing to gain from sharing.
func (r row) sharesConnection() bool { return r.load.Batch == 1 && !r.separate }

// suits leaves out RabbitMQ from the bus, and the NATS cluster whose settings make no difference to the row.
func (r row) suits(system string) bool {
	if r.onBus() {
		return slices.Contains([]string{busq, natsDefault}, system)
	}
	return r.fault == nil || system != natsDefault
}

// entry is the node that the row's clients connect to.
func (r row) entry(leader int) int {
	if r.follower {
		return (leader + 1) % nodeCount
	}
	return leader
}

// figure is a gap in milliseconds, or a rate.
func (r row) figure(result load.Result) float64 {
	if r.fault != nil {
		return result.LongestGap
	}
	return result.PerSecond
}
