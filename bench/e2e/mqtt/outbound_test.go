package mqtt

import (
	"strings"
	"testing"

	"github.com/busq/busq/api/client"
)

func TestQueuedMessagesArePublished(t *testing.T) {
	eachProtocol(t, func(s *site) {
		next := s.listen("#")
		s.run("binding", "set", "outbox", "--from", "orders.>")
		s.bridge("--out", "set.>", "--out", "outbox")
		s.push("set.K_xC3_xBChler_x201", map[string]int{"level": 2})
		s.equal(next(), `set/Kühler 1 {"level":2}`)
		s.push("set.raw", client.Bytes("on\xff"))
		s.equal(next(), "set/raw on\xff")
		s.push("orders.new", 7)
		s.equal(next(), "orders/new 7")
		s.awaitDrained("outbox", 0)

		answer, _ := s.command("request", "set.asked", "8", "--queued", "--wait", "1m", "--json").CombinedOutput()
		s.equal(next(), "set/asked 8")
		if !strings.Contains(string(answer), "no_reply") {
			s.Errorf("the asker got %s", answer)
		}

		for _, subject := range []string{"set._x23", "set._x41", "set._x0A"} {
			s.push(subject, 1)
			s.wantDead(subject, "topic")
		}
	})
}

func TestTheBridgeDoesNotHearItself(t *testing.T) {
	eachProtocol(t, func(s *site) {
		next := s.listen("plant/7/set")
		s.run("binding", "set", "outbox", "--from", "plant.loop")
		s.bridge("--in", "plant/#", "--out", "plant.*.set", "--out", "outbox")
		s.push("plant.7.set", 1)
		s.equal(next(), "plant/7/set 1")
		s.awaitCount("in", "ignored", 1)
		s.awaitDrained("plant.7.set", 0)

		s.publish("plant/loop", "2")
		s.wantDead("outbox", "would bring the topic")
		s.equal(s.takeThrough("plant/end"), []string{"2"})
	})
}

func TestAMessageThatTheBrokerRefusesIsDeadAndTheRestGoOn(t *testing.T) {
	eachProtocol(t, func(s *site) {
		next := s.listen("set/a")
		s.push("set.a", 1)
		s.push("set.a", strings.Repeat("x", 2000))
		s.push("set.a", 2)
		s.bridge("--out", "set.a")
		s.wantDead("set.a", "the broker")
		s.equal(next(), "set/a 1")
		message := next()
		for message == "set/a 1" {
			message = next()
		}
		s.equal(message, "set/a 2")
	}, "max_packet_size 1000")
}

func TestAForbiddenTopicIsDead(t *testing.T) {
	s := newSite(t)
	s.startBroker("acl_file " + s.write("acl", "topic readwrite set/open\n"))
	next := s.listen("set/open")
	s.bridge("--out", "set.*")
	s.push("set.closed", 1)
	s.push("set.open", 2)
	s.wantDead("set.closed", "not authorized")
	s.equal(next(), "set/open 2")
}
