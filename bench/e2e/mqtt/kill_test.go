package mqtt

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/busq/busq/api/client"
)

// siteSettings returns the settings that the manual gives for a site's broker.
func siteSettings(t *testing.T) string {
	settings, err := os.ReadFile("../../../docs/deploy/site/mosquitto.conf")
	if err != nil {
		t.Fatal(err)
	}
	return string(settings)
}

// A tally checks that the numbers of each topic arrive without a gap, and first in order. It allows repeats.
type tally struct {
	next  map[string]int
	count int
}

func (t *tally) add(s *site, topic, payload string) {
	s.Helper()
	number, err := strconv.Atoi(payload)
	s.check(err)
	if number > t.next[topic] {
		s.Fatalf("%s gave %d before %d", topic, number, t.next[topic])
	}
	if number == t.next[topic] {
		t.next[topic]++
		t.count++
	}
}

func TestInboundMessagesOutlastKills(t *testing.T) {
	eachProtocol(t, func(s *site) {
		const topics, perRound = 3, 3000
		published := 0
		publishRound := func() {
			s.check(s.device().PublishMany(s.ctx, perRound, func(i int) (string, string) {
				return fmt.Sprint("meter/", i%topics), strconv.Itoa((published + i) / topics)
			}))
			published += perRound
		}
		got := tally{next: map[string]int{}}
		takeUntil := func(count int) {
			for got.count < count {
				for _, message := range s.take("meter.*", min(count-got.count, 500)) {
					got.add(s, message.Subject, string(message.Payload))
				}
			}
		}

		// The bridge is killed while it holds messages that the node has not stored.
		bridge := s.bridge("--in", "meter/+")
		s.node.Pause()
		publishRound()
		bridge.Kill()
		s.check(s.node.Restart(s.ctx))
		// It is killed again in the middle of the backlog.
		bridge = s.launch("--in", "meter/+")
		takeUntil(1)
		bridge.Kill()
		s.bridge("--in", "meter/+")
		takeUntil(published)

		// The node is killed with a push under way, and the broker restarts before the node is back.
		s.node.Pause()
		publishRound()
		s.node.Kill()
		s.check(s.broker.Terminate(s.ctx))
		s.check(s.broker.Start(s.ctx))
		publishRound()
		s.check(s.node.Restart(s.ctx))
		takeUntil(published)
	}, siteSettings(t))
}

func TestAKilledBrokerGetsItsSubscriptionsAgain(t *testing.T) {
	eachProtocol(t, func(s *site) {
		bridge := s.bridge("--in", "plant/#")
		s.broker.Kill()
		s.check(s.broker.Start(s.ctx))
		s.awaitLog(bridge, "began a new session", 2)
		s.publish("plant/a", "1")
		s.equal(s.takeThrough("plant/end"), []string{"1"})
	})
}

func TestACleanStopRepeatsNothing(t *testing.T) {
	eachProtocol(t, func(s *site) {
		bridge := s.bridge("--in", "plant/#")
		s.publish("plant/a", "1", "plant/a", "2")
		s.take("plant.a", 2)
		s.check(bridge.Terminate(s.ctx))
		s.bridge("--in", "plant/#")
		s.equal(s.takeThrough("plant/end"), []string{})
	})
}

func TestOutboundMessagesOutlastKills(t *testing.T) {
	eachProtocol(t, func(s *site) {
		const perRound = 1000
		pushed := 0
		pushRound := func() {
			var batch client.Batch
			for range perRound {
				batch.Messages = append(batch.Messages, client.Draft{Subject: "set.a", Payload: pushed})
				pushed++
			}
			_, err := s.busq.PushBatch(s.ctx, batch)
			s.check(err)
		}
		got := tally{next: map[string]int{}}
		hearUntil := func(next func() string, count int) {
			for got.count < count {
				topic, payload, _ := strings.Cut(next(), " ")
				got.add(s, topic, payload)
			}
		}

		// The broker is killed with publications unanswered, and then the bridge and the node are too.
		bridge := s.bridge("--out", "set.a")
		s.broker.Pause()
		pushRound()
		s.awaitLocked("set.a")
		s.broker.Kill()
		s.awaitLog(bridge, "failing, and trying again", 1)
		bridge.Kill()
		s.check(s.node.Restart(s.ctx))
		s.check(s.broker.Start(s.ctx))
		next := s.listen("set/a")

		// The bridge is killed in the middle of a backlog. The node then restarts under the next bridge.
		pushRound()
		bridge = s.launch("--out", "set.a")
		hearUntil(next, 1)
		bridge.Kill()
		s.bridge("--out", "set.a")
		s.check(s.node.Restart(s.ctx))
		pushRound()
		hearUntil(next, pushed)
		s.awaitDrained("set.a", 0)
	}, siteSettings(t))
}
