package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
)

var pageScript = regexp.MustCompile(`(?s)<script type="module">(.*?)</script>`)

// pageStandIn gives the page's script its three elements. It presses the button once the bar shows 40.
const pageStandIn = `
const shown = [{ set value(value) { if (value === 40) shown[2].onclick(); } }, {}, {}];
const document = { querySelectorAll: () => shown };
const window = { job: { url: %q, token: %q, id: %q } };
%s
console.log(shown[1].textContent);
`

func TestTheRecipesPageShowsProgressAndCancels(t *testing.T) {
	harness.SkipIfShort(t)
	if _, err := exec.LookPath("node"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), pageTimeout)
	defer cancel()
	cluster := harness.StartTest(t, harness.Config{})
	url := cluster.Nodes[0].URL
	c, err := client.New(client.Config{URLs: []string{url}, Token: cluster.AdminToken})
	must(t, err)
	defer c.Close()
	asked, err := c.Ask(ctx, "exports", nil, 0, client.PushOptions{})
	must(t, err)
	worked := make(chan error, 1)
	go func() {
		worked <- c.Work(ctx, "exports", client.WorkOptions{Count: 1}, func(ctx context.Context, m client.Message) error {
			if err := m.Progress(40); err != nil {
				return err
			}
			<-ctx.Done()
			return ctx.Err()
		})
	}()

	script := pageScript.FindStringSubmatch(read(t, root+"docs/recipes.md"))[1]
	path := filepath.Join(t.TempDir(), "page.mjs")
	must(t, os.WriteFile(path, fmt.Appendf(nil, pageStandIn, url, cluster.AdminToken, asked.ID, script), 0o600))
	output, err := exec.CommandContext(ctx, "node", path).CombinedOutput()
	if err != nil || strings.TrimSpace(string(output)) != "cancelled" {
		t.Fatalf("the page ended with %v, and shows %s", err, output)
	}
	must(t, <-worked)
}
