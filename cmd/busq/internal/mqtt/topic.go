package mqtt

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/busq/busq/bus/subject"
)

// A topic's levels become a subject's segments. A byte that a segment cannot hold is written as "_x" and two capital
// hexadecimal digits. An underscore is escaped only where it would read as the start of an escape, so that everyday
// names such as living_room and pump_12 stay as they are.
const (
	escapePrefix = "_x"
	escapeLength = len(escapePrefix) + 2
	// emptyLevel stands for a level with no characters. It is the escape of NUL, which MQTT forbids in a topic.
	emptyLevel = escapePrefix + "00"
	// maxTopicBytes is MQTT's limit on a topic or a filter.
	maxTopicBytes = 65535
)

// subjectOf returns the subject of a topic. It fails if the subject would be too long or have too many segments.
func subjectOf(topic string) (string, error) {
	if err := checkTopic(topic); err != nil {
		return "", err
	}
	levels := strings.Split(topic, "/")
	for i, level := range levels {
		levels[i] = escapeLevel(level)
	}
	name := strings.Join(levels, ".")
	return name, subject.Check(name)
}

// topicOf is the inverse of subjectOf. It fails for a subject that no topic has, such as one with the escape of a wildcard.
func topicOf(name string) (string, error) {
	segments := strings.Split(name, ".")
	for i, segment := range segments {
		segments[i] = unescapeLevel(segment)
	}
	topic := strings.Join(segments, "/")
	back, err := subjectOf(topic)
	if err != nil {
		return "", fmt.Errorf("the subject %s stands for no MQTT topic: %w", name, err)
	}
	if back != name {
		return "", fmt.Errorf("the subject %s stands for no MQTT topic: the topic %q is written %s", name, topic, back)
	}
	return topic, nil
}

func escapeLevel(level string) string {
	if level == "" {
		return emptyLevel
	}
	escaped := make([]byte, 0, len(level))
	for i, b := range []byte(level) {
		if fitsSegment(b) && !startsWithEscape(level[i:]) {
			escaped = append(escaped, b)
		} else {
			escaped = fmt.Appendf(escaped, "%s%02X", escapePrefix, b)
		}
	}
	return string(escaped)
}

func unescapeLevel(segment string) string {
	if segment == emptyLevel {
		return ""
	}
	level := make([]byte, 0, len(segment))
	for segment != "" {
		if startsWithEscape(segment) {
			b, _ := strconv.ParseUint(segment[len(escapePrefix):escapeLength], 16, 8) // startsWithEscape has checked the digits.
			level = append(level, byte(b))
			segment = segment[escapeLength:]
		} else {
			level = append(level, segment[0])
			segment = segment[1:]
		}
	}
	return string(level)
}

func startsWithEscape(text string) bool {
	return len(text) >= escapeLength && strings.HasPrefix(text, escapePrefix) &&
		strings.Trim(text[len(escapePrefix):escapeLength], "0123456789ABCDEF") == ""
}

func fitsSegment(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_' || b == '-'
}

func checkTopic(topic string) error {
	if strings.ContainsAny(topic, anyLevel+anyLevels) {
		return errors.New("a topic may not contain '+' or '#'")
	}
	return checkText(topic)
}

// checkText refuses what MQTT forbids in a topic or a filter.
func checkText(text string) error {
	switch {
	case text == "":
		return errors.New("it is empty")
	case len(text) > maxTopicBytes:
		return fmt.Errorf("it is %d bytes long and the most is %d", len(text), maxTopicBytes)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return errors.New("it must be UTF-8 without NUL")
	}
	return nil
}

// checkSendable also refuses the characters for which MQTT lets a broker close the connection, as Mosquitto does.
func checkSendable(text string) error {
	risky := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) }
	if strings.ContainsFunc(text, risky) {
		return errors.New("brokers refuse control characters and Unicode noncharacters")
	}
	return checkText(text)
}
