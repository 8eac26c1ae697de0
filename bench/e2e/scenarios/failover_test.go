package scenarios

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/raft/porttest"
)

func deadURLIsPassedOver(s *stage) {
	unused, err := porttest.FreeAddresses(1)
	check(s.T, err)
	urls := []string{"http://" + unused[0], s.node(0)}
	s.connect(urls...).do(command{Op: "push", Subject: "q", Payload: `1`})
	// Even the calls that are never repeated move on from a node that has certainly not seen them.
	s.connect(urls...).one(command{Op: "take", Subject: "q"})
	s.connect(urls...).refused(command{Op: "request", Subject: "q", Payload: `1`}, wire.CodeNoReceiver, "")
}

// A client gives a distant node longer to answer a probe. A probe that waited out a pause says nothing about distance.
func pauseIsNotTakenForDistance(s *stage) {
	const pause, soon = 5 * time.Second, 3 * time.Second
	const everything = `.`
	push := command{Op: "push", Subject: "q", Payload: `1`}
	resumed := make(chan struct{})
	time.AfterFunc(pause, func() { close(resumed) })
	first := s.link().plan(everything, always, holdUntil(resumed))
	second := s.link()
	a := s.connect(first.url, second.url)
	a.do(push)
	<-resumed
	first.heal()
	a.do(command{Op: "take", Subject: "empty", WaitMs: 500}) // meanwhile the first node answers its probes

	second.plan(pushes, 1, answerWith(http.StatusBadGateway, html, page))
	before := first.calls(pushes)
	a.do(push)
	s.equal("the client went back to the first node", first.calls(pushes) > before, true)

	second.heal()
	first.plan(everything, always, hang)
	frozenAt := time.Now()
	a.do(push)
	if took := time.Since(frozenAt); took > soon {
		s.Fatalf("the client took %s to leave the frozen node", took)
	}
}

// loseLeader starts work on the leader with every client, kills or freezes that node, and checks that each client carries on.
func loseLeader(t *testing.T, cluster *harness.Cluster, drivers []*driver, strike func(*harness.Process)) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	leader, err := cluster.Leader(ctx)
	check(t, err)
	urls := []string{leader.URL}
	for _, node := range cluster.Others(leader) {
		urls = append(urls, node.URL)
	}
	var outages []*outage
	for _, d := range drivers {
		outages = append(outages, prepareOutage(newStage(t, cluster, d), urls))
	}
	for _, o := range outages {
		o.push(pushesPerSide)
	}
	strike(leader.Process)
	struckAt := time.Now()
	for _, o := range outages {
		o.push(pushesPerSide)
	}
	for _, o := range outages {
		t.Log("checking", o.driver.name, "after", time.Since(struckAt))
		o.verify()
	}
	check(t, leader.Restart(ctx))
}

// pushesPerSide are started just before the leader is lost, and as many just after.
const pushesPerSide = 20

type outage struct {
	*stage
	pusher, holder, listener, responder, worker *actor

	heldID  string
	waiting func() report
	pushes  []func() report
}

func prepareOutage(s *stage, urls []string) *outage {
	o := &outage{stage: s}
	for _, a := range []**actor{&o.pusher, &o.holder, &o.listener, &o.responder, &o.worker} {
		*a = s.connect(urls...)
	}
	o.listener.do(command{Op: "subscribe", Subject: "news"})
	o.responder.do(command{Op: "respond", Subject: "echo"})
	o.worker.do(command{Op: "work", Subject: "jobs"})
	o.heldID = o.pusher.do(command{Op: "push", Subject: "held", Payload: `0`}).ID
	o.holder.one(command{Op: "lock", Subject: "held"})
	o.waiting = o.holder.start(command{Op: "lock", Subject: "awaited", WaitMs: int(wire.MaxWait.Milliseconds())})
	return o
}

func (o *outage) push(count int) {
	for range count {
		o.pushes = append(o.pushes, o.pusher.start(command{Op: "push", Subject: "q", Payload: strconv.Itoa(len(o.pushes))}))
	}
}

func (o *outage) verify() {
	var acknowledged, stored []string
	for _, pushed := range o.pushes {
		acknowledged = append(acknowledged, o.succeeded(pushed()).ID)
	}
	// A signal takes a moment, in which the leader may answer every push. A take is never repeated, so one more push
	// finds a live node for it.
	acknowledged = append(acknowledged, o.pusher.do(command{Op: "push", Subject: "q", Payload: `0`}).ID)
	for _, m := range o.pusher.do(command{Op: "take", Subject: "q", Max: wire.MaxBatch}).Messages {
		stored = append(stored, m.ID)
	}
	slices.Sort(acknowledged)
	o.equal("the messages stored", stored, acknowledged)

	o.holder.do(command{Op: "extend", ID: o.heldID})
	o.holder.do(command{Op: "delete", ID: o.heldID})
	o.pusher.do(command{Op: "push", Subject: "awaited", Payload: `1`})
	o.equal("the waiting lock", payloads(o.succeeded(o.waiting()).Messages), []string{`1`})
	o.pusher.do(command{Op: "push", Subject: "jobs", Payload: `2`})
	o.equal("the worker", payloads(o.worker.heard(1)), []string{`2`})

	o.listener.gap()
	o.responder.gap()
	o.pusher.do(command{Op: "send", Subject: "news", Payload: `3`})
	o.equal("the mended subscription", payloads(o.listener.heard(1)), []string{`3`})
	o.equal("the mended responder", o.pusher.do(command{Op: "request", Subject: "echo", Payload: `4`}).Payload, `4`)
}
