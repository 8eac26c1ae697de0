package sqs

import (
	"encoding/binary"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	stringType = "String"
	numberType = "Number"
	binaryType = "Binary"

	maxAttributes = 10
	// maxLabelCharacters bounds the name of a message attribute, and also its data type.
	maxLabelCharacters = 256
	// These bound the significant digits and the magnitude of an attribute of the type Number.
	maxNumberDigits = 38
	leastMagnitude  = 1e-128
	mostMagnitude   = 1e126
)

var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// messageAttributes are the attributes that a sender attaches to a message, by name.
type messageAttributes map[string]messageAttribute

type messageAttribute struct {
	StringValue string `json:",omitempty" xml:",omitempty"`
	BinaryValue blob   `json:",omitempty" xml:",omitempty"`
	DataType    string
	// AWS has reserved the list fields, and refuses a message that uses them.
	StringListValues []string `json:",omitempty" xml:"StringListValue"`
	BinaryListValues []blob   `json:",omitempty" xml:"BinaryListValue"`
}

// isAttributeName reports whether SQS allows a name for a message attribute. Its letters may be of any alphabet.
func isAttributeName(name string) bool {
	first, _, dotted := strings.Cut(name, ".")
	reserved := dotted && (strings.EqualFold(first, "aws") || strings.EqualFold(first, "amazon"))
	if reserved || utf8.RuneCountInString(name) > maxLabelCharacters {
		return false
	}
	notAllowed := func(r rune) bool {
		return r != '_' && r != '-' && !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit)
	}
	for part := range strings.SplitSeq(name, ".") {
		if part == "" || strings.ContainsFunc(part, notAllowed) {
			return false
		}
	}
	return true
}

func (a messageAttributes) check() error {
	if len(a) > maxAttributes {
		return invalidParameter.fault("Number of message attributes [%d] exceeds the allowed maximum [%d].", len(a),
			maxAttributes)
	}
	for name, attribute := range a {
		if !isAttributeName(name) {
			return invalidParameter.fault("The message attribute name %.80q is invalid. It is 1 to %d letters, digits, "+
				"'_', '-' and single inner dots, and does not start with AWS. or Amazon.", name, maxLabelCharacters)
		}
		if reason := attribute.whyInvalid(); reason != "" {
			return invalidParameter.fault("The message attribute '%s' %s.", name, reason)
		}
	}
	return nil
}

// whyInvalid says what is wrong with an attribute, or returns "" if nothing is.
func (a *messageAttribute) whyInvalid() string {
	base, _, _ := strings.Cut(a.DataType, ".")
	knownType := base == stringType || base == numberType || base == binaryType
	switch {
	case !knownType || utf8.RuneCountInString(a.DataType) > maxLabelCharacters || !isText(a.DataType):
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
	magnitude, _ := strconv.ParseFloat(parts[1]+parts[2], 64) // A number out of range parses as 0 or infinity.
	return digits == "" || len(digits) <= maxNumberDigits && magnitude >= leastMagnitude && magnitude <= mostMagnitude
}

// size returns the bytes that the attributes add to a message's size, as AWS counts them.
func (a messageAttributes) size() (bytes int) {
	for name, attribute := range a {
		bytes += len(name) + len(attribute.DataType) + len(attribute.StringValue) + len(attribute.BinaryValue)
	}
	return bytes
}

// digest returns the MD5 of the attributes, which SDKs check, or "" if there are none.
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
