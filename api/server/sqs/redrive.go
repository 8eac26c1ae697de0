package sqs

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/queue/state"
)

const (
	// defaultMaxReceives is for a stored policy that has no maxReceiveCount. A new policy must have one.
	defaultMaxReceives = 10
	mostMaxReceives    = 1000
	maxAllowedSources  = 10
)

// A redrivePolicy says where a queue's dead letters go, and when.
type redrivePolicy struct {
	queue       string
	maxReceives int
	// hasCount means that the policy's text gives maxReceiveCount.
	hasCount bool
}

func parseRedrivePolicy(text string) (p redrivePolicy, reason string) {
	var fields struct {
		ARN string `json:"deadLetterTargetArn"`
		// Count may be a number or a string.
		Count jsontext.Value `json:"maxReceiveCount"`
	}
	if err := json.Unmarshal([]byte(text), &fields, json.RejectUnknownMembers(true)); err != nil {
		return p, "it must be a JSON object of deadLetterTargetArn and maxReceiveCount"
	}
	name, valid := nameInARN(fields.ARN)
	if !valid {
		return p, "deadLetterTargetArn must be the ARN of a queue"
	}
	p = redrivePolicy{queue: name, maxReceives: defaultMaxReceives, hasCount: fields.Count != nil}
	if p.hasCount {
		p.maxReceives, _ = strconv.Atoi(strings.Trim(string(fields.Count), `"`)) // An error gives a number that is out of range.
	}
	if p.maxReceives < 1 || p.maxReceives > mostMaxReceives {
		return p, "maxReceiveCount must be an integer from 1 to " + strconv.Itoa(mostMaxReceives)
	}
	return p, ""
}

// An allowPolicy says which queues may use this queue as their dead-letter queue.
type allowPolicy struct {
	Permission string   `json:"redrivePermission"`
	Sources    []string `json:"sourceQueueArns"`
}

func parseAllowPolicy(text string) (p allowPolicy, reason string) {
	err := json.Unmarshal([]byte(text), &p, json.RejectUnknownMembers(true))
	if err != nil || !slices.Contains([]string{"allowAll", "denyAll", "byQueue"}, p.Permission) {
		return p, "it must be a JSON object whose redrivePermission is allowAll, denyAll or byQueue"
	}
	if (p.Permission == "byQueue") != (len(p.Sources) > 0) || len(p.Sources) > maxAllowedSources {
		return p, "byQueue, and only that, takes 1 to " + strconv.Itoa(maxAllowedSources) + " sourceQueueArns"
	}
	for i, arn := range p.Sources {
		name, valid := nameInARN(arn)
		if !valid {
			return p, "each of sourceQueueArns must be the ARN of a queue"
		}
		p.Sources[i] = name
	}
	return p, ""
}

// checkDeadLetterQueue checks that the dead-letter queue which a declaration names exists, is of the same type and allows it.
func (h *Handler) checkDeadLetterQueue(ctx context.Context, c *Call, source *state.Declaration) error {
	refuse := func(reason string) error {
		return invalidParameter.fault("The value for parameter RedrivePolicy is invalid. Reason: %s.", reason)
	}
	if source.DeadLetterQueue == source.Subject {
		return refuse("A queue cannot be its own dead-letter queue")
	}
	target, err := h.lookUp(ctx, c, source.DeadLetterQueue, fromLeader)
	switch {
	case errors.Is(err, errNoQueue):
		return refuse("Dead letter target does not exist")
	case err != nil:
		return err
	case target.fifo != source.Runs:
		return refuse("Dead-letter queue must be same type of queue as the source")
	}
	allowed, _ := parseAllowPolicy(target.values["RedriveAllowPolicy"]) // A queue with no such policy allows all.
	if allowed.Permission == "denyAll" || allowed.Permission == "byQueue" && !slices.Contains(allowed.Sources, source.Subject) {
		return refuse("The RedriveAllowPolicy of the dead-letter queue does not allow this queue")
	}
	return nil
}

type sourcesInput struct {
	queueInput
	pageInput
}

type sourcesOutput struct {
	QueueURLs []string `json:"queueUrls,omitempty" xml:"QueueUrl"`
	NextToken string   `json:",omitzero" xml:",omitempty"`
}

func (h *Handler) listDeadLetterSources(ctx context.Context, c *Call, in *sourcesInput) (out sourcesOutput, err error) {
	err = h.withQueue(ctx, c, in.queueInput, fromLeader, func(q *declaredQueue) (err error) {
		query := state.DeclarationQuery{DeadLetterQueue: q.Subject}
		out.QueueURLs, out.NextToken, err = h.listPage(ctx, c, query, in.pageInput)
		return err
	})
	return out, err
}
