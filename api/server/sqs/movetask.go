package sqs

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

const (
	maxMovesPerSecond = 500
	maxListedTasks    = 10
)

var errNoTask = resourceNotFound.fault("There is no running task with that TaskHandle.")

type startTaskInput struct {
	SourceArn, DestinationArn    string
	MaxNumberOfMessagesPerSecond *int
}

type taskHandle struct{ TaskHandle string }

type cancelTaskOutput struct{ ApproximateNumberOfMessagesMoved int64 }

type listTasksInput struct {
	SourceArn  string
	MaxResults *int
}

type listTasksOutput struct {
	Results []listedTask `json:",omitempty" xml:"ListMessageMoveTasksResultEntry"`
}

type listedTask struct {
	TaskHandle, DestinationArn, FailureReason                           string `json:",omitzero" xml:",omitempty"`
	MaxNumberOfMessagesPerSecond                                        int    `json:",omitzero" xml:",omitempty"`
	Status, SourceArn                                                   string
	ApproximateNumberOfMessagesMoved, ApproximateNumberOfMessagesToMove int64
	StartedTimestamp                                                    int64
}

func handleOf(source string, id uint64) string {
	return base64.RawURLEncoding.EncodeToString(fmt.Append(nil, source, "/", id))
}

func (h *Handler) lookUpARN(ctx context.Context, c *Call, parameter, arn string) (*declaredQueue, error) {
	if arn == "" {
		return nil, missing(parameter)
	}
	name, valid := nameInARN(arn)
	if !valid {
		return nil, invalidParameter.fault("The value for parameter %s is invalid. Reason: Must be the ARN of a queue.",
			parameter)
	}
	q, err := h.lookUp(ctx, c, name, fromLeader)
	if errors.Is(err, errNoQueue) {
		return nil, resourceNotFound.fault("The resource that you specified for the %s parameter doesn't exist.", parameter)
	}
	return q, err
}

func (h *Handler) startMoveTask(ctx context.Context, c *Call, in *startTaskInput) (out taskHandle, err error) {
	rate := in.MaxNumberOfMessagesPerSecond
	if err := checkRange("MaxNumberOfMessagesPerSecond", valueOr(rate, 1), 1, maxMovesPerSecond); err != nil {
		return out, err
	}
	source, err := h.lookUpARN(ctx, c, "SourceArn", in.SourceArn)
	if err != nil {
		return out, err
	}
	to := ""
	if in.DestinationArn != "" {
		destination, err := h.lookUpARN(ctx, c, "DestinationArn", in.DestinationArn)
		if err != nil {
			return out, err
		}
		to = destination.Subject
		if to == source.Subject || destination.fifo != source.fifo {
			return out, invalidParameter.fault("The destination must be another queue of the same type as the source.")
		}
	}
	users, err := h.service.Declarations(ctx, c.Caller, state.DeclarationQuery{DeadLetterQueue: source.Subject, Max: 1})
	if err != nil {
		return out, err
	}
	if len(users.Subjects) == 0 {
		return out, invalidParameter.fault("Source queue must be configured as a Dead Letter Queue.")
	}
	task, err := h.service.StartMoveTask(ctx, c.Caller, source.Subject, to, valueOr(rate, 0))
	return taskHandle{TaskHandle: handleOf(source.Subject, task.ID)}, err
}

func (h *Handler) cancelMoveTask(ctx context.Context, c *Call, in *taskHandle) (out cancelTaskOutput, err error) {
	if in.TaskHandle == "" {
		return out, missing("TaskHandle")
	}
	decoded, encodingErr := base64.RawURLEncoding.DecodeString(in.TaskHandle)
	source, number, _ := strings.Cut(string(decoded), "/")
	id, err := strconv.ParseUint(number, 10, 64)
	if encodingErr != nil || err != nil || !isQueueName(source) {
		return out, invalidParameter.fault("Value for parameter TaskHandle is invalid.")
	}
	task, err := h.service.CancelMoveTask(ctx, c.Caller, source, id)
	if hasCode(err, wire.CodeNotFound) {
		return out, errNoTask
	}
	return cancelTaskOutput{ApproximateNumberOfMessagesMoved: task.Moved}, err
}

func (h *Handler) listMoveTasks(ctx context.Context, c *Call, in *listTasksInput) (out listTasksOutput, err error) {
	limit := valueOr(in.MaxResults, 1)
	if err := checkRange("MaxResults", limit, 1, maxListedTasks); err != nil {
		return out, err
	}
	source, err := h.lookUpARN(ctx, c, "SourceArn", in.SourceArn)
	if err != nil {
		return out, err
	}
	for _, task := range source.Tasks[:min(len(source.Tasks), limit)] {
		listed := listedTask{
			SourceArn: c.queueARN(source.Subject), MaxNumberOfMessagesPerSecond: task.PerSecond,
			StartedTimestamp:                 c.wallTime(task.StartedAt),
			ApproximateNumberOfMessagesMoved: task.Moved, ApproximateNumberOfMessagesToMove: task.Total,
		}
		switch task.Status {
		case state.TaskRunning:
			listed.Status = "RUNNING"
			listed.TaskHandle = handleOf(source.Subject, task.ID)
		case state.TaskCompleted:
			listed.Status = "COMPLETED"
		case state.TaskCancelled:
			listed.Status = "CANCELLED"
		default:
			listed.Status = "FAILED"
			listed.FailureReason = task.Failure
		}
		if task.To != "" {
			listed.DestinationArn = c.queueARN(task.To)
		}
		out.Results = append(out.Results, listed)
	}
	return out, nil
}
