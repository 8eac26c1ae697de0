package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/network"
	"github.com/busq/busq/bench/load"
)

// busyClients is enough clients to keep a log entry in flight at all times.
const busyClients = 64

// behindProxies starts the cluster again with a network between its nodes.
func (t *trial) behindProxies(ctx context.Context, between *network.Network) error {
	if err := t.cluster.Empty(); err != nil {
		return err
	}
	var peers []string
	for _, node := range t.cluster.Nodes {
		address, err := between.Add(node.ID, node.PeerAddress)
		if err != nil {
			return err
		}
		peers = append(peers, node.ID+"="+address)
	}
	for _, node := range t.cluster.Nodes {
		node.Peers = strings.Join(peers, ",")
	}
	return t.cluster.Start(ctx)
}

// farFollower loads a cluster whose commits need not wait for its distant follower, and then kills the near one.
func farFollower(ctx context.Context, t *trial) error {
	const roundTrip = 50 * time.Millisecond
	span := time.Duration(t.scaled(int64(15 * time.Second)))
	t.title = fmt.Sprintf("one follower %v away, and the near one lost after %v", roundTrip, span)
	between := network.New()
	defer between.Close()
	if err := t.behindProxies(ctx, between); err != nil {
		return err
	}
	var singles atomic.Int64
	for _, flow := range []struct {
		figure string
		traffic
	}{
		{figure: "the longest push of one client", traffic: t.singlePushes(1, "single", &singles)},
		{figure: "the longest push, lock and delete under full load", traffic: t.fullLoad("cycle", new(atomic.Int64))},
	} {
		leader, err := t.cluster.Leader(ctx)
		if err != nil {
			return err
		}
		near := t.cluster.Others(leader)[0]
		far := t.cluster.Others(leader)[1]
		heal := between.Delay(roundTrip, network.Link{One: far.ID, Other: leader.ID}, network.Link{One: far.ID, Other: near.ID})
		times, err := flow.during(ctx, func(ctx context.Context) error {
			err := harness.Sleep(ctx, span)
			near.Kill()
			return errors.Join(err, harness.Sleep(ctx, t.window))
		})
		heal()
		if err := errors.Join(err, t.cluster.Start(ctx)); err != nil {
			return err
		}
		t.reportTime(flow.figure, longest(times))
	}
	return errors.Join(t.expectHeld(ctx, "single", singles.Load()), t.expectEqual(ctx))
}

// distance times pushes with the same round trip between every two nodes. The client is beside the leader.
func distance(ctx context.Context, t *trial) error {
	between := network.New()
	defer between.Close()
	if err := t.behindProxies(ctx, between); err != nil {
		return err
	}
	links := []network.Link{{One: "n1", Other: "n2"}, {One: "n1", Other: "n3"}, {One: "n2", Other: "n3"}}
	roundTrips := []time.Duration{0, time.Millisecond, 20 * time.Millisecond}
	var pushed atomic.Int64
	for _, flow := range []struct {
		title   string
		clients int
	}{
		{title: "a lone push", clients: 1},
		{title: fmt.Sprintf("pushes of %d clients", busyClients), clients: busyClients},
	} {
		var measures []func() (float64, error)
		for _, roundTrip := range roundTrips {
			measures = append(measures, func() (float64, error) {
				defer between.Delay(roundTrip, links...)()
				times, err := t.singlePushes(flow.clients, "q", &pushed).during(ctx, t.oneWindow)
				return times.P50, err
			})
		}
		medians, err := t.medians(measures...)
		if err != nil {
			return err
		}
		t.title = flow.title
		for i, roundTrip := range roundTrips {
			t.report(fmt.Sprintf("p50 with %v between nodes", roundTrip), fmt.Sprintf("%.2f ms", medians[i]))
		}
		last := len(roundTrips) - 1
		added := (medians[last] - medians[0]) / load.Milliseconds(roundTrips[last])
		t.report(fmt.Sprintf("round trips that %v adds", roundTrips[last]), fmt.Sprintf("%.2f", added))
	}
	return t.expectHeld(ctx, "q", pushed.Load())
}
