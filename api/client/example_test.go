package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/busq/busq/api/client"
)

func Example() {
	ctx := context.Background()
	c, err := client.New(client.Config{}) // reads BUSQ_URL and BUSQ_TOKEN
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	if _, err := c.Push(ctx, "jobs.resize", map[string]int{"image": 17}, client.PushOptions{Expiry: time.Hour}); err != nil {
		log.Fatal(err)
	}
	messages, err := c.Lock(ctx, "jobs.*", client.LockOptions{Wait: client.LongPoll})
	if err != nil {
		log.Fatal(err)
	}
	for _, message := range messages {
		fmt.Println(message.Subject, message.Payload)
		if err := c.Delete(ctx, message.Receipt); err != nil {
			log.Fatal(err)
		}
	}
	// Output: jobs.resize {"image":17}
}

func ExampleBytes() {
	ctx := context.Background()
	c, err := client.New(client.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	// Only the latest picture of each camera waits.
	latest := client.PushOptions{Entity: "camera-7", IfWaiting: client.IfWaitingReplace}
	for _, picture := range []client.Bytes{{0xff, 1}, {0xff, 2}} {
		if _, err := c.Push(ctx, "pictures", picture, latest); err != nil {
			log.Fatal(err)
		}
	}
	messages, err := c.Take(ctx, "pictures", client.TakeOptions{Max: 10})
	if err != nil {
		log.Fatal(err)
	}
	for _, message := range messages {
		if picture, binary := message.Bytes(); binary {
			fmt.Printf("%s %x\n", message.Entity, picture)
		}
	}
	// Output: camera-7 ff02
}

func ExampleClient_Run() {
	ctx := context.Background()
	c, err := client.New(client.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Push(ctx, "mail.welcome", "ada@example.com", client.PushOptions{}); err != nil {
		log.Fatal(err)
	}

	// Without Count, the worker runs until SIGTERM or Ctrl-C.
	err = c.Run(ctx, "mail.*", client.WorkOptions{Concurrency: 8, Count: 1},
		client.Typed(func(_ context.Context, _ client.Message, address string) error {
			fmt.Println("welcome,", address)
			return nil
		}))
	if err != nil {
		log.Fatal(err)
	}
	// Output: welcome, ada@example.com
}

func ExampleClient_Subscribe() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c, err := client.New(client.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	subscription, err := c.Subscribe(ctx, client.SubscribeOptions{
		Patterns: []string{"line1.>"},
		OnGap:    func(client.Gap) { log.Print("some messages were missed") },
	}, func(_ context.Context, message client.BusMessage) {
		fmt.Println(message.Subject, message.Payload)
		stop()
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := c.Send(context.Background(), "line1.motor.speed", 1450,
		client.SendOptions{Scope: client.ScopeProject}); err != nil {
		log.Fatal(err)
	}
	if err := subscription.Wait(); err != nil {
		log.Fatal(err)
	}
	// Output: line1.motor.speed 1450
}

func ExampleClient_Respond() {
	ctx := context.Background()
	c, err := client.New(client.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	responder, err := c.Respond(ctx, client.RespondOptions{Patterns: []string{"tank.level"}},
		func(context.Context, client.BusMessage) (any, error) {
			return map[string]int{"percent": 72}, nil
		})
	if err != nil {
		log.Fatal(err)
	}
	defer responder.Close()
	reply, err := c.Request(ctx, "tank.level", nil, client.RequestOptions{Scope: client.ScopeProject})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Payload)
	// Output: {"percent":72}
}
