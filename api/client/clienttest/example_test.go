package clienttest_test

import (
	"context"
	"fmt"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/client/clienttest"
)

type resize struct{ Image int }

func ExampleMessage() {
	handle := client.Typed(func(_ context.Context, message client.Message, job resize) error {
		fmt.Println("image", job.Image, "attempt", message.Attempts)
		return nil
	})
	fmt.Println(handle(context.Background(), clienttest.Message("jobs.resize", resize{Image: 17})))
	// Output:
	// image 17 attempt 1
	// <nil>
}

func ExampleBusMessage() {
	double := client.TypedResponder(func(_ context.Context, _ client.BusMessage, n int) (int, error) { return 2 * n, nil })
	fmt.Println(double(context.Background(), clienttest.BusMessage("double", 21)))
	// Output: 42 <nil>
}
