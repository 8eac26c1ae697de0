package main

import (
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/load"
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
	// sustained marks a row that runs for minutes. Its figure is the rate in its last minute.
	sustained bool
	// lengthFactor, if set, makes a run last that many times as long as usual. A run at a low fixed rate has few samples.
	lengthFactor int
	// once marks a slow row that has only one run.
	once bool
}

func (r row) String() string { return r.name }

func loadOf(workload load.Workload, clients, receivers, batch int) load.Load {
	return load.Load{Workload: workload, Clients: clients, Receivers: receivers, Batch: batch, Size: 256}
}

var rows = []row{
	{
		name: "cycle-batch", title: "push, lock, delete; batches of 100; 4 + 4 clients",
		load: loadOf(load.PushLockDelete, 4, 4, 100),
	},
	{
		name: "push-batch", title: "push; batches of 100; 8 clients",
		load: loadOf(load.Push, 8, 4, 100),
	},
	{
		name: "push-single", title: "push; one message a call; 64 clients",
		load: loadOf(load.Push, 64, 4, 1),
	},
	{
		name: "cycle-single", title: "push, lock, delete; one a call; 32 + 32 clients",
		load: loadOf(load.PushLockDelete, 32, 32, 1),
	},
	{
		name: "push-serial", title: "push; one client, one at a time",
		load: loadOf(load.Push, 1, 1, 1),
	},
	{
		name: "request", title: "bus request and reply across nodes; 64 callers",
		load: loadOf(load.Request, 64, 1, 1),
	},
	{
		name: "fan-out", title: "bus fan-out to 8 subscribers; batches of 100; deliveries",
		load: loadOf(load.FanOut, 2, 8, 100),
	},
	{
		name: "push-separate", title: "push; one message a call; 64 clients that share nothing",
		load: loadOf(load.Push, 64, 4, 1), separate: true,
	},
	{
		name: "cycle-separate", title: "push, lock, delete; one a call; 32 + 32 clients that share nothing",
		load: loadOf(load.PushLockDelete, 32, 32, 1), separate: true,
	},
	{
		name: "sustained", title: "push, lock, delete; one a call; 32 + 32 clients that share nothing; the end of a long run",
		load: loadOf(load.PushLockDelete, 32, 32, 1), separate: true, sustained: true, once: true,
	},
	{
		name: "large-separate", title: "push, lock, delete; 16 KiB payloads in batches of 10; 32 + 32 clients that share nothing",
		load:     load.Load{Workload: load.PushLockDelete, Clients: 32, Receivers: 32, Batch: 10, Size: 16 << 10},
		separate: true,
	},
	{
		name: "batch-separate", title: "push, lock, delete; batches of 100; 32 + 32 clients that share nothing",
		load: loadOf(load.PushLockDelete, 32, 32, 100), separate: true,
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
		load: loadOf(load.FanOut, 4, 10, 100), bound: true,
	},
	{
		name: "latency", title: "push, lock, delete; one a call; 500 a second",
		load:         load.Load{Workload: load.PushLockDelete, Clients: 16, Receivers: 4, Batch: 1, Size: 256, Rate: 500},
		lengthFactor: 2,
	},
	{
		name: "arrival", title: "push to a waiting worker; 200 a second; clients that share nothing",
		load:         load.Load{Workload: load.PushLockDelete, Clients: 16, Receivers: 4, Batch: 1, Size: 256, Rate: 200},
		lengthFactor: 2,
		separate:     true,
	},
	{
		name: "trickle", title: "push to a waiting worker; 10 a second",
		load:     load.Load{Workload: load.PushLockDelete, Clients: 1, Receivers: 1, Batch: 1, Size: 256, Rate: 10},
		separate: true, lengthFactor: 10, once: true,
	},
	{
		name: "failover", title: "longest gap in pushes when the leader is killed",
		load: loadOf(load.Push, 1, 1, 1), follower: true, fault: (*harness.Process).Kill,
	},
	{
		name: "silent", title: "longest gap in pushes when the leader goes silent",
		load: loadOf(load.Push, 1, 1, 1), follower: true, fault: (*harness.Process).Pause, once: true,
	},
}

func (r row) onBus() bool {
	return r.load.Workload == load.Request || r.load.Workload == load.FanOut && !r.bound
}

// sharesConnection is false for batches, which have nothing to gain from sharing.
func (r row) sharesConnection() bool { return r.load.Batch == 1 && !r.separate }

// suits reports whether a contender runs the row. RabbitMQ has no bus, and one NATS cluster is enough for a row in which
// syncing makes no difference. The lean driver runs the queue rows in which no clients share a connection, and Kafka
// runs the queue rows with batches.
func (r row) suits(c contender) bool {
	switch {
	case c.lean:
		return !r.onBus() && !r.bound && r.fault == nil && (!r.sharesConnection() || r.load.Clients == 1)
	case c.product == kafka:
		return r.load.Batch > 1 && r.load.Workload != load.FanOut && !r.follower
	case r.onBus():
		return c.product != rabbitMQ && c.product != natsSyncing
	default:
		return r.fault == nil || c.product != natsDefault
	}
}

// entry is the node that the row's clients connect to.
func (r row) entry(leader int) int {
	if r.follower {
		return (leader + 1) % nodeCount
	}
	return leader
}

// figure returns what the row's cell shows of a run: a gap in milliseconds, or a rate.
func (r row) figure(m measurement) float64 {
	switch {
	case r.fault != nil:
		return m.Result.LongestGap
	case len(m.Intervals) > 0:
		return m.Intervals[len(m.Intervals)-1].PerSecond
	default:
		return m.Result.PerSecond
	}
}
