package codec

import (
	"bytes"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/limits"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue"
	"github.com/busq/busq/queue/state"
)

// A DraftForm is the fields of wire.Draft that one kind of call takes.
type DraftForm struct {
	// names and fields are in the same order.
	names    Fields
	fields   []wire.DraftField
	isImport bool
}

var (
	// PushForm is for a batch or a schedule, and ImportForm for an import.
	PushForm   = newDraftForm(false)
	ImportForm = newDraftForm(true)

	// BatchFields are the fields of a batch's body.
	BatchFields = Fields{"messages!", "delete", "checkpoint"}
)

func newDraftForm(isImport bool) *DraftForm {
	form := &DraftForm{isImport: isImport}
	for _, field := range wire.DraftFields() {
		if field.ImportOnly && !isImport {
			continue
		}
		name := field.Name
		if field.Required {
			name += "!"
		}
		form.names = append(form.names, name)
		form.fields = append(form.fields, field)
	}
	return form
}

// BatchField reads one of BatchFields into a push.
func BatchField(r *Reader, field string, push *queue.PushCall, form *DraftForm) {
	if field == "delete" {
		push.Delete = r.Texts(wire.MaxBatch)
		return
	}
	if field == "checkpoint" {
		push.Checkpoint = r.checkpoint(push.TokenID)
		return
	}
	push.Messages = make([]state.Draft, 0, LikelyMessages(r.Body))
	r.List(wire.MaxBatch, func() { push.Messages = append(push.Messages, r.Draft(form)) })
}

// Draft reads and checks a message to push.
func (r *Reader) Draft(form *DraftForm) state.Draft {
	r.draft = wire.Draft{}
	r.object(form.names, func(i int) { r.draftField(&form.fields[i]) })
	if form.isImport {
		r.Place(r.draft.ValidateImport())
	} else {
		r.Place(r.draft.Validate())
	}
	payload, err := r.draft.StoredPayload()
	r.Place(err)
	if r.err != nil {
		return state.Draft{}
	}
	draft := StoredDraft(&r.draft, payload, r.Skew)
	if form.isImport && len(draft.Payload)+len(draft.Meta) > limits.MaxImportedBytes {
		r.Place(problem.New(wire.CodeTooLarge, "an imported message's payload and meta are at most %d bytes together",
			limits.MaxImportedBytes))
	}
	return draft
}

func (r *Reader) draftField(field *wire.DraftField) {
	switch field.Name {
	case "subject":
		r.draft.Subject = r.SendTo()
	case "payload":
		// The queue checks the size, after any base64 has been decoded.
		r.draft.Payload = r.payloadUpTo(wire.MaxBodyBytes)
	case "progress":
		r.draft.Progress = r.Progress()
	case "meta":
		r.draft.Meta = r.metaEntries()
	case "parent":
		r.draft.Parent = r.parent()
	default:
		text := r.scalar(field.In(&r.draft))
		r.placeInField(field.Set(&r.draft, string(text)))
	}
}

// parent reads a draft's parent. The messages of a batch mostly have the same one, which is then parsed only once.
func (r *Reader) parent() *wire.Parent {
	text := r.Value()
	if r.lastParent != nil && bytes.Equal(text, r.lastParentText) {
		return r.lastParent
	}
	r.lastParent = new(wire.Parent)
	r.lastParentText = append(r.lastParentText[:0], text...)
	if err := r.lastParent.UnmarshalJSON(text); err != nil {
		r.placeInField(&wire.FieldError{Field: "parent", Code: wire.CodeInvalidRequest, Reason: err.Error()})
	}
	return r.lastParent
}

// scalar reads the value of a field with target's type, as the text that a query would have for it.
func (r *Reader) scalar(target any) []byte {
	switch target.(type) {
	case *int, **int, *bool:
		return r.Value()
	case *wire.Duration, **wire.Duration:
		return bytes.Trim(r.Value(), `"`) // a duration of 0 may be a number
	default:
		return r.Unquoted()
	}
}

// ifWaitingNames is indexed by state.IfWaiting.
var ifWaitingNames = []wire.IfWaiting{state.Add: "", state.Keep: wire.IfWaitingKeep, state.Replace: wire.IfWaitingReplace}

// StoredDraft converts a draft that has passed Validate to the queue's form, with its times in cluster time.
func StoredDraft(d *wire.Draft, payload []byte, skew int64) state.Draft {
	draft := state.Draft{
		Subject:   d.Subject,
		Content:   state.Content{Payload: payload, Meta: storedMeta(d.Meta), Hops: d.Hops, Binary: d.Binary, Origin: d.Origin},
		Delay:     time.Duration(d.Delay),
		At:        ClusterTime(d.At, skew),
		Entity:    d.Entity,
		IfWaiting: state.IfWaiting(max(slices.Index(ifWaitingNames, d.IfWaiting), 0)),
		Priority:  uint8(d.Priority),
		Own:       storedRules(d),
		Kinship:   storedKinship(d),
	}
	if d.Expiry != nil {
		draft.Expiry = StoredExpiry(time.Duration(*d.Expiry))
	}
	past := state.Past{
		Dead:      d.Dead,
		Reason:    queue.CutReason(d.Reason),
		ExpiresAt: ClusterTime(d.ExpiresAt, skew),
		Retrying:  d.Retrying,
		BeenDead:  d.BeenDead,
		Progress:  string(d.Progress),
	}
	if past != (state.Past{}) {
		draft.Past = new(past)
	}
	return draft
}

func storedKinship(d *wire.Draft) *state.Kinship {
	switch {
	case d.Parent != nil && d.Parent.ID != "":
		return &state.Kinship{Children: d.Children, ParentID: d.Parent.ID}
	case d.Parent != nil:
		// No batch reaches MaxBatch, so a higher position is as wrong, and cannot overflow.
		return &state.Kinship{Children: d.Children, ParentPosition: min(d.Parent.Position, wire.MaxBatch) + 1}
	case d.Children > 0:
		return &state.Kinship{Children: d.Children}
	default:
		return nil
	}
}

// shownDraft is the reverse of StoredDraft, for a schedule's message, which has no times and no past.
func shownDraft(d *state.Draft) *wire.Draft {
	draft := &wire.Draft{
		Subject:   d.Subject,
		Payload:   d.Payload,
		Hops:      d.Hops,
		Binary:    d.Binary,
		Delay:     wire.Duration(d.Delay),
		Entity:    d.Entity,
		IfWaiting: ifWaitingNames[d.IfWaiting],
		Priority:  int(d.Priority),
	}
	showRules(d.Own, draft)
	if d.Binary {
		draft.Payload = wire.BinaryPayload(d.Payload)
	}
	if len(d.Meta) > 0 {
		_ = json.Unmarshal(d.Meta, &draft.Meta) // storedMeta wrote it
	}
	if d.Expiry != 0 {
		draft.Expiry = new(wire.Duration(Expiry(d.Expiry)))
	}
	return draft
}

func (b *Buffer) draft(d *state.Draft) *Buffer {
	b.Bytes = shownDraft(d).AppendJSON(b.Bytes)
	return b
}
