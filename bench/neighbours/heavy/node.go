package heavy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/busq/busq/api/wire"
)

const downloadTimeout = 30 * time.Second

var termLine = regexp.MustCompile(`(?m)^busq_term (\d+)$`)

// Download returns a node's answer to a GET.
func Download(ctx context.Context, url, token, path string) (answer []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	t := &trial{Config: Config{URL: url, Token: token, Project: wire.DefaultProject}, transport: &http.Transport{DisableKeepAlives: true}}
	err = t.call(ctx, http.MethodGet, path, nil, func(body io.Reader) (err error) {
		answer, err = io.ReadAll(body)
		return err
	})
	return answer, err
}

// HighestTerm returns the highest Raft term among the nodes, which each election raises.
func HighestTerm(ctx context.Context, urls []string, token string) (highest int, _ error) {
	for _, url := range urls {
		metrics, err := Download(ctx, url, token, "/metrics")
		if err != nil {
			return 0, err
		}
		match := termLine.FindSubmatch(metrics)
		if match == nil {
			return 0, fmt.Errorf("the metrics of %s lack busq_term", url)
		}
		term, err := strconv.Atoi(string(match[1]))
		if err != nil {
			return 0, err
		}
		highest = max(highest, term)
	}
	return highest, nil
}
