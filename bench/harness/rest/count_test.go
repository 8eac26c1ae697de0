package rest

import (
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"
)

func TestMarksAreCountedHoweverABodyIsSplit(t *testing.T) {
	const mark = `"attempts":`
	answer := strings.Repeat(`{"payload":"attempts","attempts":1},`, 5000)
	for _, body := range []io.Reader{strings.NewReader(answer), iotest.OneByteReader(strings.NewReader(answer))} {
		if count, err := CountMarks(body, mark, math.MaxInt); count != 5000 || err != nil {
			t.Errorf("got %d, %v", count, err)
		}
	}
	cut := func() io.Reader {
		return io.MultiReader(strings.NewReader(answer), iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	if count, err := CountMarks(cut(), mark, math.MaxInt); count != 0 || err == nil {
		t.Errorf("a body that was cut short gave %d, %v", count, err)
	}
	if count, err := CountMarks(cut(), mark, 5000); count != 5000 || err != nil {
		t.Errorf("reading went on after enough marks: %d, %v", count, err)
	}
}
