package runner

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

type trialName string

func (n trialName) String() string { return string(n) }

// runTrials runs a benchmark with the trials "good", "bad" and "last", and returns the names of those that ran.
func runTrials(t *testing.T, arguments ...string) (ran []trialName, err error) {
	err = Run(t.Context(), func(ctx context.Context, r *Runner) error {
		r.Flags.SetOutput(io.Discard)
		chosen := []trialName{"good", "bad", "last"}
		Choose(r, "trials", chosen, &chosen)
		if err := r.Parse(); err != nil {
			return err
		}
		for _, name := range chosen {
			_ = r.Trial(ctx, name.String(), time.Minute, func(context.Context) error {
				ran = append(ran, name)
				if name == "bad" {
					return errors.New("a message was lost")
				}
				return nil
			})
		}
		return nil
	}, arguments, io.Discard)
	return ran, err
}

func TestAFailedTrialFailsTheBenchmarkAfterTheOthersHaveRun(t *testing.T) {
	ran, err := runTrials(t)
	if len(ran) != 3 || err == nil || err.Error() != "bad: a message was lost" {
		t.Errorf("ran %v, and got %v", ran, err)
	}
}

func TestAFlagChoosesTheTrials(t *testing.T) {
	ran, err := runTrials(t, "-trials", "last,good")
	if !slices.Equal(ran, []trialName{"last", "good"}) || err != nil {
		t.Errorf("ran %v, and got %v", ran, err)
	}
	ran, err = runTrials(t, "-trials", "good,best")
	if ran != nil || err == nil || !strings.Contains(err.Error(), `"best" is not one of the trials`) {
		t.Errorf("ran %v, and got %v", ran, err)
	}
}

func TestEachRoundStartsOneItemLater(t *testing.T) {
	order := ""
	for round := range 3 {
		for _, item := range InTurn(round, []string{"a", "b", "c"}) {
			order += item
		}
	}
	if order != "abcbcacab" {
		t.Errorf("the order is %s", order)
	}
}
