package porttest

import (
	"os/exec"
	"testing"
)

func TestAPortOpensAgainWhileChildrenAreStarting(t *testing.T) {
	free, err := FreeAddresses(1)
	if err != nil {
		t.Fatal(err)
	}
	started := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 100 && err == nil; i++ {
			err = exec.Command("true").Run()
		}
		started <- err
	}()
	for len(started) == 0 {
		listener, err := Listen(free[0])
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
	if err := <-started; err != nil {
		t.Fatal(err)
	}
}
