package client

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

func TestACallIsNotRepeatedOnceItsKeyMayBeForgotten(t *testing.T) {
	for name, c := range map[string]struct {
		call     call
		age      time.Duration
		repeated bool
	}{
		"a recent lost answer":   {call: call{key: "k", unknownOutcomes: 1}, age: 7 * time.Minute, repeated: true},
		"an old lost answer":     {call: call{key: "k", unknownOutcomes: 1}, age: 9 * time.Minute},
		"a clock that went back": {call: call{key: "k", unknownOutcomes: 1}, age: -time.Hour},
		"never applied":          {call: call{key: "k"}, age: time.Hour, repeated: true},
		"no key":                 {call: call{unknownOutcomes: 1}, age: time.Hour, repeated: true},
		"a rotation's key":       {call: call{key: "k", lastingKey: true, unknownOutcomes: 1}, age: time.Hour, repeated: true},
	} {
		t.Run(name, func(t *testing.T) {
			var reached atomic.Bool
			node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					reached.Store(true)
				}
				w.WriteHeader(http.StatusNoContent)
			}))
			defer node.Close()
			client, err := New(Config{URLs: []string{node.URL}, Token: "token", RetryFor: 24 * time.Hour})
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			c.call.method = http.MethodPost
			c.call.path = "/v1/queues"
			c.call.sentAt = time.Now().Add(-c.age)
			err = client.do(t.Context(), &c.call, nil)
			if reached.Load() != c.repeated || errors.Is(err, ErrOutcomeUnknown) == c.repeated {
				t.Fatalf("the call reached the node: %v, and ended with %v", reached.Load(), err)
			}
		})
	}
}
