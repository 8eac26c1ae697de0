package server_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
)

func (c caller) withMeta(lines ...string) caller {
	c.header = c.header.Clone()
	c.header["Busq-Meta"] = lines
	return c
}

func TestBusqMetaCarriesAnyName(t *testing.T) {
	c := newProject(t)
	want := map[string]string{"order_id": "7", "tenant.id": "a,b", "Größe": " 1 & 2\n", "raw": "温度;", "empty": ""}
	lines := []string{"order_id=7&tenant.id=a,b&", "Gr%C3%B6%C3%9Fe=+1+%26+2%0A", "", "raw=温度;&empty="}
	for _, sender := range []caller{c.withMeta(lines...), c.withMeta(strings.Join(lines, ", "))} {
		sender.push("q", "1")
		equal(t, c.take("q").only().Meta, want)
		sender.post("/v1/queues/q/request", "1").expect(202)
		equal(t, c.take("q").only().Meta, want)
	}
	c.withMeta("a=new").with("Busq-Meta-A", "old").with("Busq-Meta-B", "kept").push("q", "1")
	equal(t, c.take("q").only().Meta, map[string]string{"a": "new", "b": "kept"})

	for line, mention := range map[string]string{
		"a": "name=value", "=1": "no name", "a=%zz": "percent", "a=%ff": "UTF-8", "a=1&a=2": "repeated",
	} {
		c.withMeta(line).post("/v1/queues/q/messages", "1").refused(wire.CodeInvalidRequest, mention)
	}
	c.withMeta("a="+strings.Repeat("x", wire.MaxMetaBytes)).post("/v1/queues/q/messages", "1").refused(wire.CodeTooLarge, "meta")
	equal(t, c.counts("q"), wire.Counts{})
}

func TestARepeatMayCarryItsMetaInEitherHeader(t *testing.T) {
	c := newProject(t).with(wire.HeaderIdempotencyKey, "k")
	first := c.with("Busq-Meta-order_id", "7").push("q", "1")
	equal(t, c.withMeta("order_id=7").push("q", "1"), first)
	equal(t, c.withMeta("order_id=7").with("Busq-Meta-order_id", "7").push("q", "1"), first)
	c.withMeta("order_id=8").post("/v1/queues/q/messages", "1").refused(wire.CodeKeyReused)
}

func TestACompressedBodyIsNamedAsSuch(t *testing.T) {
	c := newProject(t)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := io.WriteString(packer, batchOf(1, `{"subject":"q","payload":1}`))
	equal(t, []error{err, packer.Close()}, []error{nil, nil})
	for sender, body := range map[*caller]string{
		&c: packed.String(), new(c.with("Content-Encoding", "br")): "\x0b\x00\x80\x31\x03",
	} {
		sender.post("/v1/queues/q/messages", body).refused(wire.CodeInvalidPayload, "compressed")
		sender.post("/v1/queues/q/messages?text=true", body).refused(wire.CodeInvalidPayload, "compressed")
		sender.post("/v1/queues", body).refused(wire.CodeInvalidRequest, "compressed")
	}
	c.with("Content-Encoding", "gzip").push("q", "1") // a gateway unpacked it, and left the header
}

func TestATokenIsNotIssuedUnderAKeyThatWouldBeIgnored(t *testing.T) {
	c := newProject(t)
	c.with(wire.HeaderIdempotencyKey, "k").post("/v1/tokens", `{"name":"keyed","role":"viewer"}`).
		refused(wire.CodeInvalidRequest, "Idempotency-Key")
	equal(t, len(decode[wire.TokenPage](c.get("/v1/tokens?name=keyed").expect(200)).Tokens), 0)
}

func TestAnUnknownMethodIsToldWhatIsAllowed(t *testing.T) {
	c := newProject(t)
	a := c.do("PURGE", "/v1/queues/q", "")
	a.refused(wire.CodeMethodNotAllowed, "PURGE")
	equal(t, a.header["Allow"], []string{"DELETE, GET, OPTIONS"})
	equal(t, c.do("PURGE", "/nowhere", "").expect(405).header["Allow"], []string{""})
}

func TestTheDescriptionsGrammarsAgreeWithTheParsers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, grammar := range map[string]struct {
		parts []string
		check func(string) error
	}{
		"Subject": {[]string{"a", "Z_-9", ".", "a.b.c.d.e.f.g.h", "*", " "}, subject.Check},
		"Pattern": {[]string{"a", ".", ".", "a.*.c.d.e.f.g.h", "*", ">", "é"}, subject.CheckPattern},
		"Duration": {
			[]string{"0", "5", ".", "s", "m", "h", "0d", "never", "-"},
			func(text string) error { return new(wire.Duration).Set(text) },
		},
	} {
		for range 20_000 {
			text := ""
			for range random.IntN(6) {
				text += grammar.parts[random.IntN(len(grammar.parts))]
			}
			parsed := grammar.check(text)
			if strings.Contains(fmt.Sprint(parsed), "too long") {
				continue
			}
			if described := description().Components.Schemas[name].Value.VisitJSON(text); (described == nil) != (parsed == nil) {
				t.Fatalf("%s %q: the description says %v, and the parser %v", name, text, described, parsed)
			}
		}
	}
}

func TestAnEventSourceThatReconnectsIsToldOfItsGap(t *testing.T) {
	c := newProject(t)
	path := "/v1/bus/gap?broadcasts=false&access_token=" + c.issue(`"role":"viewer"`).Token
	// Without an id, an EventSource that has heard nothing yet would come back with no Last-Event-ID.
	first := c.using("").openStreamWith(path, ": listening\nid: 0\n")
	c.send("gap", "1")
	equal(t, first.message().Seq, 1)

	again := c.using("").with("Last-Event-ID", "1").openStreamWith(path, ": listening\nid: 0\n")
	equal(t, again.event(), "event: dropped\ndata: {\"dropped\":0}\n")
	c.send("gap", "2")
	equal(t, string(again.message().Payload), "2")
}

func TestACallMarkedOnceIsNotCarriedOutAgain(t *testing.T) {
	c := newProject(t)
	c.post("/v1/queues", batchOf(3, `{"subject":"q","payload":1}`)).expect(201)
	marked := c.with(wire.HeaderOnce, c.header.Get(wire.HeaderProject))
	marked.take("q").only()
	marked.take("q").refused(wire.CodeOutcomeUnknown, "not carried out again")
	c.as(wire.RoleDevice).with(wire.HeaderOnce, c.header.Get(wire.HeaderProject)).take("q").only()
	equal(t, c.counts("q"), wire.Counts{Ready: 1})
}
