package bus

import (
	"context"
	"testing"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

var fortyTwo = Reply{Payload: []byte("42")}

func TestASubscriptionHoldsEverywhereOnceItReturns(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		for i := range 1000 {
			home := i % 3
			asker := (i + 1 + i/3%2) % 3
			if i%100 == 50 {
				c.restart(i / 100 % 3)
			}
			r := c[home].listen(t, plant, responder(""))
			// A timeout shows that the request had a receiver, though the nodes were given no time to learn of it.
			_, err := c[asker].Request(t.Context(), plant, Message{Subject: "calc", Payload: []byte("1")}, time.Millisecond)
			same(t, codeOf(err), "timeout")
			r.unsubscribe()
			_, err = c[asker].Request(t.Context(), plant, Message{Subject: "calc", Payload: []byte("1")}, time.Millisecond)
			same(t, codeOf(err), "no_receiver")
		}
	})
}

func TestTheFirstPayloadWinsThroughAnyNode(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		slow := c[0].listen(t, plant, responder(""))
		quick := c[1].listen(t, office, responder("")).through(c[2])
		listener := c[1].listen(t, plant, on("calc"))
		ended := c[0].ask()
		late := slow.next().Messages[0]
		same(t, string(fieldsOf(t, late)["deadline"]), `"2000-01-01T00:00:05.000Z"`)
		quick.answer(fortyTwo)
		same(t, ended(), requestResult{response: Response{Payload: []byte("42"), Project: "office"}})
		for _, replyTo := range []string{late.ReplyTo, "b", ""} {
			same(t, codeOf(c[1].Reply(t.Context(), plant, replyTo, fortyTwo)), "request_gone")
		}
		same(t, listener.heard(), nil)
	})
}

func TestARequestFailsAsSoonAsNoReplyCanCome(t *testing.T) {
	busy := Reply{Code: problem.CodeReceiverBusy}
	silent := Reply{Code: problem.CodeNoReply, Message: "it crashed"}
	for name, test := range map[string]struct {
		then func(c cluster, near, far *reader)
		want requestResult
	}{
		"one rejects": {
			then: func(_ cluster, _, far *reader) {
				far.answer(Reply{Code: problem.CodeRejected, Details: []byte("[1]")})
			},
			want: requestResult{
				err: &problem.Refusal{Code: problem.CodeRejected, Detail: "request rejected", Details: []byte("[1]")},
			},
		},
		"one drops out and the other answers": {
			then: func(_ cluster, near, far *reader) {
				near.answer(silent)
				far.answer(fortyTwo)
			},
			want: requestResult{response: Response{Payload: []byte("42"), Project: "plant", By: "line"}},
		},
		"all are busy": {
			then: func(_ cluster, near, far *reader) {
				near.answer(busy)
				far.answer(busy)
			},
			want: requestResult{err: &problem.Refusal{Code: problem.CodeReceiverBusy, Detail: "receiver is busy"}},
		},
		"only the last is busy": {
			then: func(_ cluster, near, far *reader) {
				near.answer(silent)
				far.answer(busy)
			},
			want: requestResult{err: &problem.Refusal{Code: problem.CodeNoReply, Detail: "it crashed"}},
		},
		"they end": {
			then: func(_ cluster, near, far *reader) {
				near.unsubscribe()
				far.next()
				far.unsubscribe()
			},
			want: requestResult{err: errReceiverEnded},
		},
		"a node dies": {
			then: func(c cluster, near, _ *reader) {
				near.answer(busy)
				c.kill(1)
			},
			want: requestResult{err: errReceiverCutOff},
		},
		"they go absent before they are handed it": {
			then: func(c cluster, near, far *reader) {
				c[2].Cut(plant, near.id)
				c[2].Cut(plant, far.id)
			},
			want: requestResult{err: errReceiverAbsent, took: absentAfter},
		},
		"one goes absent after it was handed it": {
			then: func(c cluster, near, far *reader) {
				near.answer(busy)
				far.next()
				c[2].Cut(plant, far.id)
			},
			want: requestResult{err: errTimeout, took: requestTimeout},
		},
		"the asker's node closes": {
			then: func(c cluster, _, _ *reader) {
				c[0].Close()
			},
			want: requestResult{err: errClosed},
		},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, func(t *testing.T, c cluster) {
				near := c[0].listen(t, plant, responder(""))
				far := c[1].listen(t, plant, responder(""))
				ended := c[0].ask()
				test.then(c, near, far)
				same(t, ended(), test.want)
			})
		})
	}
}

func TestAnAbsentSubscriptionGetsNoRequestsUntilItIsBack(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		r := c[1].listen(t, plant, responder("w"))
		r.wait()()
		same(t, c[0].ask()().err, error(errReceiverAbsent))
		pass(0)
		same(t, c[0].ask()(), requestResult{err: errNoReceiver})
		same(t, r.heard(), nil)
		ended := c[0].ask()
		r.answer(fortyTwo)
		same(t, ended().err, nil)
	})
}

func TestARequestIsNotHandedOutPastItsDeadline(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		r := c[1].listen(t, plant, responder(""))
		same(t, c[0].ask()(), requestResult{err: errTimeout, took: requestTimeout})
		c[0].say("calc", "2")
		batch := r.next()
		same(t, []any{seqs(batch), batch.Dropped}, []any{[]uint64{2}, uint64(0)})
	})
}

func TestAFullBufferMakesItsReceiverBusy(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		r := c[1].listen(t, plant, responder(""))
		pushedOut := c[0].ask()
		c[0].sayAll("calc", numbers(0, maxBufferedMessages))
		for _, ended := range []func() requestResult{pushedOut, c[0].ask(), c[1].ask()} {
			same(t, ended(), requestResult{err: errReceiverFull})
		}
		same(t, len(r.next().Messages), maxBufferedMessages)
	})
}

func TestAGroupGivesARequestToTheMemberWithFewestPending(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		slow := c[1].listen(t, plant, responder("w"))
		quick := c[2].listen(t, plant, responder("w"))
		first := c[0].ask()
		for range 3 {
			ended := c[0].ask()
			quick.answer(fortyTwo)
			same(t, ended().err, nil)
		}
		slow.answer(fortyTwo)
		same(t, first().err, nil)
	})
}

func TestAReplyIsConfinedLikeItsSubscription(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		r := c[1].listen(t, office, responder(""))
		ended := c[0].ask()
		replyTo := r.next().Messages[0].ReplyTo
		narrow := office
		shut := office
		local := office
		narrow.Receive = subject.Limit{"other"}
		shut.Receive = subject.Limit{}
		local.Broadcasts = false
		var codes []string
		for _, caller := range []Caller{plant, narrow, shut, local, office} {
			codes = append(codes, codeOf(c[2].Reply(t.Context(), caller, replyTo, fortyTwo)))
		}
		same(t, codes, []string{"request_gone", "forbidden", "forbidden", "forbidden", ""})
		same(t, ended().err, nil)
	})
}

func TestAnAskerThatHangsUpIsForgotten(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		r := c[1].listen(t, plant, responder(""))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := c[0].Request(ctx, plant, Message{Subject: "calc", Payload: []byte("1")}, requestTimeout)
		same(t, err, context.DeadlineExceeded)
		same(t, codeOf(c[1].Reply(t.Context(), plant, r.next().Messages[0].ReplyTo, fortyTwo)), "request_gone")
	})
}

func TestWakeReachesThoseWhoStillWatchItsKey(t *testing.T) {
	var c Correlator
	first, stopFirst := c.Watch("k")
	second, _ := c.Watch("k")
	left, stopLeft := c.Watch("k")
	other, stopOther := c.Watch("other")
	stopLeft()
	c.Wake("k")
	c.Wake("k")
	stopFirst()
	stopOther()
	var woken []bool
	for _, watched := range []<-chan struct{}{first, second, left, other} {
		select {
		case <-watched:
			woken = append(woken, true)
		default:
			woken = append(woken, false)
		}
	}
	same(t, woken, []bool{true, true, false, false})
	same(t, len(c.waiters), 0)
}
