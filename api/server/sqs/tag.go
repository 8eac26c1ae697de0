package sqs

import (
	"context"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

const (
	maxTags               = 50
	maxTagKeyCharacters   = 128
	maxTagValueCharacters = 256
)

type tags map[string]string

func (t tags) check() error {
	if len(t) > maxTags {
		return invalidParameter.fault("Too many tags added for the queue, which may have %d.", maxTags)
	}
	for key, value := range t {
		tooLong := utf8.RuneCountInString(key) > maxTagKeyCharacters || utf8.RuneCountInString(value) > maxTagValueCharacters
		if key == "" || tooLong || !isText(key) || !isText(value) || strings.HasPrefix(strings.ToLower(key), "aws:") {
			return invalidParameter.fault("The tag %.128q is invalid. A key is 1 to %d characters of text and does not start with aws:, "+
				"and a value is at most %d.", key, maxTagKeyCharacters, maxTagValueCharacters)
		}
	}
	return nil
}

func (t tags) encode() []byte {
	if len(t) == 0 {
		return nil
	}
	return encodeStored(t)
}

func (q *declaredQueue) tags() (tags, error) {
	stored := tags{}
	if len(q.Tags) == 0 {
		return stored, nil
	}
	err := json.Unmarshal(q.Tags, &stored)
	return stored, err
}

type tagInput struct {
	queueInput
	Tags tags `xml:"Tag"`
}

type untagInput struct {
	queueInput
	TagKeys []string `xml:"TagKey"`
}

type tagsOutput struct {
	Tags tags `json:",omitempty" xml:"Tag"`
}

func (h *Handler) tagQueue(ctx context.Context, c *Call, in *tagInput) (none, error) {
	if len(in.Tags) == 0 {
		return none{}, missing("Tags")
	}
	return none{}, h.changeTags(ctx, c, in.queueInput, in.Tags, nil)
}

func (h *Handler) untagQueue(ctx context.Context, c *Call, in *untagInput) (none, error) {
	if len(in.TagKeys) == 0 {
		return none{}, missing("TagKeys")
	}
	return none{}, h.changeTags(ctx, c, in.queueInput, nil, in.TagKeys)
}

func (h *Handler) changeTags(ctx context.Context, c *Call, in queueInput, set tags, removed []string) error {
	return h.withQueue(ctx, c, in, fromLeader, func(q *declaredQueue) error {
		changed, err := q.tags()
		if err != nil {
			return err
		}
		maps.Copy(changed, set)
		for _, key := range removed {
			delete(changed, key)
		}
		if err := changed.check(); err != nil {
			return err
		}
		q.Tags = changed.encode()
		_, err = h.service.Declare(ctx, c.Caller, q.Declaration)
		return err
	})
}

func (h *Handler) listQueueTags(ctx context.Context, c *Call, in *queueInput) (out tagsOutput, err error) {
	err = h.withQueue(ctx, c, *in, fromLeader, func(q *declaredQueue) (err error) {
		out.Tags, err = q.tags()
		return err
	})
	return out, err
}
