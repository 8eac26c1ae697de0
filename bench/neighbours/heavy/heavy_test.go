package heavy

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

const tiny = 0.002

func loneNode(t *testing.T) Config {
	cluster := harness.StartTest(t, harness.Config{})
	return Config{URL: cluster.Nodes[0].URL, Token: cluster.AdminToken, Scale: tiny, CleanUp: true}
}

// otherCaller returns a session whose calls are not in the load's ledger.
func otherCaller(config Config) *session {
	return &session{Config: config, api: rest.New(config.Token)}
}

func TestEveryLoadBalancesItsLedgerAndCleansUp(t *testing.T) {
	t.Parallel()
	shared := loneNode(t)
	var loads sync.WaitGroup
	for _, load := range Loads {
		loads.Go(func() {
			config := shared
			config.Project = load.Name
			result, err := load.Run(t.Context(), config)
			err = errors.Join(err, result.Err())
			if err != nil || result.Acknowledged == 0 {
				t.Errorf("%s: %v, with %+v", load.Name, err, result)
			}
			// An uploader's last push may be stored after the clean-up.
			if left, err := otherCaller(config).countQueues(t.Context(), ">"); err != nil ||
				left > 0 && !strings.Contains(load.Name, "upload") {
				t.Errorf("%s left %d queues: %v", load.Name, left, err)
			}
		})
	}
	loads.Wait()
}

func TestMessagesThatGoOrComeUnseenAreFound(t *testing.T) {
	t.Parallel()
	config := loneNode(t)
	config.Project = "meddled"
	for want, meddle := range map[string]step{
		"31 of 31 acknowledged messages were lost": func(ctx context.Context) error {
			return otherCaller(config).purge(ctx, largeQueue)
		},
		"1 more messages were found": func(ctx context.Context) error {
			return otherCaller(config).pushOne(ctx, deepQueue, "")
		},
	} {
		config.Watch = func(ctx context.Context, strain step) error { return errors.Join(meddle(ctx), strain(ctx)) }
		result, err := Loads[0].Run(t.Context(), config)
		if err != nil || result.Err() == nil || !strings.Contains(result.Err().Error(), want) {
			t.Errorf("got %v and %v, want %q", err, result.Err(), want)
		}
	}
}
