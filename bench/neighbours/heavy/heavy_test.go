package heavy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/busq/busq/bench/harness"
)

const tiny = 0.002

func loneNode(t *testing.T) Config {
	cluster := harness.StartTest(t, harness.Config{})
	return Config{URL: cluster.Nodes[0].URL, Token: cluster.AdminToken, Scale: tiny, CleanUp: true}
}

func stranger(config Config) *trial {
	return &trial{Config: config, transport: &http.Transport{DisableKeepAlives: true}}
}

func TestEveryLoadBalancesItsBooksAndCleansUp(t *testing.T) {
	t.Parallel()
	shared := loneNode(t)
	var loads sync.WaitGroup
	for _, load := range Loads {
		loads.Go(func() {
			config := shared
			config.Project = load.Name
			result, err := load.Run(t.Context(), config)
			if err = errors.Join(err, result.Err()); err != nil || result.Acknowledged == 0 {
				t.Errorf("%s: %v, with %+v", load.Name, err, result)
			}
			// An uploader's last push may be stored after the clean-up.
			if left, err := stranger(config).countQueues(t.Context(), ">"); err != nil || left > 0 && !strings.Contains(load.Name, "upload") {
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
		"31 of 31 acknowledged messages were lost": func(ctx context.Context) error { return stranger(config).purge(ctx, largeQueue) },
		"1 more messages were found":               func(ctx context.Context) error { return stranger(config).pushOne(ctx, deepQueue, "") },
	} {
		config.Watch = func(ctx context.Context, press step) error { return errors.Join(meddle(ctx), press(ctx)) }
		result, err := Loads[0].Run(t.Context(), config)
		if err != nil || result.Err() == nil || !strings.Contains(result.Err().Error(), want) {
			t.Errorf("got %v and %v, want %q", err, result.Err(), want)
		}
	}
}

func TestMessagesAreCountedHoweverAnAnswerIsSplit(t *testing.T) {
	answer := strings.Repeat(`{"payload":"attempts","attempts":1},`, 5000)
	for _, body := range []io.Reader{strings.NewReader(answer), iotest.OneByteReader(strings.NewReader(answer))} {
		if count, err := countMessages(body); count != 5000 || err != nil {
			t.Errorf("got %d, %v", count, err)
		}
	}
	if count, err := countMessages(io.MultiReader(strings.NewReader(answer), iotest.ErrReader(io.ErrUnexpectedEOF))); count != 0 || err == nil {
		t.Errorf("a cut answer gave %d, %v", count, err)
	}
}
