package raft

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

func codeOf(err error) string {
	if refusal, refused := errors.AsType[*problem.Refusal](err); refused {
		return string(refusal.Code)
	}
	return fmt.Sprint(err)
}

func (r *rig) restartAs(n *testNode, format int) {
	r.t.Helper()
	r.stop(n)
	n.settings.MaxFormat = format
	must(r.t, r.start(n))
	r.ready(n)
}

func TestANewClusterStartsAtTheNewestFormatThatAllItsMembersKnow(t *testing.T) {
	for name, want := range map[string]int{"n3": 1, "nobody": pack.MaxVersion} {
		t.Run(name+" is older", func(t *testing.T) {
			r := newRig(t, 3, func(n *testNode) {
				if n.settings.Name == name {
					n.settings.MaxFormat = 1
				}
			})
			if got := r.nodes[1].Format(); got != want {
				t.Fatalf("format %d, want %d", got, want)
			}
		})
	}
}

type laterCall struct {
	Item  string
	Later bool `format:"2"`
}

func TestAClusterKeepsItsFormatUntilEveryMemberKnowsTheNextAndItIsTold(t *testing.T) {
	echoes := map[string]Handler[laterCall, laterCall]{}
	r := newRig(t, 3, func(n *testNode) {
		n.settings.MaxFormat = 1
		n.prepare = func(node *Node) {
			echoes[n.settings.Name] = Route(node, "echo", func(_ context.Context, call laterCall, _ time.Duration) (laterCall, error) { return call, nil })
		}
	})
	leader, followers := r.roles()
	newer := followers[0]
	r.restartAs(newer, 2)
	if echo, err := echoes[newer.settings.Name](t.Context(), laterCall{Item: "a"}, 0); echo.Item != "a" || err != nil {
		t.Fatalf("a call that an older leader knows gave %v, %v", echo, err)
	}
	if _, err := echoes[newer.settings.Name](t.Context(), laterCall{Later: true}, 0); codeOf(err) != "upgrade_needed" {
		t.Fatalf("a field that it does not know gave %v", err)
	}
	if _, err := newer.Upgrade(t.Context()); codeOf(err) != "upgrade_blocked" || !strings.Contains(err.Error(), leader.settings.Name+" runs an older") {
		t.Fatalf("an upgrade under an older leader gave %v", err)
	}

	r.restartAs(leader, 2)
	r.stop(followers[1])
	eventually(t, "the stopped member is named", func() bool {
		_, err := newer.Upgrade(t.Context())
		return codeOf(err) == "upgrade_blocked" && strings.HasSuffix(err.Error(), "but "+followers[1].settings.Name+" is unreachable")
	})
	followers[1].settings.MaxFormat = 2
	must(t, r.start(followers[1]))
	eventually(t, "the upgrade is waiting", newer.upgradeWaiting)
	if codeOf(newer.Need(2)) != "upgrade_needed" {
		t.Fatal("it upgraded itself")
	}
	eventually(t, "the upgrade", func() bool { format, err := newer.Upgrade(t.Context()); return format == 2 && err == nil })
	r.put(newer, "after")
	r.expectEqual(newer, 3, 1)
	r.stop(followers[1])
	if format, err := newer.Upgrade(t.Context()); format != 2 || err != nil || newer.Need(2) != nil {
		t.Fatalf("a repeat gave %d, %v", format, err)
	}
}

func TestClusterTimeFollowsTheWallClocksBothWays(t *testing.T) {
	for name, step := range map[string]time.Duration{"forward": 24 * time.Hour, "back": -24 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			var wall atomic.Int64
			r := newRig(t, 3, func(n *testNode) {
				n.settings.Clock = func() time.Time { return time.Now().Add(time.Duration(wall.Load())) }
			})
			wall.Store(int64(step))
			for range 2 {
				for _, n := range r.nodes {
					eventually(t, "the time is shown by the corrected clock", func() bool { return n.clockOffset().Abs() < time.Second })
					if passed := time.Until(time.UnixMilli(n.Now())); (passed - max(step, 0)).Abs() > time.Second {
						t.Fatalf("%s of cluster time passed", passed)
					}
					r.awaitStoredSkew(n)
				}
				for _, n := range r.nodes {
					r.stop(n)
				}
				for _, n := range r.nodes {
					must(t, r.start(n))
				}
				r.ready(r.nodes...)
			}
		})
	}
}

// The skew is in the state, and a start sets the clock by it before it replays the log.
func TestAStepBackSoonSurvivesALossOfPower(t *testing.T) {
	r := newRig(t, 1, nil)
	lone := r.nodes[0]
	lone.set.slowToFlush.Store(true)
	must(t, lone.term.Load().proposeChange(t.Context(), clusterChange{skew: 1000}))
	if r.awaitStoredSkew(lone); lone.Skew() != 1000 {
		t.Fatalf("the skew is %d", lone.Skew())
	}
}

func (r *rig) awaitStoredSkew(n *testNode) {
	r.t.Helper()
	eventually(r.t, "the skew is on the disk", func() bool {
		folder, err := log.Open(log.Options{Dir: "/data", FS: n.disk.CrashClone(vfs.CrashCloneCfg{})})
		must(r.t, err)
		defer folder.Close()
		return folder.State.Position().Skew == n.Skew()
	})
}
