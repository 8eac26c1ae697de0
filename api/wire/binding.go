package wire

// WhenFull says what becomes of a push whose copy a binding's queue cannot take.
type WhenFull string

// The values of WhenFull.
const (
	// WhenFullRefuse, the default, refuses the whole push.
	WhenFullRefuse WhenFull = "refuse"
	// WhenFullSkip lets the queue go without its copy.
	WhenFullSkip WhenFull = "skip"
)

// A BindingSpec is the body that makes or replaces a binding.
type BindingSpec struct {
	From     []string `json:"from"`
	WhenFull WhenFull `json:"when_full,omitzero"`
}

// A Binding stores a copy of each message that is pushed under one of its patterns in the queue Subject.
type Binding struct {
	Subject string `json:"subject"`
	BindingSpec
	// By names the token that made the binding.
	By string `json:"by,omitzero"`
	// AsOf is the position at which the binding got its patterns. A move that names it chooses only the messages that were
	// stored before then. Only a list shows it, and not for a binding that is older than format 3.
	AsOf string `json:"as_of,omitzero"`
}

// A BindingPage lists bindings by subject. Next is nil on the last page.
type BindingPage struct {
	Bindings []Binding `json:"bindings"`
	Next     *string   `json:"next"`
}
