package client

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// Decode returns a payload as a T, by the rules of encoding/json, which also encodes payloads. A payload that was pushed
// as bytes decodes as [Bytes].
func Decode[T any](payload jsontext.Value) (T, error) {
	var value T
	if err := json.Unmarshal(payload, &value); err != nil {
		return value, fmt.Errorf("the payload does not decode as %T: %w", value, err)
	}
	return value, nil
}

// Typed makes a worker's handler from one that also takes the payload as a T. A message whose payload does not decode is
// set aside as dead, since no retry would fix it.
func Typed[T any](handle func(ctx context.Context, message Message, payload T) error) func(context.Context, Message) error {
	return func(ctx context.Context, message Message) error {
		payload, err := Decode[T](message.Payload)
		if err != nil {
			return Dead(err)
		}
		return handle(ctx, message, payload)
	}
}

// TypedResponder makes a handler for [Client.Respond] from one with typed payloads. A request whose payload does not
// decode is rejected.
func TypedResponder[Question, Result any](
	handle func(ctx context.Context, request BusMessage, payload Question) (Result, error),
) func(context.Context, BusMessage) (any, error) {
	return func(ctx context.Context, request BusMessage) (any, error) {
		payload, err := Decode[Question](request.Payload)
		if err != nil {
			return nil, err
		}
		return handle(ctx, request, payload)
	}
}
