package scenarios

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/wire"
)

var workerScenarios = []scenario{
	{"a job that keeps failing is put off, and blocks nothing", failingJobIsPutOff},
	{"a device's failing job is put off too", failingJobIsPutOffOnADevice},
	{"a policy's retry delay is left as it is", policyDelayWins},
	{"a job that a shutdown cuts spends no attempt", cutJobSpendsNoAttempt},
	{"a worker's deletes travel with its locks", deletesTravelWithLocks},
}

// failThreeTimes runs one worker on a job that always fails and on another behind it, and returns how long the third
// attempt's wait was.
func failThreeTimes(s *stage, worker *actor) time.Duration {
	s.fill("jobs.fail", 1, `"bad"`)
	s.fill("jobs.fail", 1, `"behind"`)
	worker.do(command{Op: "work", Subject: "jobs.*"})
	// On a busy machine the first delays can pass before the worker locks again.
	var runs []string
	s.await("the job behind to run", func() bool {
		runs = payloads(worker.heard(4))
		return slices.Contains(runs, `"behind"`) || len(runs) > 10
	})
	if at := slices.Index(runs, `"behind"`); at < 3 || at > 10 {
		s.Fatalf("the first runs: %.100s", fmt.Sprint(runs))
	}
	id := s.peek("jobs.fail")[0].ID
	var locked []time.Time
	s.await("a fourth attempt", func() bool {
		var history wire.Events
		s.http(http.MethodGet, "/v1/messages/"+id+"/history", "", &history)
		locked = nil
		for _, event := range history.Events {
			if event.Type == "locked" {
				locked = append(locked, event.At.Time)
			} else if event.Type == "lapsed" || event.Type == "released" && !strings.HasSuffix(event.Reason, "boom") {
				s.Fatalf("an attempt ended as %+v", event)
			}
		}
		return len(locked) >= 4
	})
	return locked[3].Sub(locked[2])
}

func failingJobIsPutOff(s *stage) {
	s.http(http.MethodPut, "/v1/policies/"+s.subject(">"), `{"max_attempts": 100}`, nil)
	s.http(http.MethodPut, "/v1/policies/"+s.subject("other.*"), `{"retry_delay": "0"}`, nil)
	s.equal("a second passed", failThreeTimes(s, s.connect()) >= time.Second, true)
}

// A device may not read policies.
func failingJobIsPutOffOnADevice(s *stage) {
	s.http(http.MethodPost, "/v1/tokens", fmt.Sprintf(`{"name": "pump", "role": "device", "project": %q}`, s.project), &s.token)
	worker := s.connect()
	s.equal("a second passed", failThreeTimes(s, worker) >= time.Second, true)
	worker.do(command{Op: "stop"})
	for _, m := range s.peek("jobs.fail") {
		s.equal("the state after the worker stopped", m.State, wire.StateReady)
	}
}

func policyDelayWins(s *stage) {
	s.http(http.MethodPut, "/v1/policies/"+s.subject("*.fail"), `{"retry_delay": "0"}`, nil)
	s.fill("jobs.fail", 1, `1`)
	worker := s.connect()
	worker.do(command{Op: "work", Subject: "jobs.*"})
	worker.heard(20) // which would take a quarter of an hour if the worker put it off
}

// cutJob stops a worker during a job, and returns the message as it is left.
func cutJob(s *stage, url string) wire.Message {
	s.fill("cut.linger", 1, `1`)
	worker := s.connect(url)
	worker.do(command{Op: "work", Subject: "cut.*", DrainMs: 1})
	worker.heard(1)
	worker.do(command{Op: "stop"})
	left := s.peek("cut.linger")[0]
	s.equal("still locked", left.State == wire.StateLocked, false)
	return left
}

func cutJobSpendsNoAttempt(s *stage) {
	s.equal("attempts", cutJob(s, s.node(0)).Attempts, 0)
}

// workWhileDeletesWait has a lone worker run every job before any call to the route for deletes gets through.
func workWhileDeletesWait(s *stage, l *link) {
	const jobs = 20
	through := make(chan struct{})
	l.plan(`/delete$`, always, holdUntil(through))
	s.fill("jobs", jobs, `1`)
	worker := s.connect(l.url)
	worker.do(command{Op: "work", Subject: "jobs"})
	worker.heard(jobs)
	close(through)
	worker.do(command{Op: "stop"})
	s.equal("runs", len(worker.heard(jobs)), jobs)
	s.equal("left", len(s.peek("jobs")), 0)
}

func deletesTravelWithLocks(s *stage) {
	var carrying atomic.Int64
	workWhileDeletesWait(s, s.link().plan(locks, always, func(l *link, w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 0 {
			carrying.Add(1)
		}
		passOn(l, w, r)
	}))
	s.equal("some locks carried deletes", carrying.Load() > 0, true)
}
