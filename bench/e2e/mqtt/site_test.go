package mqtt

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/mosquitto"
	"github.com/busq/busq/raft/porttest"
)

// patience leaves room for a busy machine. No test that passes waits for it.
const patience = 60 * time.Second

// A site is a node and a broker, with a client of each.
type site struct {
	*testing.T
	ctx     context.Context
	folder  string
	node    *harness.Node
	busq    *client.Client
	broker  *mosquitto.Broker
	token   string
	metrics string
	// flags and variables are given to every bridge.
	flags, variables []string
}

func eachProtocol(t *testing.T, test func(*site), settings ...string) {
	t.Parallel()
	for _, protocol := range []string{"5", "3.1.1"} {
		t.Run(protocol, func(t *testing.T) {
			s := newSite(t)
			s.flags = []string{"--protocol", protocol}
			s.startBroker(settings...)
			test(s)
		})
	}
}

func newSite(t *testing.T) *site {
	harness.SkipIfShort(t)
	if _, err := mosquitto.Program(); err != nil && os.Getenv("CI") == "" {
		t.Skip("did not run:", err)
	}
	t.Parallel()
	cluster := harness.StartTest(t, harness.Config{})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &site{T: t, ctx: ctx, folder: t.TempDir(), node: cluster.Nodes[0], token: cluster.AdminToken}
	addresses, err := porttest.FreeAddresses(1)
	s.check(err)
	s.metrics = addresses[0]
	s.busq, err = client.New(client.Config{URLs: cluster.URLs(), Token: s.token})
	s.check(err)
	t.Cleanup(s.busq.Close)
	return s
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) equal(got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("got %.300v, want %.300v", got, want)
	}
}

func (s *site) write(name, content string) string {
	path := filepath.Join(s.folder, name)
	s.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (s *site) configureBroker(settings ...string) {
	var err error
	s.broker, err = mosquitto.New(s.folder, settings...)
	s.check(err)
	s.Cleanup(func() { s.broker.Kill() })
}

func (s *site) startBroker(settings ...string) {
	s.configureBroker(settings...)
	s.check(s.broker.Start(s.ctx))
}

func (s *site) command(arguments ...string) *exec.Cmd {
	command := exec.Command(s.node.Binary, arguments...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BUSQ_") })
	command.Env = slices.Concat(inherited, []string{"BUSQ_URL=" + s.node.URL, "BUSQ_TOKEN=" + s.token}, s.variables)
	return command
}

// run runs a busq command that must succeed, and returns its output.
func (s *site) run(arguments ...string) string {
	s.Helper()
	output, err := s.command(arguments...).Output()
	s.check(err)
	return strings.TrimSpace(string(output))
}

// launch starts a bridge. A later --broker among the arguments wins.
func (s *site) launch(arguments ...string) *harness.Process {
	common := []string{"mqtt", "--broker", s.broker.URL(), "--metrics-listen", s.metrics}
	bridge, err := harness.Launch(s.command(slices.Concat(common, s.flags, arguments)...), filepath.Join(s.TempDir(), "log"))
	s.check(err)
	s.Cleanup(func() {
		bridge.Kill()
		if s.Failed() {
			s.Logf("the log of the bridge with %q:\n%.6000s", arguments, bridge.Log())
		}
	})
	return bridge
}

// bridge starts a bridge, and waits until it has a connection to the broker. With --in, it has then subscribed.
func (s *site) bridge(arguments ...string) *harness.Process {
	s.Helper()
	bridge := s.launch(arguments...)
	if slices.Contains(arguments, "--in") {
		s.awaitLog(bridge, "flow=in client_id=", 1)
	} else {
		s.awaitLog(bridge, "msg=connected flow=out peer=broker", 1)
	}
	return bridge
}

func (s *site) awaitLog(bridge *harness.Process, text string, times int) {
	s.Helper()
	s.check(bridge.Await(s.ctx, func() error {
		if found := strings.Count(bridge.Log(), text); found < times {
			return fmt.Errorf("the log has %q %d times, and not %d", text, found, times)
		}
		return nil
	}))
}

func (s *site) awaitCount(flow, outcome string, count int) {
	s.Helper()
	want := fmt.Sprintf("busq_relay_messages_total{flow=%q,outcome=%q} %d\n", flow, outcome, count)
	s.check(harness.Await(s.ctx, func() error {
		request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "http://"+s.metrics+"/metrics", nil)
		s.check(err)
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		text, err := io.ReadAll(answer.Body)
		if err == nil && !strings.Contains(string(text), want) {
			err = fmt.Errorf("the metrics lack %s%.1500s", want, text)
		}
		return err
	}))
}

// wantExit runs a bridge that must stop at its start, and returns its log.
func (s *site) wantExit(status int, cause string, arguments ...string) string {
	s.Helper()
	bridge := s.launch(arguments...)
	err := bridge.Wait(s.ctx)
	if fmt.Sprint(err) != fmt.Sprint("exit status ", status) || !strings.Contains(bridge.Log(), cause) {
		s.Fatalf("%q ended with %v; want status %d, and %q in:\n%s", arguments, err, status, cause, bridge.Log())
	}
	return bridge.Log()
}

func (s *site) device() *mosquitto.Client {
	device, err := s.broker.Connect(s.ctx)
	s.check(err)
	s.Cleanup(device.Close)
	return device
}

// publish publishes at QoS 1. Its arguments are a topic, a payload, the next topic, and so on.
func (s *site) publish(topicsAndPayloads ...string) {
	s.Helper()
	s.check(s.device().PublishMany(s.ctx, len(topicsAndPayloads)/2, func(i int) (string, string) {
		return topicsAndPayloads[2*i], topicsAndPayloads[2*i+1]
	}))
}

// listen returns a function that gives the next message under a filter, as its topic, a space and its payload.
func (s *site) listen(filter string) (next func() string) {
	heard := make(chan string, 100_000)
	s.check(s.device().Subscribe(s.ctx, filter, func(m mosquitto.Message) { heard <- m.Topic() + " " + string(m.Payload()) }))
	return func() string {
		s.Helper()
		select {
		case message := <-heard:
			return message
		case <-s.ctx.Done():
			s.Fatal("nothing was published")
			return ""
		}
	}
}

func (s *site) push(subject string, payload any) {
	s.Helper()
	_, err := s.busq.Push(s.ctx, subject, payload, client.PushOptions{})
	s.check(err)
}

// take waits for that many messages.
func (s *site) take(pattern string, count int) []client.Message {
	s.Helper()
	var messages []client.Message
	for len(messages) < count {
		options := client.TakeOptions{Max: min(count-len(messages), client.MaxBatch), Wait: client.LongPoll}
		more, err := s.busq.Take(s.ctx, pattern, options)
		s.check(err)
		messages = append(messages, more...)
	}
	return messages
}

// takeThrough publishes a last message, waits for it to be pushed, and returns the payloads that came before it, sorted.
// The topic must be one that is its own subject but for the slashes.
func (s *site) takeThrough(topic string) []string {
	s.Helper()
	s.publish(topic, "0")
	s.take(strings.ReplaceAll(topic, "/", "."), 1)
	messages, err := s.busq.Take(s.ctx, ">", client.TakeOptions{Max: client.MaxBatch})
	s.check(err)
	payloads := []string{}
	for _, message := range messages {
		payloads = append(payloads, string(message.Payload))
	}
	slices.Sort(payloads)
	return payloads
}

// awaitDrained waits until a queue holds nothing but that many dead messages.
func (s *site) awaitDrained(subject string, dead int64) {
	s.Helper()
	s.check(harness.Await(s.ctx, func() error {
		queue, err := s.busq.Queue(s.ctx, subject)
		queue.Bytes = 0
		if err == nil && queue.Counts != (wire.Counts{Dead: dead}) {
			err = fmt.Errorf("%s holds %+v", subject, queue.Counts)
		}
		return err
	}))
}

func (s *site) wantDead(subject, reason string) {
	s.Helper()
	s.awaitDrained(subject, 1)
	if shown := s.run("queue", "peek", subject, "--state", "dead", "--json"); !strings.Contains(shown, reason) {
		s.Fatalf("the dead of %s lack the reason %q: %.500s", subject, reason, shown)
	}
}

func (s *site) awaitLocked(subject string) {
	s.Helper()
	s.check(harness.Await(s.ctx, func() error {
		queue, err := s.busq.Queue(s.ctx, subject)
		if err == nil && queue.Locked == 0 {
			err = fmt.Errorf("nothing of %s is locked", subject)
		}
		return err
	}))
}
