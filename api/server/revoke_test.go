package server_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
)

func TestRevokingNamesTheRulesThatGoOn(t *testing.T) {
	t.Parallel()
	cluster := servertest.Start(t, 1)
	ctx := t.Context()
	require := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	connect := func(token string) *client.Client {
		c, err := client.New(client.Config{URLs: cluster.URLs(), Token: token})
		require(err)
		t.Cleanup(func() { c.Close() })
		return c
	}
	issue := func(by *client.Client, name string, role wire.Role, project string) (*client.Client, string) {
		issued, err := by.IssueToken(ctx, wire.Issue{Name: name, Role: role, Project: project})
		require(err)
		return connect(issued.Token), issued.ID
	}
	bind := func(c *client.Client, subject string) {
		_, err := c.SetBinding(ctx, subject, wire.BindingSpec{From: []string{"orders"}})
		require(err)
	}
	root := connect(cluster.AdminToken)
	admin, adminID := issue(root, "deputy", wire.RoleAdmin, "")
	service, _ := issue(admin, "billing", wire.RoleService, "shop")
	namesake, namesakeID := issue(root, "billing", wire.RoleService, "other")
	bind(root, "kept")
	bind(admin, "audit")
	bind(namesake, "first")
	job := wire.Draft{Subject: "jobs", Payload: []byte("1")}
	_, err := service.SetSchedule(ctx, "nightly", wire.ScheduleSpec{Cron: "0 0 * * *", Message: job})
	require(err)

	left, _, err := root.RevokeTokenAndListRules(ctx, adminID)
	require(err)
	want := []wire.Rule{
		{Kind: wire.RuleBinding, Project: wire.DefaultProject, Name: "audit", By: "deputy"},
		{Kind: wire.RuleSchedule, Project: "shop", Name: "nightly", By: "billing"},
	}
	if !slices.Equal(left.Rules, want) || left.Count != len(want) {
		t.Errorf("got %+v, want %+v", left, want)
	}

	// Without the option the answer is still a 204, and a header names as many as fit.
	for i := range 10 {
		bind(namesake, fmt.Sprint("long", i, strings.Repeat(rand.Text(), 7)))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodDelete, cluster.URLs()[0]+"/v1/tokens/"+namesakeID, nil)
	require(err)
	request.Header.Set("Authorization", "Bearer "+cluster.AdminToken)
	response, err := http.DefaultClient.Do(request)
	require(err)
	defer response.Body.Close()
	header := response.Header.Get(wire.HeaderRulesLeft)
	named := strings.HasPrefix(header, "binding other/first, ") && strings.HasSuffix(header, ", 6 more")
	if response.StatusCode != http.StatusNoContent || !named {
		t.Errorf("got %s with %q", response.Status, header)
	}
}
