package sqstest

import (
	"context"
	"testing"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
)

// Service issues a token with the role of a service, and returns it with its endpoint at a node.
func Service(ctx context.Context, cluster *harness.Cluster, node *harness.Node) (string, Endpoint, error) {
	admin, err := client.New(client.Config{URLs: []string{node.URL}, Token: cluster.AdminToken})
	if err != nil {
		return "", Endpoint{}, err
	}
	defer admin.Close()
	issued, err := admin.IssueToken(ctx, wire.Issue{Name: "sqs", Role: wire.RoleService, Project: "shop"})
	if err != nil {
		return "", Endpoint{}, err
	}
	endpoint, err := NewEndpoint(ctx, node.URL, issued.Token)
	return issued.Token, endpoint, err
}

// StartTest starts a cluster for a test, and returns a service's endpoint at its first node.
func StartTest(t *testing.T, nodes int) (*harness.Cluster, Endpoint) {
	t.Helper()
	cluster := harness.StartTest(t, harness.Config{Nodes: nodes})
	_, endpoint, err := Service(t.Context(), cluster, cluster.Nodes[0])
	if err != nil {
		t.Fatal(err)
	}
	return cluster, endpoint
}
