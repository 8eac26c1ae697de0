package scenarios

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/busq/busq/api/wire"
)

// manualsSettingsHold checks, with plain HTTP, what the files in docs/deploy add to the defaults.
func manualsSettingsHold(s *stage) {
	post := func(ctx context.Context, path, body string, header ...string) int {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.front+"/v1/queues"+path, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+s.token.Token)
		for i := 0; i < len(header); i += 2 {
			request.Header.Set(header[i], header[i+1])
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode
	}
	ctx := s.Context()

	draft := fmt.Sprintf(`{"subject": %q, "payload": 1}`, s.subject("large"))
	s.equal("the largest body", post(ctx, "",
		fmt.Sprintf(`{"messages": [%s]%s}`, draft, strings.Repeat(" ", wire.MaxBodyBytes-200))), http.StatusCreated)

	post(ctx, "/"+s.subject("meta")+"/messages", "1", "Busq-Meta-order_id", "7", "Busq-Meta-tenant.id", "a")
	s.equal("meta in headers' names", s.peek("meta")[0].Meta, map[string]string{"order_id": "7", "tenant.id": "a"})

	for range 10 {
		take := "/" + s.subject("once") + "/take"
		nonce := rand.Text()
		first := post(ctx, take, "", wire.HeaderOnce, nonce)
		s.equal("a call and a browser's repeat of it", []int{first, post(ctx, take, "", wire.HeaderOnce, nonce)},
			[]int{http.StatusOK, http.StatusServiceUnavailable})
	}

	waitingCalls := func(count int) func() bool {
		return func() bool {
			leader, err := s.cluster.Leader(ctx)
			check(s.T, err)
			return strings.Contains(string(s.httpAt(leader.URL, http.MethodGet, "/metrics", "")),
				fmt.Sprintf("\nbusq_waiting_locks %d\n", count))
		}
	}
	s.await("no call to wait", waitingCalls(0))
	waiting, hangUp := context.WithCancel(ctx)
	defer hangUp()
	go post(waiting, "/"+s.subject("left")+"/take?wait=45s", "")
	s.await("the take to wait", waitingCalls(1))
	hangUp()
	s.awaitWithin(patience/4, "the take to end with its caller", waitingCalls(0))
}
