package bus

import (
	"testing"

	"github.com/busq/busq/log/pack"
)

func (r *reader) senders() (names []string) {
	r.t.Helper()
	for _, m := range r.next().Messages {
		names = append(names, string(fieldsOf(r.t, m)["by"]))
	}
	return names
}

func TestOnlyTheSendersProjectIsToldItsName(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		var own, other []*reader
		for _, n := range c[:2] {
			own = append(own, n.listen(t, plant, Options{Patterns: []string{"calc"}, Requests: true, Queued: true}))
			other = append(other, n.listen(t, office, responder("")))
		}
		m := Message{Subject: "calc", Payload: []byte("1"), Broadcast: true, By: `say "hi"`}
		same(t, c[0].Bus.Send(t.Context(), "plant", []Message{m, m}), []int{4, 4})
		c[0].Announce("plant", []Pushed{{Subject: "calc", ID: "m", Payload: []byte("1"), By: "pump"}})
		ended := c[0].ask()
		for i := range own {
			same(t, own[i].senders(), []string{`"say \"hi\""`, `"say \"hi\""`, `"pump"`, `"line"`})
			same(t, other[i].senders(), []string{"", "", ""})
		}
		ended()
	})
}

func TestAReplyNamesItsSenderOnlyOnceEveryNodeCanReadThat(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		receiver := c[1].listen(t, plant, responder(""))
		for format, want := range map[int]string{pack.OldestServed: "", pack.MaxVersion: plant.Name} {
			c[1].format = func() int { return format }
			ended := c[0].ask()
			receiver.answer(fortyTwo)
			same(t, ended().response.By, want)
		}
	})
}
