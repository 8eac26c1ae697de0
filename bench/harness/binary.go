package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const module = "github.com/busq/busq"

// ErrNoHistory means that the checkout cannot give the last release, as in a shallow clone or an unpacked archive.
var ErrNoHistory = errors.New("git does not have the released commit here")

// Binary returns the path of the busq program: BUSQ_BIN, or else bin/busq in the checkout, brought up to date once.
func Binary() (string, error) {
	if path := os.Getenv("BUSQ_BIN"); path != "" {
		return filepath.Abs(path)
	}
	return current()
}

// Released returns the path of the last release's program, which it has the Makefile build from git.
func Released() (string, error) { return released() }

var current = sync.OnceValues(func() (string, error) {
	return build("bin/busq", "go", "build", "-buildvcs=false", "-o", "bin/busq", "./cmd/busq")
})

var released = sync.OnceValues(func() (string, error) {
	path, err := build(".tools/released/bin/busq", "make", "released")
	if errors.Is(err, os.ErrNotExist) {
		return "", ErrNoHistory
	}
	return path, err
})

// build runs a command at the root of the checkout, and returns the full path of the file that it makes.
func build(file, program string, arguments ...string) (string, error) {
	listed, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("finding the busq checkout: %w; run inside it, or set BUSQ_BIN", err)
	}
	root := strings.TrimSpace(string(listed))

	// The tests of several packages run at once, and must not write the file together.
	lock, err := os.Open(root)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}

	command := exec.Command(program, arguments...)
	command.Dir = root
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", file, err, output)
	}
	path := filepath.Join(root, file)
	_, err = os.Stat(path)
	return path, err
}
