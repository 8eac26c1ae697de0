package programs

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	sqstest "github.com/busq/busq/bench/e2e/sqs/go"
	"github.com/busq/busq/bench/harness"
)

// patience bounds a whole test, on a busy machine. OpenTofu watches each new or deleted queue for a minute or two.
const patience = 12 * time.Minute

// A site is a cluster, and a folder in which programs run against it.
type site struct {
	*testing.T
	ctx      context.Context
	cluster  *harness.Cluster
	endpoint sqstest.Endpoint
	dir      string
}

func newSite(t *testing.T, nodes int) *site {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cluster, endpoint := sqstest.StartTest(t, nodes)
	return &site{T: t, ctx: ctx, cluster: cluster, endpoint: endpoint, dir: t.TempDir()}
}

// path finds a file from the root of the checkout.
func (s *site) path(name string) string {
	path, err := filepath.Abs("../../../../../" + name)
	require.NoError(s, err)
	_, err = os.Stat(path)
	require.NoError(s, err, "run make test-sqs")
	return path
}

func (s *site) tool(name string) string   { return s.path(".tools/sqs/" + name) }
func (s *site) source(name string) string { return s.path("bench/e2e/sqs/" + name) }

// command prepares a program that inherits only PATH, so that it finds none of the user's own AWS settings.
func (s *site) command(program string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(s.ctx, program, arguments...)
	command.Dir = s.dir
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + s.dir,
		"PYTHONPATH=" + s.source("python"),
		"PYTHONPYCACHEPREFIX=" + filepath.Join(s.tool("python"), "cache"),
		"AWS_ENDPOINT_URL=" + s.endpoint.URL,
		"AWS_ACCESS_KEY_ID=" + s.endpoint.AccessKeyID,
		"AWS_SECRET_ACCESS_KEY=" + s.endpoint.SecretAccessKey,
		"AWS_REGION=" + sqstest.Region,
		"AWS_DEFAULT_REGION=" + sqstest.Region,
		"AWS_EC2_METADATA_DISABLED=true",
	}
	return command
}

// run requires a program to succeed, and returns what it printed.
func (s *site) run(program string, arguments ...string) string {
	s.Helper()
	output, err := s.command(program, arguments...).CombinedOutput()
	require.NoError(s, err, "%s %s\n%s", program, arguments, output)
	return strings.TrimSpace(string(output))
}

// launch starts a program that ends with the test, if not before.
func (s *site) launch(command *exec.Cmd) *harness.Process {
	s.Helper()
	process, err := harness.Launch(command, filepath.Join(s.TempDir(), "log"))
	require.NoError(s, err)
	s.Cleanup(process.Kill)
	return process
}
