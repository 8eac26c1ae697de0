package mqtt

import (
	"strconv"
	"strings"
	"testing"
)

func TestTopicsAndPayloadsArriveAsTheyWere(t *testing.T) {
	eachProtocol(t, func(s *site) {
		s.bridge("--in", "plant/#")
		deep := strings.Repeat("[", 300) + strings.Repeat("]", 300)
		notJSON := []string{"high", "", "007", "\"\xff\"", "\x00\x01", `"\ud800"`, deep}
		for _, payload := range notJSON {
			s.publish("plant/raw", payload)
		}
		s.publish("plant/Kühler 1//a.b", `{"level": 2.50}`)
		for i, message := range s.take("plant.raw", len(notJSON)) {
			data, binary := message.Bytes()
			s.equal([]any{string(data), binary}, []any{notJSON[i], true})
		}
		message := s.take("plant.K_xC3_xBChler_x201._x00.a_x2Eb", 1)[0]
		s.equal(string(message.Payload), `{"level": 2.50}`)
		s.equal(message.Meta, map[string]string{"mqtt-topic": "plant/Kühler 1//a.b"})

		s.check(s.device().Publish(s.ctx, "plant", 0, false, "1"))
		s.equal(string(s.take("plant", 1)[0].Payload), "1")
	})
}

func TestMessagesThatNoQueueTakesBlockNothing(t *testing.T) {
	eachProtocol(t, func(s *site) {
		s.run("policy", "set", "plant.unbound", "--copy-only")
		s.check(s.bridge("--in", "plant/#").Terminate(s.ctx))
		s.publish(
			"plant/a", "1",
			"plant/"+strings.Repeat("x", 300), "2",
			"plant"+strings.Repeat("/x", 20), "3",
			"plant/a", strings.Repeat("x", 300<<10),
			"plant/unbound", "4",
			"plant/a", "5",
			"plant/a", strings.Repeat("x", 20<<20),
			"plant/a", "6")
		bridge := s.bridge("--in", "plant/#")
		s.equal(s.takeThrough("plant/end"), []string{"1", "5", "6"})
		s.awaitCount("in", "dropped", 5)
		s.awaitLog(bridge, "dropped a message", 5)
	})
}

func TestAFullQueueLosesNothing(t *testing.T) {
	eachProtocol(t, func(s *site) {
		s.run("policy", "set", "plant.a", "--max-messages", "10")
		s.check(s.bridge("--in", "plant/#").Terminate(s.ctx))
		s.check(s.device().PublishMany(s.ctx, 30, func(i int) (string, string) { return "plant/a", strconv.Itoa(i) }))
		s.awaitLog(s.bridge("--in", "plant/#"), "queue_full", 1)
		for i, message := range s.take("plant.a", 30) {
			s.equal(string(message.Payload), strconv.Itoa(i))
		}
	})
}

func TestOverlappingFiltersPushAMessageOnce(t *testing.T) {
	eachProtocol(t, func(s *site) {
		s.bridge("--in", "plant/+/alarm", "--in", "plant/7/#", "--in", "plant/7/end")
		s.publish("plant/7/alarm", "1", "plant/8/alarm", "2", "plant/7/level", "3", "plant/8/level", "4")
		s.equal(s.takeThrough("plant/7/end"), []string{"1", "2", "3"})
	})
}

func TestARetainedMessageIsNotPushedAgainAtAReconnection(t *testing.T) {
	eachProtocol(t, func(s *site) {
		s.check(s.device().Publish(s.ctx, "plant/mode", 1, true, `"auto"`))
		bridge := s.bridge("--in", "plant/#")
		s.equal(s.take("plant.mode", 1)[0].Meta["mqtt-retained"], "true")
		s.check(s.broker.Terminate(s.ctx))
		s.check(s.broker.Start(s.ctx))
		s.awaitLog(bridge, "resumed the session", 1)
		s.equal(s.takeThrough("plant/end"), []string{})
	}, "persistence true")
}

func TestAFilterThatIsDroppedLeavesTheSession(t *testing.T) {
	eachProtocol(t, func(s *site) {
		s.check(s.bridge("--in", "old/#", "--in", "kept/#").Terminate(s.ctx))
		s.publish("old/a", "1", "kept/a", "2")
		s.awaitLog(s.bridge("--in", "kept/#"), "ended the session's earlier filters", 1)
		s.publish("old/a", "3")
		s.equal(s.takeThrough("kept/end"), []string{"1", "2"})
	})
}

func TestTwoBridgesWithOneClientIDSaySoAndLoseNothing(t *testing.T) {
	s := newSite(t)
	s.startBroker()
	first := s.bridge("--in", "first/#")
	s.bridge("--in", "second/#", "--metrics-listen", "")
	s.awaitLog(first, "another client has the same id", 1)
	s.publish("first/a", "1", "second/a", "2")
	s.equal(string(s.take("first.a", 1)[0].Payload), "1")
	s.equal(string(s.take("second.a", 1)[0].Payload), "2")
}
