package pack

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Value moves what a pointer points to, by reflection. It is for the calls that pass between nodes, whose types
// are many and plain.
//
// A struct is a list of its exported fields, with those of an embedded struct in its place. A field that a later
// format added says so with a tag, as in `format:"2"`, and one that stays on its node has `format:"-"`.
func Value(c *Codec, pointer any) {
	v := reflect.ValueOf(pointer).Elem()
	coderOf(v.Type())(c, v)
}

// A valueCoder moves an addressable value of one type.
type valueCoder func(*Codec, reflect.Value)

var valueCoders sync.Map // by reflect.Type

func coderOf(t reflect.Type) valueCoder {
	known, found := valueCoders.Load(t)
	if !found {
		// It is made at its first use, so that a type may contain itself.
		made := sync.OnceValue(func() valueCoder { return newCoder(t) })
		known, _ = valueCoders.LoadOrStore(t, valueCoder(func(c *Codec, v reflect.Value) {
			if c.err == nil {
				made()(c, v)
			}
		}))
	}
	return known.(valueCoder)
}

// encodesItself lists the interfaces by which a type, such as time.Time, gives msgpack its own encoding.
var encodesItself = []reflect.Type{
	reflect.TypeFor[msgpack.CustomEncoder](), reflect.TypeFor[msgpack.Marshaler](),
	reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.TextMarshaler](),
}

func newCoder(t reflect.Type) valueCoder {
	switch zero := reflect.Zero(t); {
	case slices.ContainsFunc(encodesItself, reflect.PointerTo(t).Implements):
	case zero.CanInt():
		return scalarCoder(Int[int64], reflect.Value.Int, reflect.Value.SetInt)
	case zero.CanUint():
		return scalarCoder(Uint[uint64], reflect.Value.Uint, reflect.Value.SetUint)
	case t.Kind() == reflect.Bool:
		return scalarCoder(Bool, reflect.Value.Bool, reflect.Value.SetBool)
	case t.Kind() == reflect.String:
		return scalarCoder(String[string], reflect.Value.String, reflect.Value.SetString)
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return scalarCoder(Bytes, reflect.Value.Bytes, reflect.Value.SetBytes)
	case t.Kind() == reflect.Slice:
		return sliceCoder(t)
	case t.Kind() == reflect.Pointer:
		return pointerCoder(t)
	case t.Kind() == reflect.Struct:
		return structCoder(t)
	}
	return func(c *Codec, v reflect.Value) {
		if c.reading {
			c.err = c.decoder.DecodeValue(v)
		} else {
			c.err = c.encoder.EncodeValue(v)
		}
	}
}

func scalarCoder[T any](code func(*Codec, *T), get func(reflect.Value) T, set func(reflect.Value, T)) valueCoder {
	return func(c *Codec, v reflect.Value) {
		if v.Type().Size() == reflect.TypeFor[T]().Size() { // it differs from T in name only, and needs no copy
			code(c, (*T)(v.Addr().UnsafePointer()))
			return
		}
		wide := get(v)
		code(c, &wide)
		if c.reading {
			set(v, wide)
		}
	}
}

func sliceCoder(t reflect.Type) valueCoder {
	item := coderOf(t.Elem())
	return func(c *Codec, v reflect.Value) {
		switch {
		case c.reading:
			v.SetZero()
			if n := c.length(c.decoder.DecodeArrayLen()); n >= 0 {
				v.Set(reflect.MakeSlice(t, n, n))
			}
		case v.IsNil():
			c.err = c.encoder.EncodeNil()
		default:
			c.err = c.encoder.EncodeArrayLen(v.Len())
		}
		for i := range v.Len() {
			item(c, v.Index(i))
		}
	}
}

func pointerCoder(t reflect.Type) valueCoder {
	target := coderOf(t.Elem())
	return func(c *Codec, v reflect.Value) {
		if c.reading {
			if code, _ := c.decoder.PeekCode(); code == msgpcode.Nil {
				v.SetZero()
				c.err = c.decoder.DecodeNil()
				return
			}
			v.Set(reflect.New(t.Elem()))
		}
		if v.IsNil() {
			c.err = c.encoder.EncodeNil()
			return
		}
		target(c, v.Elem())
	}
}

type structField struct {
	index   []int
	version int
	code    valueCoder
}

func structFields(t reflect.Type, outer []int, since int) (fields []structField) {
	for i := range t.NumField() {
		field, index := t.Field(i), append(slices.Clone(outer), i)
		tagged, _ := strconv.Atoi(field.Tag.Get("format"))
		if version := max(since, tagged); field.Anonymous && field.Type.Kind() == reflect.Struct {
			fields = append(fields, structFields(field.Type, index, version)...)
		} else if field.IsExported() && field.Tag.Get("format") != "-" {
			fields = append(fields, structField{index, version, coderOf(field.Type)})
		}
	}
	return fields
}

func structCoder(t reflect.Type) valueCoder {
	fields := structFields(t, nil, Version)
	return func(c *Codec, v reflect.Value) {
		count := 0
		for _, field := range fields {
			if c.version >= field.version || c.Since(field.version, !v.FieldByIndex(field.index).IsZero()) {
				count++
			}
		}
		if !c.reading {
			c.Fail(c.encoder.EncodeArrayLen(count))
		} else if n := c.length(c.decoder.DecodeArrayLen()); n != count {
			c.Fail(fmt.Errorf("%s has %d fields, not %d", t, count, n))
		}
		for _, field := range fields {
			if c.version >= field.version {
				field.code(c, v.FieldByIndex(field.index))
			}
		}
	}
}
