package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/busq/busq/bench/faults/machine"
	"github.com/busq/busq/bench/faults/network"
	"github.com/busq/busq/bench/faults/workload"
)

const (
	// startupSpan is about how long a node takes to open its folder and rejoin.
	startupSpan = 300 * time.Millisecond
	// dyingSpan is how long syncs hang before the power goes, so that an answer that did not wait for one gets out.
	dyingSpan = 20 * time.Millisecond
)

// A strike is one fault at work.
type strike struct {
	*cluster
	victim *node
	random *rand.Rand
}

// A fault does its harm, and returns what mends it.
type fault struct {
	name    string
	inflict func(context.Context, strike) (mend func() error, err error)
	// needsWhole marks a fault that takes a copy of the data away, which is safe only while all the others are there.
	needsWhole bool
}

var (
	kill      = fault{name: "kill -9", inflict: killNodes(func(s strike) []*node { return []*node{s.victim} })}
	killAll   = fault{name: "kill -9 of every node", inflict: killNodes(func(s strike) []*node { return s.members() })}
	killEarly = fault{name: "kill -9 while starting", inflict: killWhileStarting}
	pause     = fault{name: "pause", inflict: pauseNode}
	empty     = fault{name: "emptied folder", inflict: emptyNode, needsWhole: true}
	replace   = fault{name: "member removed, then added", inflict: replaceMember, needsWhole: true}
	grow      = fault{name: "member added, then removed", inflict: addSpare, needsWhole: true}

	isolate = partition("full partition", func(victim, other string) []network.Cut {
		return []network.Cut{{From: victim, To: other}, {From: other, To: victim}}
	})
	mute = partition("one-way partition, outbound", func(victim, other string) []network.Cut {
		return []network.Cut{{From: victim, To: other}}
	})
	deafen = partition("one-way partition, inbound", func(victim, other string) []network.Cut {
		return []network.Cut{{From: other, To: victim}}
	})
	firewall = partition("one-way partition, by firewall", func(victim, other string) []network.Cut {
		return []network.Cut{{From: other, To: victim, Firewall: true}}
	})
	cutLink = fault{name: "partition of one link", inflict: cutOneLink}

	powerLoss = fault{name: "power loss", inflict: cutPower(func(s strike) []*node { return []*node{s.victim} })}
	blackout  = fault{name: "power loss on every node", inflict: cutPower(func(s strike) []*node { return s.members() })}

	failSyncs  = diskFault("failing syncs", func(d *machine.Disk) func() { return d.Fail(machine.Syncs, syscall.EIO) })
	hangSyncs  = diskFault("hanging syncs", (*machine.Disk).Hang)
	failWrites = diskFault("no space left", func(d *machine.Disk) func() { return d.Fail(machine.Writes, syscall.ENOSPC) })
	fillDisk   = fault{name: "nearly full disk", inflict: shrinkDisk}
	wrongClock = fault{name: "wrong clock", inflict: stepClock}
)

// deck lists the faults of one round, which deals them in an order that the seed decides.
func deck(simulated bool) []fault {
	if simulated {
		return []fault{powerLoss, powerLoss, blackout, blackout, failSyncs, hangSyncs, failWrites, fillDisk, wrongClock, isolate, empty}
	}
	return []fault{kill, kill, killAll, killEarly, pause, pause, isolate, isolate, mute, deafen, firewall, cutLink, empty, replace, grow}
}

func infallible(mend func()) func() error { return func() error { mend(); return nil } }

func killNodes(choose func(strike) []*node) func(context.Context, strike) (func() error, error) {
	return func(_ context.Context, s strike) (func() error, error) {
		victims := choose(s)
		for _, n := range victims {
			n.Kill()
		}
		return func() error { return revive(victims...) }, nil
	}
}

func killWhileStarting(ctx context.Context, s strike) (func() error, error) {
	s.victim.Kill()
	err := revive(s.victim)
	workload.Sleep(ctx, upTo(s.random, startupSpan))
	s.victim.Kill()
	return func() error { return revive(s.victim) }, err
}

func pauseNode(_ context.Context, s strike) (func() error, error) {
	process := s.victim.process().Process
	process.Pause()
	return infallible(process.Resume), nil
}

// emptyNode starts the node again at once, so that a second fault finds it rebuilding.
func emptyNode(_ context.Context, s strike) (func() error, error) {
	if err := s.victim.Empty(); err != nil {
		return nil, err
	}
	return infallible(func() {}), revive(s.victim)
}

func replaceMember(ctx context.Context, s strike) (func() error, error) {
	return func() error { return s.admit(ctx, s.victim) }, s.dismiss(ctx, s.victim)
}

func addSpare(ctx context.Context, s strike) (func() error, error) {
	spare := s.nodes[len(s.nodes)-1]
	return func() error { return s.dismiss(ctx, spare) }, s.admit(ctx, spare)
}

// partition makes the same cuts between the victim and each other node.
func partition(name string, cuts func(victim, other string) []network.Cut) fault {
	return fault{name: name, inflict: func(_ context.Context, s strike) (func() error, error) {
		var all []network.Cut
		for _, other := range s.others(s.victim) {
			all = slices.Concat(all, cuts(s.victim.id, other.id))
		}
		return infallible(s.network.Sever(all...)), nil
	}}
}

func cutOneLink(_ context.Context, s strike) (func() error, error) {
	others := s.others(s.victim)
	one, other := s.victim.id, others[s.random.IntN(len(others))].id
	return infallible(s.network.Sever(network.Cut{From: one, To: other}, network.Cut{From: other, To: one})), nil
}

func cutPower(choose func(strike) []*node) func(context.Context, strike) (func() error, error) {
	return func(ctx context.Context, s strike) (func() error, error) {
		victims := choose(s)
		for _, n := range victims {
			defer n.machine().Disk.Hang()()
		}
		workload.Sleep(ctx, dyingSpan)
		for _, n := range victims {
			n.machine().LosePower(50 * s.random.IntN(2))
		}
		return func() error { return revive(victims...) }, nil
	}
}

func diskFault(name string, harm func(*machine.Disk) (mend func())) fault {
	return fault{name: name, inflict: func(_ context.Context, s strike) (func() error, error) {
		s.victim.excused = true
		return infallible(harm(&s.victim.machine().Disk)), nil
	}}
}

func shrinkDisk(_ context.Context, s strike) (func() error, error) {
	disk := &s.victim.machine().Disk
	disk.Resize(minFreeDisk)
	return infallible(func() { disk.Resize(0) }), nil
}

func stepClock(_ context.Context, s strike) (func() error, error) {
	s.victim.machine().SetClock(time.Duration(2*s.random.IntN(2)-1) * time.Hour)
	return infallible(func() { s.victim.machine().SetClock(0) }), nil
}

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Float64() * float64(limit))
}
