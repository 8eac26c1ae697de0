package problem

import "fmt"

// A Refusal is the decision not to do what a call asked. It is the part of a Problem that passes between nodes.
type Refusal struct {
	Code   Code
	Detail string
	// Details is the JSON that a receiver attached to its rejection. A Refusal inside a forwarded answer has none.
	Details []byte `format:"-"`
}

// Refuse returns a refusal with a formatted detail.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Detail }

// Unwrap returns the refusal as a *Problem.
func (r *Refusal) Unwrap() error {
	shown := New(r.Code, "%s", r.Detail)
	shown.Details = r.Details
	return shown
}
