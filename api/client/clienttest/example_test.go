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

func ExampleNewJob() {
	job := clienttest.NewJob(context.Background(), "export", nil)
	handle := func(ctx context.Context, message client.Message) error {
		for page := 1; ctx.Err() == nil; page++ {
			if err := message.Progress(page); err != nil {
				return err
			}
			if page == 3 {
				job.Stop(client.ErrCancelled)
			}
		}
		return context.Cause(ctx)
	}
	fmt.Println(handle(job.Context, job.Message))
	fmt.Println(job.Progress())
	// Output:
	// cancelled: the job was cancelled
	// [1 2 3]
}
