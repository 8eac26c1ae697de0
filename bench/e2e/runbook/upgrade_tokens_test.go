package runbook

import (
	"fmt"
	"testing"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/rest"
)

// askAcross makes a bus request through one node and answers it through another. It returns the senders that both ends saw.
func (s *site) askAcross(api *rest.Client, askerURL, responderURL string) (asker, replier string) {
	s.Helper()
	var subscribed wire.Subscribed
	subscribe := rest.Post("/v1/subscriptions", wire.Subscribe{Patterns: []string{"calc"}, Requests: true})
	var response wire.Response
	// A node that has just started may not be linked to the other yet.
	s.await(func() error {
		if err := api.Do(s.ctx, responderURL, subscribe, &subscribed); err != nil {
			return err
		}
		path := "/v1/subscriptions/" + subscribed.ID
		defer func() { _ = api.Do(s.ctx, responderURL, rest.Delete(path), nil) }()
		answered := make(chan error, 1)
		go func() { answered <- api.Do(s.ctx, askerURL, rest.Post("/v1/bus/calc/request", 1), &response) }()
		var poll wire.Poll
		err := api.Do(s.ctx, responderURL, rest.Get(path+"/messages?wait=2s"), &poll)
		if err != nil || len(poll.Messages) == 0 {
			return fmt.Errorf("no request came: %w", <-answered)
		}
		asker = poll.Messages[0].By
		s.check(api.Do(s.ctx, responderURL, rest.Post("/v1/replies/"+poll.Messages[0].ReplyTo, wire.Reply{Payload: []byte("2")}), nil))
		return <-answered
	})
	return asker, response.By
}

func TestSendersAndRotationBesideTheLastRelease(t *testing.T) {
	t.Parallel()
	s, _ := startReleasedSite(t, 3)
	admin := rest.New(s.token)
	defer admin.Close()
	var issued wire.Issued
	s.check(admin.Retry(s.ctx, s.URLs(), rest.Post("/v1/tokens", wire.Issue{Name: "pump", Role: wire.RoleDevice}), &issued))
	device := rest.New(issued.Token)
	defer device.Close()
	urls := s.URLs()
	expectSenders := func(askerURL, responderURL, wantAsker, wantReplier string) {
		t.Helper()
		if asker, replier := s.askAcross(device, askerURL, responderURL); asker != wantAsker || replier != wantReplier {
			t.Errorf("the request was by %q, and the reply by %q", asker, replier)
		}
	}
	rotation := rest.Post("/v1/tokens/"+issued.ID+"/rotate?overlap=0", nil)
	rotation.Key = "a key"

	s.install(s.program, s.Nodes[:2]...)
	expectSenders(urls[0], urls[2], "pump", "")
	expectSenders(urls[2], urls[0], "", "")
	if err := device.Retry(s.ctx, urls[:2], rotation, nil); rest.Code(err) != wire.CodeUpgradeNeeded {
		t.Fatalf("the rotation gave %v", err)
	}

	s.install(s.program, s.Nodes[2])
	s.awaitStatus("Format 3 is in force.")
	var rotated wire.Rotated
	s.check(device.Retry(s.ctx, urls, rotation, &rotated))
	device = rest.New(rotated.Token)
	defer device.Close()
	expectSenders(urls[2], urls[0], "pump", "pump")
	s.busq("cluster", "verify")
}
