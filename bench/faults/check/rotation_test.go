package check

import (
	"errors"
	"testing"
)

func TestRotationsAreJudged(t *testing.T) {
	sound := func() *Rotation {
		return &Rotation{
			Named:   true,
			Pushes:  []SentPush{{Call: Call{Outcome: Answered}, Name: "a", By: "pump"}, {Call: Call{Outcome: Unknown}, Name: "b"}},
			Repeats: []Repeat{{What: "rotation", First: "x", Second: "x"}},
			Uses:    []SecretUse{{Valid: true, Accepted: true}, {}},
			Final:   []Message{{Name: "a", By: "pump"}},
		}
	}
	if err := sound().Judge(nil); err != nil {
		t.Fatal(err)
	}
	for name, spoil := range map[string]func(*Rotation){
		"a device is locked out":   func(h *Rotation) { h.Uses[0].Accepted = false },
		"an ended secret works":    func(h *Rotation) { h.Uses[1].Accepted = true },
		"a repeat rotates again":   func(h *Rotation) { h.Repeats[0].Second = "y" },
		"the sender is wrong":      func(h *Rotation) { h.Final[0].By = "valve" },
		"the sender is missing":    func(h *Rotation) { h.Final[0].By = "" },
		"a message is lost":        func(h *Rotation) { h.Final = nil },
		"a message is there twice": func(h *Rotation) { h.Final = append(h.Final, h.Final[0]) },
	} {
		h := sound()
		spoil(h)
		if err := h.Judge(nil); !errors.Is(err, ErrBroken) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
