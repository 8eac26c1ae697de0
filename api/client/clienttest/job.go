package clienttest

import (
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/client"
)

// A Job stands in for a worker. It gives a handler its arguments, keeps the progress that it reports, and can stop it.
type Job struct {
	// Context and Message are the arguments for the handler.
	Context context.Context
	Message client.Message

	stop     context.CancelCauseFunc
	progress progressLog
}

// NewJob returns the job of a [Message]. Its context ends with ctx, or at [Job.Stop].
func NewJob(ctx context.Context, subject string, payload any) *Job {
	job := &Job{}
	job.Context, job.stop = context.WithCancelCause(ctx)
	job.Message = Message(subject, payload).WithProgressReceiver(&job.progress)
	return job
}

// Stop ends the handler's context as a worker does. The cause is [client.ErrCancelled], [client.ErrLockLost],
// [client.ErrMaxRun] or [client.ErrShutdown].
func (j *Job) Stop(cause error) { j.stop(cause) }

// Progress returns the JSON of every value that the handler has reported, in order.
func (j *Job) Progress() []string {
	j.progress.mu.Lock()
	defer j.progress.mu.Unlock()
	return slices.Clone(j.progress.values)
}

type progressLog struct {
	mu     sync.Mutex
	values []string
}

func (l *progressLog) ReceiveProgress(value jsontext.Value) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, string(value))
}
