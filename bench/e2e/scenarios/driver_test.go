package scenarios

import (
	"bufio"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/busq/busq/api/wire"
)

var clientsFlag = flag.String("clients", "go", "the clients to test, with commas: go, python, asyncio, js")

// maxLineBytes holds a report of several of the largest payloads.
const maxLineBytes = 16 << 20

type command struct {
	Call    int      `json:"call,omitzero"`
	Op      string   `json:"op,omitempty"`
	Client  string   `json:"client,omitempty"`
	URLs    []string `json:"urls,omitempty"`
	Token   string   `json:"token,omitempty"`
	Project string   `json:"project,omitempty"`
	Subject string   `json:"subject,omitempty"` // or a pattern
	Payload string   `json:"payload,omitempty"`
	Binary  bool     `json:"binary,omitzero"`
	ID      string   `json:"id,omitempty"` // or a name
	// Drafts are the messages of a batch, or the one of a schedule.
	Drafts []command `json:"drafts,omitzero"`

	// Options, left out unless they are set.
	Meta        map[string]string `json:"meta,omitempty"`
	Scope       string            `json:"scope,omitempty"`
	Group       string            `json:"group,omitempty"`
	Max         int               `json:"max,omitempty"`
	Concurrency int               `json:"concurrency,omitempty"`
	WaitMs      int               `json:"waitMs,omitempty"`
	LeaseMs     int               `json:"leaseMs,omitempty"`
	DelayMs     int               `json:"delayMs,omitempty"`
	ExpiryMs    int               `json:"expiryMs,omitempty"`
	TimeoutMs   int               `json:"timeoutMs,omitempty"`
	DrainMs     int               `json:"drainMs,omitempty"`
	Key         string            `json:"key,omitempty"`
	RetryForMs  int               `json:"retryForMs,omitempty"`
	StallMs     int               `json:"stallTimeoutMs,omitempty"`
	Entity      string            `json:"entity,omitzero"`
	IfWaiting   wire.IfWaiting    `json:"ifWaiting,omitzero"`
	Priority    int               `json:"priority,omitzero"`
	At          time.Time         `json:"at,omitzero"`
	Count       *bool             `json:"count,omitzero"`
	Dead        bool              `json:"dead,omitzero"`
	Retained    bool              `json:"retained,omitzero"`

	// The options of a job's life. Parent is an id, or in a batch a position.
	MaxAttempts  int    `json:"maxAttempts,omitzero"`
	RetryDelayMs int    `json:"retryDelayMs,omitzero"`
	MaxRunMs     int    `json:"maxRunMs,omitzero"`
	Children     int    `json:"children,omitzero"`
	Parent       any    `json:"parent,omitzero"`
	GraceMs      int    `json:"graceMs,omitzero"`
	After        string `json:"after,omitzero"`

	// The options of a move and an import.
	State     wire.State `json:"state,omitzero"`
	To        string     `json:"to,omitzero"`
	Since     time.Time  `json:"since,omitzero"`
	Keep      bool       `json:"keep,omitzero"`
	Reason    string     `json:"reason,omitzero"`
	Origin    string     `json:"origin,omitzero"`
	ExpiresAt time.Time  `json:"expiresAt,omitzero"`

	// The fields of a policy, a schedule, a binding and a project.
	MaxLocked  int64         `json:"maxLocked,omitzero"`
	Rate       string        `json:"rate,omitzero"`
	Paused     bool          `json:"paused,omitzero"`
	MaxPayload int64         `json:"maxPayload,omitzero"`
	CopyOnly   bool          `json:"copyOnly,omitzero"`
	Retain     bool          `json:"retain,omitzero"`
	Cron       string        `json:"cron,omitzero"`
	EveryMs    int           `json:"everyMs,omitzero"`
	Timezone   string        `json:"timezone,omitzero"`
	From       []string      `json:"from,omitzero"`
	WhenFull   wire.WhenFull `json:"whenFull,omitzero"`
	MaxBytes   int64         `json:"maxBytes,omitzero"`
}

// A report answers the command whose number is Call. With no Call, it tells what a handler of Client was given.
type report struct {
	Call     int         `json:"call"`
	Error    *failure    `json:"error"`
	ID       string      `json:"id"`
	Count    int         `json:"count"`
	Payload  string      `json:"payload"`
	Messages []message   `json:"messages"`
	IDs      []string    `json:"ids"`
	Kept     bool        `json:"kept"`
	KeptAt   []int       `json:"keptAt"`
	Replaced int         `json:"replaced"`
	Copies   wire.Copies `json:"copies"`
	Rows     [][]any     `json:"rows"`
	Status   status      `json:"status"`

	Client string   `json:"client"`
	Heard  *message `json:"heard"`
	Gap    *gap     `json:"gap"`
	Told   *told    `json:"told"`
}

// A status has its progress and result as JSON text.
type status struct {
	State    wire.State        `json:"state"`
	Attempts int               `json:"attempts"`
	Reason   string            `json:"reason"`
	Cursor   string            `json:"cursor"`
	Children *wire.ChildCounts `json:"children"`
	Progress string            `json:"progress"`
	Result   string            `json:"result"`
}

// told says why a worker's handler was told to stop: cancelled, lost, maxRun, shutdown, or none.
type told struct {
	ID    string `json:"id"`
	Cause string `json:"cause"`
}

type failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Moved   int    `json:"moved"`
}

type message struct {
	ID       string            `json:"id"`
	Subject  string            `json:"subject"`
	Payload  string            `json:"payload"`
	Meta     map[string]string `json:"meta"`
	Attempts int               `json:"attempts"`
	Hops     int               `json:"hops"`
	Entity   string            `json:"entity,omitzero"`
	Priority int               `json:"priority,omitzero"`
	Binary   bool              `json:"binary,omitzero"`
	Origin   string            `json:"origin,omitzero"`
	FirstID  string            `json:"firstId,omitzero"`
	Omitted  bool              `json:"omitted,omitzero"`
	Retained bool              `json:"retained,omitzero"`
	Removed  string            `json:"removed,omitzero"`

	LastProgress string            `json:"lastProgress,omitzero"`
	Parent       string            `json:"parent,omitzero"`
	Children     *wire.ChildCounts `json:"children,omitzero"`
}

// A gap's Dropped is 0 when nobody knows.
type gap struct {
	Dropped int `json:"dropped"`
}

// A driver is the runner's end of one running driver program.
type driver struct {
	name string

	writing sync.Mutex
	input   *json.Encoder

	mu      sync.Mutex
	calls   int
	answers map[int]chan report
	events  map[string][]report // by client
	ended   chan struct{}
}

func driverCommand(name string) (*exec.Cmd, error) {
	python := cmp.Or(os.Getenv("BUSQ_PYTHON"), "../../../.tools/venv/bin/python")
	switch name {
	case "go":
		return exec.Command(os.Args[0], goDriverArgument), nil
	case "python", "asyncio":
		return exec.Command(python, "driver.py", name), nil
	case "js":
		return exec.Command("node", "driver.mjs"), nil
	}
	return nil, fmt.Errorf("-clients: %q is not go, python, asyncio or js", name)
}

func startDriver(t *testing.T, name string) *driver {
	t.Helper()
	program, err := driverCommand(name)
	check(t, err)
	input, err := program.StdinPipe()
	check(t, err)
	output, err := program.StdoutPipe()
	check(t, err)
	program.Stderr = t.Output()
	check(t, program.Start())
	d := &driver{
		name: name, input: json.NewEncoder(input),
		answers: map[int]chan report{}, events: map[string][]report{}, ended: make(chan struct{}),
	}
	go d.read(t, output)
	t.Cleanup(func() {
		_ = program.Process.Kill() // fails only if it has ended, which its scenarios have reported
		<-d.ended
		_ = program.Wait()
	})
	return d
}

func (d *driver) read(t *testing.T, output io.Reader) {
	defer close(d.ended)
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		var r report
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			t.Errorf("the %s driver wrote %.200q: %v", d.name, lines.Text(), err)
			return
		}
		d.mu.Lock()
		if r.Call == 0 {
			d.events[r.Client] = append(d.events[r.Client], r)
		} else {
			d.answers[r.Call] <- r
			delete(d.answers, r.Call)
		}
		d.mu.Unlock()
	}
}

// start sends a command without waiting for its answer.
func (d *driver) start(c command) (<-chan report, error) {
	answer := make(chan report, 1)
	d.mu.Lock()
	d.calls++
	c.Call = d.calls
	d.answers[d.calls] = answer
	d.mu.Unlock()
	d.writing.Lock()
	defer d.writing.Unlock()
	return answer, d.input.Encode(c)
}

func (d *driver) eventsOf(client string) []report {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.events[client]
}
