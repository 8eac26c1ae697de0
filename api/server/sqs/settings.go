package sqs

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/queue/state"
)

// An attributeRule says what one attribute of a queue may be set to.
type attributeRule struct {
	// preset is the attribute's default. An attribute that has no default is removed by setting it to "".
	preset   string
	fifoOnly bool
	// normalize returns a value as it is stored, or the reason that it is refused.
	normalize func(value string) (stored, reason string)
}

var attributeRules = map[string]attributeRule{
	"DelaySeconds":                  {preset: "0", normalize: integer(0, maxDelaySeconds)},
	"MaximumMessageSize":            {preset: "1048576", normalize: integer(1024, maxMessageBytes)},
	"MessageRetentionPeriod":        {preset: "345600", normalize: integer(60, 1_209_600)},
	"ReceiveMessageWaitTimeSeconds": {preset: "0", normalize: integer(0, maxWaitSeconds)},
	"VisibilityTimeout":             {preset: "30", normalize: integer(0, maxVisibilitySeconds)},
	"RedrivePolicy":                 {normalize: policy(parseRedrivePolicy)},
	"RedriveAllowPolicy":            {normalize: policy(parseAllowPolicy)},

	"FifoQueue":                 {preset: "true", fifoOnly: true, normalize: oneOf("true")},
	"ContentBasedDeduplication": {preset: "false", fifoOnly: true, normalize: oneOf("true", "false")},
	"DeduplicationScope":        {preset: "queue", fifoOnly: true, normalize: oneOf("queue", "messageGroup")},
	"FifoThroughputLimit":       {preset: "perQueue", fifoOnly: true, normalize: oneOf("perQueue", "perMessageGroupId")},

	"Policy":                       {normalize: only("", noPermissions)},
	"KmsMasterKeyId":               {normalize: only("", noEncryption)},
	"SqsManagedSseEnabled":         {preset: "false", normalize: only("false", noEncryption)},
	"KmsDataKeyReusePeriodSeconds": {normalize: integer(60, 86_400)},
}

const (
	noEncryption = "busq does not encrypt what it stores; put its data folder on an encrypted disk"
	// maxPolicyBytes bounds a RedrivePolicy or a RedriveAllowPolicy. It leaves room for ten ARNs.
	maxPolicyBytes = 4096
)

func integer(least, most int) func(string) (string, string) {
	return func(value string) (string, string) {
		number, err := strconv.Atoi(value)
		if err != nil || number < least || number > most {
			return "", "it must be an integer from " + strconv.Itoa(least) + " to " + strconv.Itoa(most)
		}
		return strconv.Itoa(number), ""
	}
}

func oneOf(choices ...string) func(string) (string, string) {
	return func(value string) (string, string) {
		if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) }); i >= 0 {
			return choices[i], ""
		}
		return "", "it must be " + strings.Join(choices, " or ")
	}
}

func only(allowed, reason string) func(string) (string, string) {
	return func(value string) (string, string) {
		if strings.EqualFold(value, allowed) {
			return allowed, ""
		}
		return "", reason
	}
}

// policy checks a policy and keeps its text as it was given, because tools such as Terraform read it back and compare.
func policy[Policy any](parse func(string) (Policy, string)) func(string) (string, string) {
	return func(value string) (string, string) {
		if len(value) > maxPolicyBytes || !isText(value) {
			return "", "it must be JSON of at most " + strconv.Itoa(maxPolicyBytes) + " bytes"
		}
		_, reason := parse(value)
		return value, reason
	}
}

// defaultAttributes returns the attributes of a new queue.
func defaultAttributes(fifo bool) attributes {
	values := attributes{}
	for name, rule := range attributeRules {
		if rule.preset != "" && (fifo || !rule.fifoOnly) {
			values[name] = rule.preset
		}
	}
	return values
}

// with returns a queue's attributes after some changes.
func (a attributes) with(changes attributes, fifo bool) (attributes, error) {
	values := maps.Clone(a)
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		rule, known := attributeRules[name]
		if !known || rule.fifoOnly && !fifo {
			return nil, unknownAttribute(name)
		}
		if changes[name] == "" && rule.preset == "" {
			delete(values, name)
			continue
		}
		stored, reason := rule.normalize(changes[name])
		if reason != "" {
			return nil, invalidAttributeValue.fault("Invalid value for the parameter %s: %s.", name, reason)
		}
		values[name] = stored
	}
	if redrive, reason := parseRedrivePolicy(changes["RedrivePolicy"]); reason == "" && !redrive.hasCount {
		return nil, invalidParameter.fault("The value for parameter RedrivePolicy is invalid. " +
			"Reason: Redrive policy does not contain mandatory attribute: maxReceiveCount.")
	}
	if values["FifoThroughputLimit"] == "perMessageGroupId" && values["DeduplicationScope"] != "messageGroup" {
		return nil, invalidAttributeValue.fault("Invalid value for the parameter FifoThroughputLimit: " +
			"perMessageGroupId needs a DeduplicationScope of messageGroup.")
	}
	return values, nil
}

func unknownAttribute(name string) error {
	return invalidAttributeName.fault("Unknown Attribute %.80s.", name)
}

// settings are a queue's attributes, parsed. Calls share them through the cache, so nothing may change them.
type settings struct {
	values                                          attributes
	fifo, deduplicatesContent, deduplicatesByGroup  bool
	maxMessageBytes, visibilitySeconds, waitSeconds int
	delay, retention                                time.Duration
}

func storedSettings(declaration *state.Declaration) (*settings, error) {
	values := defaultAttributes(declaration.Runs)
	if len(declaration.Attributes) > 0 {
		if err := json.Unmarshal(declaration.Attributes, &values); err != nil {
			return nil, err
		}
	}
	return &settings{
		values:              values,
		fifo:                declaration.Runs,
		deduplicatesContent: values["ContentBasedDeduplication"] == "true",
		deduplicatesByGroup: values["DeduplicationScope"] == "messageGroup",
		maxMessageBytes:     values.number("MaximumMessageSize"),
		visibilitySeconds:   values.number("VisibilityTimeout"),
		waitSeconds:         values.number("ReceiveMessageWaitTimeSeconds"),
		delay:               seconds(values.number("DelaySeconds")),
		retention:           seconds(values.number("MessageRetentionPeriod")),
	}, nil
}

// number reads an attribute that was checked when it was set.
func (a attributes) number(name string) int {
	number, _ := strconv.Atoi(a[name])
	return number
}
