package sqs

import (
	"encoding/binary"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	stringType = "String"
	numberType = "Number"
	binaryType = "Binary"

	maxAttributes = 10
	// maxLabelBytes bounds the name of an attribute, and likewise its type.
	maxLabelBytes = 256
	// A Number has at most so many digits, and is from 1e-128 to 1e126.
	maxNumberDigits               = 38
	leastMagnitude, mostMagnitude = 1e-128, 1e126
)

var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// messageAttributes are those that a sender gives a message.
type messageAttributes map[string]messageAttribute

type messageAttribute struct {
	StringValue string `json:",omitempty" xml:",omitempty"`
	BinaryValue blob   `json:",omitempty" xml:",omitempty"`
	DataType    string
	// SQS has reserved these, and refuses them.
	StringListValues []string `json:",omitempty" xml:"StringListValue"`
	BinaryListValues []blob   `json:",omitempty" xml:"BinaryListValue"`
}

func isAttributeName(name string) bool {
	first, _, dotted := strings.Cut(name, ".")
	if len(name) > maxLabelBytes || dotted && (strings.EqualFold(first, "aws") || strings.EqualFold(first, "amazon")) {
		return false
	}
	for part := range strings.SplitSeq(name, ".") {
		if !isName(part, maxLabelBytes) {
			return false
		}
	}
	return true
}

func (a messageAttributes) check() error {
	if len(a) > maxAttributes {
		return invalidParameter.fault("Number of message attributes [%d] exceeds the allowed maximum [%d].", len(a), maxAttributes)
	}
	for name, attribute := range a {
		if !isAttributeName(name) {
			return invalidParameter.fault("The message attribute name %.80q is invalid. It is 1 to %d letters, digits, '_', '-' and single inner dots, "+
				"and does not start with AWS. or Amazon.", name, maxLabelBytes)
		}
		if reason := attribute.flaw(); reason != "" {
			return invalidParameter.fault("The message attribute '%s' %s.", name, reason)
		}
	}
	return nil
}

// flaw says what is wrong with an attribute, or is "".
func (a *messageAttribute) flaw() string {
	switch base, _, _ := strings.Cut(a.DataType, "."); {
	case base != stringType && base != numberType && base != binaryType || len(a.DataType) > maxLabelBytes || !isText(a.DataType):
		return "has an invalid message attribute type, the set of supported type prefixes is Binary, Number, and String"
	case len(a.StringListValues)+len(a.BinaryListValues) > 0:
		return "has a list of values, which SQS does not support"
	case base == binaryType && (len(a.BinaryValue) == 0 || a.StringValue != ""):
		return "must contain a non-empty BinaryValue, and no StringValue"
	case base != binaryType && (a.StringValue == "" || len(a.BinaryValue) > 0):
		return "must contain a non-empty StringValue, and no BinaryValue"
	case !isText(a.StringValue):
		return "has a character that SQS does not allow; send it as Binary"
	case base == numberType && !isNumber(a.StringValue):
		return "is not a number of at most 38 digits, from 1e-128 to 1e126"
	default:
		return ""
	}
}

func isNumber(text string) bool {
	parts := decimal.FindStringSubmatch(text)
	if parts == nil {
		return false
	}
	digits := strings.Trim(strings.Replace(parts[1], ".", "", 1), "0")
	magnitude, _ := strconv.ParseFloat(parts[1]+parts[2], 64) // out of range, it is 0 or infinite
	return digits == "" || len(digits) <= maxNumberDigits && magnitude >= leastMagnitude && magnitude <= mostMagnitude
}

// size is what the attributes add to a message, as SQS counts.
func (a messageAttributes) size() (bytes int) {
	for name, attribute := range a {
		bytes += len(name) + len(attribute.DataType) + len(attribute.StringValue) + len(attribute.BinaryValue)
	}
	return bytes
}

// digest is the MD5 that SDKs check, or "" for no attributes.
func (a messageAttributes) digest() string {
	if len(a) == 0 {
		return ""
	}
	const textFollows, bytesFollow = 1, 2
	var encoded []byte
	add := func(part string) {
		encoded = append(binary.BigEndian.AppendUint32(encoded, uint32(len(part))), part...)
	}
	for _, name := range slices.Sorted(maps.Keys(a)) {
		attribute := a[name]
		add(name)
		add(attribute.DataType)
		if len(attribute.BinaryValue) > 0 {
			encoded = append(encoded, bytesFollow)
			add(string(attribute.BinaryValue))
		} else {
			encoded = append(encoded, textFollows)
			add(attribute.StringValue)
		}
	}
	return md5Hex(encoded)
}

// keep drops the attributes that no selector asks for: All, a name, or a prefix and ".*".
func (a messageAttributes) keep(selectors []string) {
	maps.DeleteFunc(a, func(name string, _ messageAttribute) bool {
		return !slices.ContainsFunc(selectors, func(selector string) bool {
			prefix, wild := strings.CutSuffix(selector, ".*")
			return selector == all || selector == "*" || selector == name || wild && strings.HasPrefix(name, prefix)
		})
	})
}
