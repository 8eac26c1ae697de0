package runbook

import (
	"net/http"
	"testing"

	"github.com/busq/busq/bench/harness"
)

func TestFormACluster(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.check(s.Nodes[0].Start())
	s.check(s.Nodes[1].Start())
	s.awaitAnswer(s.Nodes[0].URL+"/readyz", "", http.StatusServiceUnavailable, `"missing":["n3"]`)
	s.awaitAnswer(s.Nodes[0].URL+"/healthz", "", http.StatusOK, "")
	s.check(s.Start(s.ctx))
	s.push(1)
	s.awaitVoters("n1", "n2", "n3")
}

func TestRollingRestart(t *testing.T) {
	t.Parallel()
	s := startSite(t, 3)
	s.underLoad(func() { s.roll() })
	s.awaitVoters("n1", "n2", "n3")
}

func TestReplaceANode(t *testing.T) {
	t.Parallel()
	s := startSite(t, 3)
	lost := s.leader()
	s.check(lost.Empty())
	s.push(3)
	s.start(lost)
	s.awaitVoters("n1", "n2", "n3")
	s.Others(lost)[0].Kill() // Now nothing commits without the new node.
	s.push(4)
	s.holds(1, 2, 3, 4)
}

// startThreeOfFour returns a running cluster of three with one message, and a fourth node that it does not know of.
func startThreeOfFour(t *testing.T) (s *site, spare *harness.Node) {
	s = newSite(t, 4)
	for _, node := range s.Nodes[:3] {
		node.Peers = listing(s.Nodes[:3]...)
		s.check(node.Start())
	}
	s.check(s.WaitReady(s.ctx))
	s.push(1)
	return s, s.Nodes[3]
}

func TestReplaceANodeAtANewAddress(t *testing.T) {
	t.Parallel()
	s, spare := startThreeOfFour(t)
	s.check(s.Nodes[2].Empty())
	s.busq("cluster", "remove", "n3", "--yes")
	s.busq("cluster", "add", spare.ID, spare.PeerAddress)
	spare.Peers = listing(s.Nodes[0], s.Nodes[1], spare)
	s.start(spare)
	s.awaitVoters("n1", "n2", "n4")
	s.holds(1)
}

func TestAddAndRemoveMembers(t *testing.T) {
	t.Parallel()
	s, added := startThreeOfFour(t)
	s.busq("cluster", "add", added.ID, added.PeerAddress)
	s.start(added)
	s.awaitVoters("n1", "n2", "n3", "n4")

	removed := s.Nodes[0] // The first node founded the cluster, and so most likely leads it.
	s.busq("cluster", "remove", removed.ID, "--yes")
	s.awaitAnswer(removed.URL+"/healthz", "", http.StatusServiceUnavailable, "removed")
	removed.Kill()
	s.awaitVoters("n2", "n3", "n4")

	// --peers only seeds the membership, so a node that restarts with the old list still knows the new members.
	s.stop(s.Nodes[1])
	s.push(2)
	s.start(s.Nodes[1])
	s.awaitVoters("n2", "n3", "n4")
	s.holds(1, 2)
}

func TestGrowALoneNodeToThree(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	lone := s.Nodes[2]
	lone.Peers = ""
	s.start(lone)
	s.push(1, 2)
	s.stop(lone)

	lone.Peers = listing(s.Nodes...)
	s.check(s.Start(s.ctx))
	s.awaitVoters("n1", "n2", "n3")
	s.stop(lone)
	s.holds(1, 2)

	lone.Peers = ""
	s.refusesToStart(lone, "--peers")
}

func TestANodeWithTheWrongSecretIsRefused(t *testing.T) {
	t.Parallel()
	s := startSite(t, 3)
	outsider := s.Nodes[2]
	s.stop(outsider)
	outsider.Env = []string{"BUSQ_CLUSTER_SECRET=" + newSecret()}
	s.check(outsider.Start())
	for _, node := range s.Nodes {
		s.awaitLog(node, "peer connection refused", "the cluster secrets differ", "BUSQ_CLUSTER_SECRET")
	}
	s.awaitAnswer(outsider.URL+"/readyz", "", http.StatusServiceUnavailable, "")

	s.stop(outsider)
	s.push(3)
	outsider.Env = nil
	s.start(outsider)
	s.awaitVoters("n1", "n2", "n3")
}

func TestANodeOfAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	s := startSite(t, 3)
	other := startSite(t, 3)
	other.push(9)
	other.Kill()
	outsider := s.Nodes[2]
	s.stop(outsider)
	outsider.Data = other.Nodes[2].Data
	s.check(outsider.Start())
	s.awaitLog(s.Nodes[0], "peer connection refused", "another cluster")
	s.awaitLog(outsider, "peer connection refused", "another cluster")
	s.awaitAnswer(outsider.URL+"/readyz", "", http.StatusServiceUnavailable, "")

	s.check(outsider.Empty())
	s.start(outsider)
	s.awaitVoters("n1", "n2", "n3")
	s.holds(1, 2)
}
