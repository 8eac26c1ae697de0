package server

import (
	"net/http"
	"slices"
	"testing"
)

func TestAnOriginIsWrittenAsABrowserDoesOrRefused(t *testing.T) {
	for given, want := range map[string]string{
		"HTTPS://App.example:443/": "https://app.example", "http://a.example:80": "http://a.example",
		"http://a.example:443": "http://a.example:443",
		"http://a.example:":    "http://a.example", "http://a_b:08080": "http://a_b:8080",
		"http://[0:0::1]:3000":  "http://[::1]:3000",
		"capacitor://localhost": "capacitor://localhost",

		"https://*.example": "", "https://bücher.example": "", "http://a.example:70000": "", "wss://a.example": "",
		"file://host": "",
		"http://:80":  "", "a.example": "", "https://me@a.example": "", "https://a.example?x": "", "null": "",
	} {
		config := Config{CORSOrigins: []string{given}}
		if err := config.completeOrigins(); (err != nil) != (want == "") ||
			err == nil && !slices.Equal(config.CORSOrigins, []string{want}) {
			t.Errorf("%s gave %q (%v), want %q", given, config.CORSOrigins, err, want)
		}
	}
}

func TestAnEventSourceIsToldToComeBackRatherThanRefused(t *testing.T) {
	t.Parallel()
	s := run(t, Config{})
	s.api.Drain()
	stream := func(path string) string {
		return call(http.DefaultClient, s, "GET", path, "", "Accept", "text/event-stream")
	}
	for _, path := range []string{"/v1/bus/a", "/v1/subscriptions/x/messages"} {
		expect(t, stream(path+"?access_token=t"), "200 OK", "text/event-stream", "retry: 1000\nevent: refused\ndata: {",
			`"code":"unavailable"`)
		expect(t, stream(path), "503")
	}
}
