package runbook

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

// patience bounds a whole test. Only a failing one uses it up.
const patience = 2 * time.Minute

// A site is a cluster and its operator's shell.
type site struct {
	*testing.T
	*harness.Cluster
	ctx   context.Context
	token string // token is the operator's BUSQ_TOKEN.
	// trusted holds the certificates that calls over HTTPS accept.
	trusted *x509.CertPool
	// program is the busq on the operator's PATH.
	program string
}

// newSite lays out a cluster and starts nothing, so that a test can start the nodes as its procedure says.
func newSite(t *testing.T, nodes int) *site {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cluster := harness.NewTest(t, harness.Config{Nodes: nodes})
	return &site{T: t, Cluster: cluster, ctx: ctx, token: cluster.AdminToken, program: cluster.Nodes[0].Binary}
}

// startSite returns a running cluster with the messages 1 and 2 in the queue "kept".
func startSite(t *testing.T, nodes int) *site {
	s := newSite(t, nodes)
	s.check(s.Start(s.ctx))
	s.push(1, 2)
	return s
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) contains(what, text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("%s does not say %q:\n%s", what, part, text)
		}
	}
}

func (s *site) await(check func() error) {
	s.Helper()
	s.check(harness.Await(s.ctx, check))
}

// command returns a busq command that calls the nodes that are running.
func (s *site) command(arguments ...string) *exec.Cmd {
	var urls []string
	for _, node := range s.Nodes {
		if node.Running() {
			urls = append(urls, node.URL)
		}
	}
	command := exec.CommandContext(s.ctx, s.program, arguments...)
	command.Env = []string{"BUSQ_URL=" + strings.Join(urls, ","), "BUSQ_TOKEN=" + s.token, "BUSQ_RETRY_FOR=1m"}
	return command
}

// try runs a command and returns its output. If the command fails, the error includes what it wrote to stderr.
func (s *site) try(arguments ...string) (string, error) {
	var notes strings.Builder
	command := s.command(arguments...)
	command.Stderr = &notes
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("busq %s: %w\n%s%s", strings.Join(arguments, " "), err, output, &notes)
	}
	return string(output), err
}

func (s *site) busq(arguments ...string) string {
	s.Helper()
	output, err := s.try(arguments...)
	s.check(err)
	return strings.TrimSpace(output)
}

// refused runs a command that must fail, saying the given thing.
func (s *site) refused(saying string, arguments ...string) {
	s.Helper()
	output, err := s.try(arguments...)
	if err == nil {
		s.Fatalf("busq %s succeeded:\n%s", strings.Join(arguments, " "), output)
	}
	_, said, _ := strings.Cut(err.Error(), "\n")
	s.contains("busq "+arguments[0], said, saying)
}

// An answer is what a node gave to one call.
type answer struct {
	status, httpVersion int
	body                string
}

// get makes one call with a token on a new connection, as curl would.
func (s *site) get(url, token string) (answer, error) {
	api := rest.New(token)
	defer api.Close()
	if s.trusted != nil {
		api.Trust(s.trusted)
	}
	response, err := api.Send(s.ctx, url, rest.Get(""))
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{status: response.StatusCode, httpVersion: response.ProtoMajor, body: string(body)}, err
}

// awaitAnswer waits until a URL answers with the status and a body that has the text, and returns that body.
func (s *site) awaitAnswer(url, token string, want int, text string) (body string) {
	s.Helper()
	s.await(func() error {
		got, err := s.get(url, token)
		body = got.body
		if err == nil && (got.status != want || !strings.Contains(body, text)) {
			err = fmt.Errorf("%s gives %d, want %d with %q:\n%.2000s", url, got.status, want, text, body)
		}
		return err
	})
	return body
}

func (s *site) awaitLog(node *harness.Node, parts ...string) {
	s.Helper()
	s.check(node.Await(s.ctx, func() error {
		for line := range strings.Lines(node.Log()) {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
				return nil
			}
		}
		return fmt.Errorf("no line in the log of %s has %q", node.ID, parts)
	}))
}

func (s *site) client() *client.Client {
	c, err := client.New(client.Config{URLs: s.URLs(), Token: s.token})
	s.check(err)
	s.Cleanup(c.Close)
	return c
}

func (s *site) push(numbers ...int) (ids []string) {
	s.Helper()
	for _, number := range numbers {
		ids = append(ids, s.busq("push", "kept", strconv.Itoa(number)))
	}
	return ids
}

// holds checks that the queue "kept" holds exactly these messages.
func (s *site) holds(want ...int) {
	s.Helper()
	var got []int
	for lines := json.NewDecoder(strings.NewReader(s.busq("queue", "peek", "kept", "--json"))); lines.More(); {
		var message struct{ Payload int }
		s.check(lines.Decode(&message))
		got = append(got, message.Payload)
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the queue holds %v, want %v", got, want)
	}
}

// awaitVoters waits until the members are exactly these, all reachable and voting, and checks that they agree.
func (s *site) awaitVoters(want ...string) {
	s.Helper()
	s.await(func() error {
		var cluster wire.Cluster
		output, err := s.try("cluster", "status", "--json")
		if err != nil {
			return err
		}
		s.check(json.Unmarshal([]byte(output), &cluster))
		var voters []string
		for _, node := range cluster.Nodes {
			if node.Reachable && node.Role != "learner" {
				voters = append(voters, node.ID)
			}
		}
		slices.Sort(voters)
		if len(voters) != len(cluster.Nodes) || !slices.Equal(voters, want) {
			return fmt.Errorf("want the voters %v:\n%s", want, output)
		}
		return nil
	})
	s.busq("cluster", "verify")
}

func (s *site) stop(node *harness.Node) {
	s.Helper()
	s.check(node.Terminate(s.ctx))
}

func (s *site) start(node *harness.Node) {
	s.Helper()
	s.check(node.Start())
	s.check(node.WaitReady(s.ctx))
}

// roll restarts each node in turn, with more variables. Of two variables with one name, the later one counts.
func (s *site) roll(variables ...string) {
	s.Helper()
	for _, node := range s.Nodes {
		s.stop(node)
		node.Env = append(node.Env, variables...)
		s.start(node)
	}
}

// underLoad pushes for as long as work takes. No push may fail, and each must be stored once.
func (s *site) underLoad(work func()) {
	s.Helper()
	c := s.client()
	pushed := int64(0)
	failure := make(chan error, 1)
	working, done := context.WithCancel(s.ctx)
	defer done()
	go func() {
		var err error
		for pace := time.Tick(5 * time.Millisecond); err == nil && working.Err() == nil; <-pace {
			_, err = c.Push(s.ctx, "load", pushed, client.PushOptions{})
			pushed++
		}
		failure <- err
	}()
	work()
	done()
	s.check(<-failure)
	queue, err := c.Queue(s.ctx, "load")
	s.check(err)
	if queue.Ready != pushed {
		s.Fatalf("%d were pushed, and %d are stored", pushed, queue.Ready)
	}
}

func (s *site) leader() *harness.Node {
	s.Helper()
	leader, err := s.Leader(s.ctx)
	s.check(err)
	return leader
}

// refusesToStart starts a node that must end at once, with these words in its log.
func (s *site) refusesToStart(node *harness.Node, saying ...string) {
	s.Helper()
	earlier := len(node.Log())
	s.check(node.Start())
	if node.Wait(s.ctx) == nil || s.ctx.Err() != nil {
		s.Fatalf("%s did not refuse to start", node.ID)
	}
	s.contains("the log of "+node.ID, node.Log()[earlier:], saying...)
}

// listing returns a value for --peers.
func listing(nodes ...*harness.Node) string {
	var peers []string
	for _, node := range nodes {
		peers = append(peers, node.ID+"="+node.PeerAddress)
	}
	return strings.Join(peers, ",")
}
