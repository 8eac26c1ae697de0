package local

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const module = "github.com/busq/busq"

// Binary returns the path of the busq program: BUSQ_BIN, or else bin/busq in the checkout, brought up to date once.
func Binary() (string, error) {
	if path := os.Getenv("BUSQ_BIN"); path != "" {
		return filepath.Abs(path)
	}
	return build()
}

var build = sync.OnceValues(func() (string, error) {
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

	path := filepath.Join(root, "bin", "busq")
	command := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/busq")
	command.Dir = root
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building busq: %w\n%s", err, output)
	}
	return path, nil
})
