// Package packtest holds encodings to the bytes that a release wrote.
package packtest

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/busq/busq/log/pack"
)

// Golden compares records with a file that has a name and hexadecimal bytes on each line. Each record must be
// written as those bytes, and be read from them whole.
//
// A missing file is written, and the test fails. Do that once, at a release, and never change the file.
func Golden(t *testing.T, path string, records map[string]pack.Record) {
	t.Helper()
	text, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		for _, name := range slices.Sorted(maps.Keys(records)) {
			text = fmt.Appendf(text, "%s %x\n", name, pack.Encode(records[name]))
		}
		t.Fatalf("%s was missing, and has been written (error: %v)", path, os.WriteFile(path, text, 0o644))
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	if err != nil || len(lines) != len(records) {
		t.Fatalf("%s has %d records and the test has %d (error: %v)", path, len(lines), len(records), err)
	}
	for _, line := range lines {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		released, _ := hex.DecodeString(digits)
		record := records[name]
		if written := pack.Encode(record); !bytes.Equal(written, released) {
			t.Errorf("%s:\n written %x\nreleased %x", name, written, released)
		}
		read := reflect.New(reflect.TypeOf(record).Elem()).Interface().(pack.Record)
		if err := pack.Decode(released, read); err != nil || !bytes.Equal(pack.Encode(read), released) {
			t.Errorf("%s was read as %+v (error: %v)", name, read, err)
		}
	}
}

// Filled returns a record of a value whose fields of format 1 are all set, each differently. A field that is
// added without naming a later format therefore changes its bytes.
func Filled[T any]() pack.Record { return FilledIn[T](pack.Version) }

// FilledIn is Filled for the fields of a format, and of those before it.
func FilledIn[T any](format int) pack.Record {
	record, count := new(value[T]), 0
	fill(reflect.ValueOf(&record.value).Elem(), &count, format)
	return record
}

type value[T any] struct{ value T }

func (v *value[T]) Fields(c *pack.Codec) { pack.Value(c, &v.value) }

func fill(v reflect.Value, count *int, format int) {
	*count++
	switch {
	case v.CanInt():
		v.SetInt(int64(*count) * 1000)
	case v.CanUint():
		v.SetUint(uint64(*count))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint("text", *count))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), count, format)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), count, format) // the second stays zero
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() && inFormat(field, format) {
				fill(v.Field(i), count, format)
			}
		}
	}
}

func inFormat(field reflect.StructField, format int) bool {
	tag := field.Tag.Get("format")
	since, err := strconv.Atoi(tag)
	return tag == "" || err == nil && since <= format
}
