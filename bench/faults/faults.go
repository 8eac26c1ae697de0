package main

import (
	"context"
	"errors"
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
	// maxDelay is the most that a fault adds to a round trip between nodes.
	maxDelay = 100 * time.Millisecond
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
	// needsWhole marks a fault that is safe only while every member is there, as when it takes a copy of the data away.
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
	reshuffle = fault{name: "members changed while one is down", inflict: changeMembersWithoutVictim, needsWhole: true}

	swap    = fault{name: "binary swapped", inflict: swapBinary}
	upgrade = fault{name: "upgrade", inflict: upgradeCluster, needsWhole: true}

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

	slowLink  = fault{name: "delay on one link", inflict: delayLinks(func(s strike) []network.Link { return []network.Link{s.link()} })}
	slowLinks = fault{name: "delay on every link", inflict: delayLinks(strike.links)}

	powerLoss = fault{name: "power loss", inflict: cutPower(func(s strike) []*node { return []*node{s.victim} })}
	blackout  = fault{name: "power loss on every node", inflict: cutPower(func(s strike) []*node { return s.members() })}

	failSyncs   = diskFault("failing syncs", func(d *machine.Disk) func() { return d.Fail(machine.Syncs, syscall.EIO) })
	hangSyncs   = diskFault("hanging syncs", (*machine.Disk).Hang)
	failWrites  = diskFault("no space left", func(d *machine.Disk) func() { return d.Fail(machine.Writes, syscall.ENOSPC) })
	fillDisk    = fault{name: "nearly full disk", inflict: shrinkDisk}
	slowInstall = fault{name: "slow install of a snapshot", inflict: holdInstall, needsWhole: true}

	wrongClock = fault{name: "wrong clock", inflict: stepClock}
	allClocks  = fault{name: "step of every clock", inflict: stepAllClocks, needsWhole: true}
)

// deck lists the faults of one round, which deals them in an order that the seed decides.
func deck(simulated bool) []fault {
	if simulated {
		return []fault{
			powerLoss, powerLoss, blackout, blackout, failSyncs, hangSyncs, failWrites, fillDisk, slowInstall,
			wrongClock, allClocks, isolate, slowLinks, empty,
		}
	}
	return []fault{
		kill, kill, killAll, killEarly, pause, pause, isolate, isolate, mute, deafen, firewall, cutLink, slowLink, slowLinks,
		empty, replace, grow, reshuffle,
	}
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
	return func() error { return s.dismiss(ctx, s.spare()) }, s.admit(ctx, s.spare())
}

// changeMembersWithoutVictim replaces one member by the spare while the victim is down, and then swaps the victim for
// another. Of three, that leaves a majority in which one has never heard of the other.
func changeMembersWithoutVictim(ctx context.Context, s strike) (func() error, error) {
	others, spare := s.others(s.victim), s.spare()
	removed, killed := others[0], others[1]
	s.victim.Kill()
	s.victim.away = true
	if err := s.admit(ctx, spare); err != nil {
		return nil, err
	}
	if err := s.awaitReady(ctx, spare); err != nil {
		return nil, err
	}
	if err := s.dismiss(ctx, removed); err != nil {
		return nil, err
	}
	killed.Kill()
	s.victim.away, killed.away = false, true
	err := revive(s.victim)
	if err == nil && !s.runsReleased(s.victim) { // the last release waits here for the node that was killed
		err = s.awaitReady(ctx, s.victim)
	}
	return func() error {
		killed.away = false
		if err := errors.Join(revive(killed), s.admit(ctx, removed)); err != nil {
			return err
		}
		if err := s.awaitWhole(ctx); err != nil {
			return err
		}
		return s.dismiss(ctx, spare)
	}, err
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

// link picks one of the victim's links.
func (s strike) link() network.Link {
	others := s.others(s.victim)
	return network.Link{One: s.victim.id, Other: others[s.random.IntN(len(others))].id}
}

func (s strike) links() (all []network.Link) {
	for i, one := range s.nodes {
		for _, other := range s.nodes[:i] {
			all = append(all, network.Link{One: one.id, Other: other.id})
		}
	}
	return all
}

func cutOneLink(_ context.Context, s strike) (func() error, error) {
	link := s.link()
	return infallible(s.network.Sever(network.Cut{From: link.One, To: link.Other}, network.Cut{From: link.Other, To: link.One})), nil
}

func delayLinks(choose func(strike) []network.Link) func(context.Context, strike) (func() error, error) {
	return func(_ context.Context, s strike) (func() error, error) {
		return infallible(s.network.Delay(upTo(s.random, maxDelay), choose(s)...)), nil
	}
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

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Float64() * float64(limit))
}
