package wire

import (
	"encoding/json"
	"errors"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"
)

// filledDraft sets every field by its type, so that these tests cover a new field without being changed.
func filledDraft(t *testing.T) *Draft {
	t.Helper()
	draft := &Draft{Payload: json.RawMessage(`{"a": 1.10}`), Meta: map[string]string{"b": "<\n>", "a_1": ""}}
	for _, field := range DraftFields() {
		text := `a "b" & é`
		switch field.In(draft).(type) {
		case *json.RawMessage, *map[string]string:
			continue
		case *int, **int:
			text = "3"
		case *bool:
			text = "true"
		case *Duration, **Duration:
			text = "1m30s"
		case *Time:
			text = "2030-01-02T03:04:05.678Z"
		}
		if err := field.Set(draft, text); err != nil {
			t.Fatal(err)
		}
	}
	return draft
}

func TestADraftsJSONIsWhatAJSONDecoderReads(t *testing.T) {
	want := filledDraft(t)
	got := new(Draft)
	if err := json.Unmarshal(want.AppendJSON(nil), got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s was read as %+v (%v)", want.AppendJSON(nil), got, err)
	}
	if got := string(new(Draft).AppendJSON(nil)); got != `{"subject":"","payload":null}` {
		t.Errorf("an empty draft is %s", got)
	}
}

func TestADraftsQueryHasExactlyItsOptions(t *testing.T) {
	want := filledDraft(t)
	query, err := url.ParseQuery(want.Query())
	if err != nil {
		t.Fatal(err)
	}
	got := new(Draft)
	for _, field := range DraftFields() {
		if query.Has(field.Name) != field.Option {
			t.Errorf("%s is in the query: %t", field.Name, query.Has(field.Name))
		}
		if !field.Option {
			continue
		}
		if err := field.Set(got, query.Get(field.Name)); err != nil || !reflect.DeepEqual(field.In(got), field.In(want)) {
			t.Errorf("%s did not come back from %s (%v)", field.Name, want.Query(), err)
		}
		if field.Set(new(Draft), "") == nil {
			t.Errorf("an empty %s was accepted", field.Name)
		}
	}
}

func TestValidateNamesTheFieldAtFault(t *testing.T) {
	soon := Time{Time: time.Now()}
	for _, test := range []struct {
		draft Draft
		field string
		code  Code
	}{
		{draft: Draft{Expiry: new(Duration(0))}, field: "expiry", code: CodeInvalidRequest},
		{draft: Draft{Expiry: new(Never), ExpiresAt: soon}, field: "expires_at", code: CodeInvalidRequest},
		{draft: Draft{Delay: Never}, field: "delay", code: CodeInvalidRequest},
		{draft: Draft{Delay: -1}, field: "delay", code: CodeInvalidRequest},
		{draft: Draft{Delay: 1, At: soon}, field: "at", code: CodeInvalidRequest},
		{draft: Draft{Entity: strings.Repeat("e", MaxEntityBytes+1)}, field: "entity", code: CodeInvalidRequest},
		{draft: Draft{Entity: "\xff"}, field: "entity", code: CodeInvalidRequest},
		{draft: Draft{Entity: "e", IfWaiting: "drop"}, field: "if_waiting", code: CodeInvalidRequest},
		{draft: Draft{IfWaiting: IfWaitingKeep}, field: "if_waiting", code: CodeInvalidRequest},
		{draft: Draft{Priority: MaxPriority + 1}, field: "priority", code: CodeInvalidRequest},
		{draft: Draft{MaxAttempts: new(-1)}, field: "max_attempts", code: CodeInvalidRequest},
		{draft: Draft{RetryDelay: new(Never)}, field: "retry_delay", code: CodeInvalidRequest},
		{draft: Draft{Children: MaxChildren + 1}, field: "children", code: CodeInvalidRequest},
		{draft: Draft{Children: 1, Entity: "e", IfWaiting: IfWaitingKeep}, field: "children", code: CodeInvalidRequest},
		{draft: Draft{MaxRun: new(Duration(999 * time.Millisecond))}, field: "max_run", code: CodeInvalidRequest},
		{draft: Draft{Hops: -1}, field: "hops", code: CodeInvalidRequest},
		{draft: Draft{Hops: MaxHops + 1}, field: "hops", code: CodeHopLimit},
		{draft: Draft{Meta: map[string]string{"": "x"}}, field: "meta", code: CodeInvalidRequest},
		{draft: Draft{Meta: map[string]string{"a": strings.Repeat("x", MaxMetaBytes)}}, field: "meta", code: CodeTooLarge},
	} {
		err := test.draft.Validate()
		fault, isFieldError := errors.AsType[*FieldError](err)
		shown, isProblem := errors.AsType[*Problem](err)
		if !isFieldError || !isProblem || fault.Field != test.field || shown.Code != test.code {
			t.Errorf("%+v gave %v, want %s in %s", test.draft, err, test.code, test.field)
		}
	}
	atItsLimits := Draft{
		Expiry: new(Never), Delay: MaxDuration, Entity: strings.Repeat("e", MaxEntityBytes), IfWaiting: IfWaitingReplace,
		Priority: MaxPriority, Hops: MaxHops,
	}
	if err := atItsLimits.Validate(); err != nil {
		t.Error(err)
	}
}

func TestAParentIsAnIDOrAPosition(t *testing.T) {
	for text, want := range map[string]Parent{`"7"`: {ID: "7"}, `7`: {Position: 7}, `0`: {}} {
		var got Parent
		err := json.Unmarshal([]byte(text), &got)
		if err != nil || got != want {
			t.Errorf("%s was read as %+v (%v)", text, got, err)
		}
		if written := string((&Draft{Parent: &want}).AppendJSON(nil)); !strings.HasSuffix(written, `"parent":`+text+"}") {
			t.Errorf("%+v was written as %s", want, written)
		}
	}
	for _, text := range []string{`""`, `-1`, `1.5`, `true`, `{}`} {
		if json.Unmarshal([]byte(text), new(Parent)) == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
