package client

import (
	"reflect"
	"testing"
	"time"

	"github.com/busq/busq/api/wire"
)

// A push option that is added to wire.Draft must also be offered by PushOptions and Draft.
func TestPushOptionsCanSetEveryOptionOfTheAPI(t *testing.T) {
	var options PushOptions
	for _, field := range reflect.ValueOf(&options).Elem().Fields() {
		switch {
		case field.CanInt():
			field.SetInt(1)
		case field.Kind() == reflect.Pointer:
			field.Set(reflect.New(field.Type().Elem()))
		case field.Kind() == reflect.String:
			field.SetString("x")
		case field.Type() == reflect.TypeFor[time.Time]():
			field.Set(reflect.ValueOf(time.Now()))
		}
	}
	draft := options.Draft("s", Bytes("b"))
	sent := draft.options(1)
	for _, field := range wire.DraftFields() {
		if field.Option && reflect.ValueOf(field.In(&sent)).Elem().IsZero() {
			t.Errorf("no field of PushOptions sets %s", field.Name)
		}
	}
}
