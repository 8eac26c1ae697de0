package client

import (
	"errors"
	"fmt"
	"go/token"
	"reflect"
)

// reasonFor returns a failure's text, after the first exported type in its chain, as in "fs.PathError: open ...". The
// types of errors.New and fmt.Errorf would say nothing, a joined error has no one type, and an [Error] starts with its code.
func reasonFor(failure error) string {
	for err := failure; err != nil; err = errors.Unwrap(err) {
		kind := reflect.TypeOf(err)
		if kind.Kind() == reflect.Pointer {
			kind = kind.Elem()
		}
		if kind == reflect.TypeFor[Error]() {
			break
		}
		if token.IsExported(kind.Name()) {
			return kind.String() + ": " + failure.Error()
		}
	}
	return failure.Error()
}

// panicError returns the error for a value that a handler panicked with.
func panicError(cause any) error {
	if err, ok := cause.(error); ok {
		return fmt.Errorf("the handler panicked: %w", err)
	}
	return fmt.Errorf("the handler panicked: %v", cause)
}
