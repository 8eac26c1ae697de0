package codec

import (
	"net/http"
	"strings"
	"testing"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

type sample struct {
	Name  string         `json:"name"`
	On    *bool          `json:"on"`
	Count *int           `json:"count"`
	Wait  *wire.Duration `json:"wait"`
	Rate  *wire.Rate     `json:"rate"`
	List  []string       `json:"list"`
}

var badBodies = map[string]string{
	``:                      "must be a JSON object with name, on, count, wait, rate, list",
	`null`:                  "must be a JSON object",
	`{"name":"a"`:           "it ends too soon",
	`{"list":["a",`:         "it ends too soon",
	`{"list":["a",]}`:       "not valid JSON",
	`{} {}`:                 "not valid JSON",
	`{"Name":"a"}`:          "Name is an unknown field; the fields are name, on,",
	`{"on":true,"on":true}`: "on is repeated",
	`{"name":1}`:            "name must be a string",
	`{"on":"yes"}`:          "on must be true or false",
	`{"count":1.5}`:         "count must be a whole number",
	`{"wait":10}`:           `wait: "10" is not a duration`,
	`{"wait":{}}`:           `wait: "{}" is not a duration`,
	`{"rate":0}`:            "rate must be a string with a count",
	`{"rate":"0/1s"}`:       `rate: "0/1s" is not a rate`,
	`{"list":"a"}`:          "list must be a list",
	`{"list":["a",2]}`:      "list[1] must be a string",
	`{"list":[` + strings.Repeat(`"",`, wire.MaxBatch) + `""]}`: "list has more than 1000 items",
}

func TestABadValueIsNamedWithItsCause(t *testing.T) {
	for body, want := range badBodies {
		if err := Value([]byte(body), new(sample)); err == nil || !strings.Contains(problem.Of(err).Detail, want) {
			t.Errorf("%.40s: %v; want %q", body, err, want)
		}
	}
}

func TestANullIsLeftOutAndAnEmptyListIsNot(t *testing.T) {
	var nulls, empty sample
	if err := Value([]byte(`{"on":null,"wait":null,"rate":null,"list":null}`),
		&nulls); err != nil || nulls.On != nil || nulls.Wait != nil || nulls.Rate != nil || nulls.List != nil {
		t.Errorf("%+v, %v", nulls, err)
	}
	if err := Value([]byte(`{"list":[],"wait":0}`), &empty); err != nil || empty.List == nil || *empty.Wait != 0 {
		t.Errorf("%+v, %v", empty, err)
	}
}

func FuzzValue(f *testing.F) {
	for body := range badBodies {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if err := Value(body, new(sample)); err != nil && problem.Of(err).Status >= http.StatusInternalServerError {
			t.Fatal(err)
		}
	})
}
