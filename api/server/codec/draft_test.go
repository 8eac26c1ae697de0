package codec

import (
	"strings"
	"testing"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue"
)

type anySender struct{}

func (anySender) MaySend(string) error { return nil }

func readBatch(body []byte, form *DraftForm) (push queue.PushCall, err error) {
	err = Object(Input{Body: body, Sender: anySender{}}, BatchFields, func(r *Reader, field string) {
		BatchField(r, field, &push, form)
	})
	return push, err
}

func TestABatchOfPlainMessagesAllocatesNothingForEach(t *testing.T) {
	const count = 100
	message := `{"subject":"a.b","priority":1,"payload":"` + strings.Repeat("x", 256) + `"}`
	body := []byte(`{"messages":[` + strings.Repeat(message+",", count-1) + message + `]}`)
	allocations := testing.AllocsPerRun(10, func() {
		if push, err := readBatch(body, PushForm); err != nil || len(push.Messages) != count {
			t.Fatalf("read %d messages: %v", len(push.Messages), err)
		}
	})
	if allocations > count/2 {
		t.Errorf("%d messages took %.0f allocations", count, allocations)
	}
}

func TestAFaultInABatchNamesItsMessageAndField(t *testing.T) {
	for fields, place := range map[string]string{
		`"priority":10`:   "messages[1].priority:",
		`"priority":"1"`:  "messages[1].priority:",
		`"expiry":"soon"`: "messages[1].expiry:",
		`"entity":""`:     "messages[1].entity:",
		`"binary":true`:   "messages[1].payload:",
		`"delay":"1s","at":"2030-01-01T00:00:00Z"`: "messages[1].at:",
		`"meta":{"":"x"}`:                          "messages[1].meta:",
		`"dead":true`:                              "messages[1].dead is an unknown field",
	} {
		_, err := readBatch([]byte(`{"messages":[{"subject":"a","payload":1},{"subject":"a","payload":1,`+fields+`}]}`), PushForm)
		if err == nil || !strings.HasPrefix(problem.Of(err).Detail, place) {
			t.Errorf("%s gave %v, want a fault in %s", fields, err, place)
		}
	}
}
