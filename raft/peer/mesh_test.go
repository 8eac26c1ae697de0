package peer

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/busq/busq/raft/porttest"
)

type meshNode struct {
	*node
	*Mesh
	events chan string
}

func newMeshNode(t testing.TB, name string, config Config, h handlers) *meshNode {
	n := &meshNode{node: newNode(t, Identity{Name: name, Incarnation: "1"}, config), events: make(chan string, 1000)}
	n.Mesh = n.node.Mesh(Bus)
	note := func(what string) func(string) { return func(peer string) { n.events <- what + " " + peer } }
	n.OnGone(note("gone"))
	n.Attach(note("up"), note("down"), h.receive, h.serve)
	n.Start()
	return n
}

func (n *meshNode) expect(t testing.TB, events ...string) {
	t.Helper()
	for _, want := range events {
		if got := next(t, n.events); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

// linked returns a, which dials through the valve, and b, which has the handlers.
func linked(t testing.TB, h handlers) (a, b *meshNode, v *valve) {
	v = new(valve)
	a, b = newMeshNode(t, "a", Config{Dial: v.dial}, handlers{}), newMeshNode(t, "b", Config{}, h)
	a.SetMembers([]Target{a.target, b.target})
	a.expect(t, "up b")
	b.expect(t, "up a")
	return a, b, v
}

func echo(_ context.Context, _ string, frame []byte) []byte { return frame }

func TestSendsArriveInOrderAndBeforeALaterCall(t *testing.T) {
	const senders, each = 4, 5000
	var seen [senders]uint32
	a, _, _ := linked(t, handlers{
		receive: func(_ string, frame []byte) {
			if binary.BigEndian.Uint32(frame[1:]) == seen[frame[0]] {
				seen[frame[0]]++
			}
		},
		serve: func(_ context.Context, peer string, frame []byte) []byte {
			return fmt.Append(nil, peer, " ", seen[frame[0]])
		},
	})
	var group sync.WaitGroup
	for sender := range byte(senders) {
		group.Go(func() {
			for i := range uint32(each) {
				a.Send("b", binary.BigEndian.AppendUint32([]byte{sender}, i))
			}
			if got, err := a.Call(t.Context(), "b", []byte{sender}); string(got) != fmt.Sprint("a ", each) {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
	group.Wait()
}

func TestNodesThatDialEachOtherLinkOnce(t *testing.T) {
	for range 10 {
		a := newMeshNode(t, "a", Config{}, handlers{serve: echo})
		b := newMeshNode(t, "b", Config{}, handlers{serve: echo})
		members := []Target{a.target, b.target}
		a.SetMembers(members)
		b.SetMembers(members)
		a.expect(t, "up b")
		b.expect(t, "up a")
		for range 50 {
			a.SetMembers(members)
			if _, err := b.Call(t.Context(), "a", nil); err != nil {
				t.Fatal(err)
			}
		}
		if len(a.events)+len(b.events) > 0 {
			t.Fatal("the link flapped")
		}
	}
}

func TestADeadPeerIsGoneAndLinkedAgainWhenItReturns(t *testing.T) {
	free, err := porttest.FreeAddresses(1)
	if err != nil {
		t.Fatal(err)
	}
	start := func() *meshNode {
		listener, err := porttest.Listen(free[0])
		if err != nil {
			t.Fatal(err)
		}
		return newMeshNode(t, "a", Config{Listener: listener}, handlers{})
	}
	b, a := newMeshNode(t, "b", Config{}, handlers{}), start()
	b.SetMembers([]Target{a.target})
	b.expect(t, "up a")
	a.Close()
	b.expect(t, "down a", "gone a")
	if _, up := b.Remote("a"); up || b.Send("a", nil) {
		t.Fatal("a dead peer is up")
	}
	start()
	b.expect(t, "up a")
	if remote, up := b.Remote("a"); !up || remote.Name != "a" {
		t.Fatalf("got %v, %v", remote, up)
	}
}

func TestChangingMembersClosesTheirLinks(t *testing.T) {
	a, b, _ := linked(t, handlers{})
	a.SetMembers([]Target{{Address: b.target.Address, Name: "b", Incarnation: "2"}})
	a.expect(t, "down b")
	eventually(t, "the old incarnation is refused", func() bool { return a.logged("no longer has") > 0 })
	a.SetMembers([]Target{b.target})
	a.expect(t, "up b")
	b.expect(t, "down a", "up a")
	a.SetMembers(nil)
	a.expect(t, "down b")
	b.expect(t, "down a")
}

func TestSilenceEndsALinkAndCallsLearnWhetherTheyLeft(t *testing.T) {
	t.Parallel()
	serving := make(chan context.Context)
	a, b, valve := linked(t, handlers{serve: func(ctx context.Context, _ string, _ []byte) []byte {
		serving <- ctx
		<-ctx.Done()
		return nil
	}})
	left := make(chan error)
	go func() { _, err := a.Call(t.Context(), "b", nil); left <- err }()
	handler := next(t, serving)
	valve.shut.Store(true)
	eventually(t, "the writer is stuck", func() bool { return valve.blocked.Load() > 0 })

	big, accepted := make([]byte, 1<<20), 0
	for accepted < 100 && a.Send("b", big) {
		accepted++
	}
	if accepted > maxQueuedBytes>>20 {
		t.Errorf("%d MiB were queued", accepted)
	}
	waited := make(chan error)
	go func() { _, err := a.Call(t.Context(), "b", big); waited <- err }()
	if _, err := a.Call(t.Context(), "b", nil); !errors.Is(err, ErrNotSent) {
		t.Errorf("a queued call: %v", err)
	}
	if err := next(t, waited); !errors.Is(err, ErrNotSent) {
		t.Errorf("a call that waited for room: %v", err)
	}
	if err := next(t, left); !errors.Is(err, ErrBroken) || errors.Is(err, ErrNotSent) {
		t.Errorf("a call that left: %v", err)
	}
	next(t, handler.Done())
	valve.shut.Store(false)
	a.expect(t, "down b", "up b")
	b.expect(t, "down a", "up a")
}

func TestCancellationCrossesTheLink(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	ended := make(chan struct{})
	a, _, _ := linked(t, handlers{serve: func(ctx context.Context, _ string, _ []byte) []byte {
		hangUp()
		<-ctx.Done()
		close(ended)
		return nil
	}})
	if _, err := a.Call(ctx, "b", nil); !errors.Is(err, context.Canceled) || errors.Is(err, ErrNotSent) {
		t.Fatalf("got %v", err)
	}
	next(t, ended)
	if _, err := a.Call(ctx, "b", nil); !errors.Is(err, context.Canceled) || !errors.Is(err, ErrNotSent) {
		t.Fatalf("a call that was cancelled beforehand: %v", err)
	}
}

func TestFramesUpToTheLimitPass(t *testing.T) {
	a, _, _ := linked(t, handlers{serve: func(_ context.Context, _ string, frame []byte) []byte {
		if len(frame) == 0 {
			return make([]byte, MaxFrame+1)
		}
		return frame
	}})
	var group sync.WaitGroup
	for i := range byte(4) { // more than the queue holds, so some wait for room
		group.Go(func() {
			frame := bytes.Repeat([]byte{i}, MaxFrame)
			if got, err := a.Call(t.Context(), "b", frame); !bytes.Equal(got, frame) {
				t.Errorf("got %d bytes, %v", len(got), err)
			}
		})
	}
	group.Wait()
	over := make([]byte, MaxFrame+1)
	if _, err := a.Call(t.Context(), "b", over); !errors.Is(err, ErrTooLarge) || a.Send("b", over) {
		t.Errorf("an oversized frame: %v", err)
	}
	if _, err := a.Call(t.Context(), "b", nil); !errors.Is(err, ErrBroken) {
		t.Errorf("an oversized answer: %v", err)
	}
}

func TestCallsAreBoundedAtBothEnds(t *testing.T) {
	a, b, _ := linked(t, handlers{serve: echo})
	caller, server := a.link("b"), b.link("a")
	for _, end := range []*link{server, caller} {
		end.mu.Lock()
		for id := range uint64(maxCalls) {
			if end == caller {
				end.calling[^id] = &call{result: make(chan callResult, 1)}
			} else {
				end.serving[^id] = func() {}
			}
		}
		end.mu.Unlock()
		if _, err := a.Call(t.Context(), "b", nil); !errors.Is(err, ErrBusy) {
			t.Fatalf("got %v", err)
		}
		end.mu.Lock()
		clear(end.calling)
		clear(end.serving)
		end.mu.Unlock()
		if _, err := a.Call(t.Context(), "b", nil); err != nil {
			t.Fatal(err)
		}
	}
}

func TestALoneNodeHasAPeerlessMesh(t *testing.T) {
	lone, err := New(Config{Identity: func() Identity { return Identity{Name: "a"} }})
	if err != nil {
		t.Fatal(err)
	}
	defer lone.Close()
	mesh := lone.Mesh(Bus)
	mesh.Attach(nil, nil, nil, nil)
	mesh.SetMembers([]Target{{Name: "a"}})
	lone.Start()
	if _, err := mesh.Call(t.Context(), "b", nil); !errors.Is(err, ErrNotSent) || mesh.Send("b", nil) {
		t.Fatalf("got %v", err)
	}
	if _, err := lone.Dial(t.Context(), Raft, Target{}); !errors.Is(err, errNoPeerPort) {
		t.Fatalf("got %v", err)
	}
}

func BenchmarkSend(b *testing.B) {
	var received atomic.Int64
	from, _, _ := linked(b, handlers{receive: func(string, []byte) { received.Add(1) }, serve: echo})
	frame := make([]byte, 256)
	b.SetBytes(int64(len(frame)))
	b.ResetTimer()
	for i := 1; i <= b.N; i++ {
		from.Send("b", frame)
		if i%1000 == 0 || i == b.N {
			_, _ = from.Call(b.Context(), "b", nil)
		}
	}
	if received.Load() != int64(b.N) {
		b.Fatalf("%d of %d arrived", received.Load(), b.N)
	}
}

func BenchmarkCall(b *testing.B) {
	from, _, _ := linked(b, handlers{serve: echo})
	frame := make([]byte, 256)
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := from.Call(b.Context(), "b", frame); err != nil {
				b.Error(err)
			}
		}
	})
}
