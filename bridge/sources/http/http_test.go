package http

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"

	"sluice/bridge/sources/stream/streamtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type vars = streamtest.Vars

func start(rig *streamtest.Rig, v vars) *streamtest.Rig {
	v["LISTEN"] = "tcp://127.0.0.1:0"
	return rig.Start(Kind(), v)
}

type answer struct {
	status        int
	text, outcome string
	retryAfter    string
}

func answerOf(response *http.Response) answer {
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, string(text), response.Header.Get(outcomeHeader), response.Header.Get("Retry-After")}
}

// post takes headers as "Name: value".
func post(t *testing.T, rig *streamtest.Rig, body string, headers ...string) answer {
	t.Helper()
	request, _ := http.NewRequest(http.MethodPost, "http://"+rig.Addr()+"/any/path", strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	if request.Header.Get("Transfer-Encoding") != "" {
		request.ContentLength = -1
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Error(err)
		return answer{}
	}
	return answerOf(response)
}

func readAnswer(t *testing.T, conn io.Reader) answer {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	streamtest.Must(t, err)
	return answerOf(response)
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	fmt.Fprint(w, text)
	w.Close()
	return out.String()
}

const (
	plain   = "Content-Type: text/plain"
	ndjson  = "Content-Type: Application/X-NDJSON; charset=UTF-8"
	gz      = "Content-Encoding: gzip"
	chunked = "Transfer-Encoding: chunked"
)

func TestEveryFormOfRequest(t *testing.T) {
	rig := start(streamtest.New(t), vars{})
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`[{"body":"` + strings.Repeat("語", 20_000) + `"}]`)
	long := strings.Repeat("x", 100_000)
	var want []string
	for _, c := range []struct {
		body    string
		headers []string
		events  []string
	}{
		{`[{"headers":{"a":"1","n":1.50,"t":true,"z":null,"a":"2"},"body":"é\n\u00e9"},{"headers":{"b":""}},{"body":7}]`, nil, []string{"a=2 n=1.50 t=true|é\né", "b=|", "7"}},
		{"\ufeff [\r\n]\r\n", []string{"Content-Type: application/json"}, nil},
		{utf16, nil, []string{strings.Repeat("語", 20_000)}},
		{"\ufeffa\r\n\r\n[b\xff", []string{plain + "; charset=utf-8"}, []string{"a", "", "[b\xff"}},
		{"caf\xe9\n", []string{plain + "; charset=ISO-8859-1"}, []string{"café"}},
		{"\ufeff{\"a\": 1}\r\n \r\n[2]\r\n", []string{ndjson}, []string{`{"a": 1}`, "[2]"}},
		{zipped("c\n") + zipped(long), []string{plain, gz}, []string{"c", long}},
		{long + "\nd", []string{plain, chunked}, []string{long, "d"}},
		{`[{"log":"a"},{"log":"b"}]`, nil, []string{`{"log":"a"}`, `{"log":"b"}`}},
		{"[\r\n {\"body\": \"a b\",\r\n  \"n\": 1.50},\n {}, \"]\" , 7 ,null,[1]\n]", nil, []string{`{"body":"a b","n":1.50}`, `{}`, `"]"`, `7`, `null`, `[1]`}},
		{`{"log": "}\""}{"log":"b"}` + "\n[{\"log\":\"c\"}]\n", []string{"Content-Type: application/json"}, []string{`{"log": "}\""}`, `{"log":"b"}`, `{"log":"c"}`}},
		{`[{},{"body":"a","other":null}]`, nil, []string{"", "a"}},
	} {
		if got := post(t, rig, c.body, c.headers...); got.status != http.StatusOK {
			t.Errorf("%.60q: %+v", c.body, got)
		}
		want = append(want, c.events...)
	}
	rig.Expect(want...)
}

func TestRefusedRequestStoresNothing(t *testing.T) {
	rig := streamtest.New(t)
	rig.Runtime.Memory = 8 << 20
	start(rig, vars{"MAX_REQUEST_SIZE": "100KiB", "MAX_EVENT_SIZE": "1KiB"})
	over := strings.Repeat("123456789\n", 10_241)
	for _, c := range []struct {
		body    string
		headers []string
		status  int
		cause   string
	}{
		{``, nil, 400, "not a JSON array"},
		{"a line\n", nil, 400, "text/plain"},
		{`[{"body":"a"},{"body":"b"`, nil, 400, "unexpected end of JSON input, at byte 25"},
		{strings.Repeat("[", 50_000), nil, 400, "exceeded max depth"},
		{`[{"body":"a"},"b"]`, nil, 400, "event 2: it is not an object"},
		{`[{"body":"a"},{"message":"b"}]`, nil, 400, `"message" would be lost`},
		{`[{"message":"b"},{"body":"a"}]`, nil, 400, "set the source's FORMAT to json"},
		{`{"body":"a"}`, nil, 400, "belong in one array"},
		{`{"a":1},{"a":2}`, nil, 400, "not a JSON array or object, at byte 7"},
		{`{"a":1} {"a":}`, nil, 400, "at byte 14"},
		{`[{"body":{"a":1}}]`, nil, 400, "body must be a string"},
		{`[{"headers":{"a":[]}}]`, nil, 400, `header "a" must be a string`},
		{"{}\n\n{oops}\n", []string{ndjson}, 400, "line 3 is not JSON"},
		{"not gzip at all", []string{plain, gz}, 400, "gzip: invalid header"},
		{zipped("a\nb\n")[:20], []string{plain, gz}, 400, "unexpected EOF"},
		{"a", []string{plain, "Content-Encoding: br"}, 415, "use gzip"},
		{"a", []string{plain + "; charset=klingon"}, 415, "use utf-8"},
		{over, []string{plain}, 413, "over 102400 bytes"},
		{over, []string{plain, chunked}, 413, "over 102400 bytes"},
		{zipped(strings.Repeat(over, 200)), []string{plain, gz}, 413, "over 102400 bytes"},
		{"a\n" + strings.Repeat("x", 1025), []string{plain}, 413, "event 2 has 1025 bytes"},
		{`[{"headers":{"a":"` + strings.Repeat("x", 40_000) + `"}}]`, nil, 413, "headers of event 1"},
		{strings.Repeat("\n", 100_000), []string{plain}, 413, "100000 events are too many"},
	} {
		if got := post(t, rig, c.body, c.headers...); got.status != c.status || !strings.Contains(got.text, c.cause) || got.outcome != notStored {
			t.Errorf("%.60q: %+v", c.body, got)
		}
	}
	if got := readAnswer(t, rig.Dial("GET / HTTP/1.1\r\nHost: h\r\n\r\n")); got.status != http.StatusMethodNotAllowed {
		t.Errorf("GET: %+v", got)
	}
	if got := post(t, rig, "fine", plain); got.status != http.StatusOK {
		t.Errorf("%+v", got)
	}
	rig.Expect("fine")
}

func TestASetFormatDetectsNothing(t *testing.T) {
	const flumes, others = `[{"body":"a"}]`, `[{"log":"a"}]`
	rig := start(streamtest.New(t), vars{"FORMAT": "json"})
	post(t, rig, flumes, plain)
	rig.Expect(`{"body":"a"}`)
	if got := post(t, start(streamtest.New(t), vars{"FORMAT": "flume"}), others); got.status != http.StatusBadRequest {
		t.Errorf("%+v", got)
	}
}

func TestToken(t *testing.T) {
	rig := start(streamtest.New(t), vars{"TOKEN": "s3cret", "FORMAT": "lines"})
	for header, want := range map[string]int{"": 401, "Bearer": 401, "Bearer s3cre": 401, "Basic s3cret": 401, "bearer s3cret": 200} {
		if got := post(t, rig, header, "Authorization: "+header); got.status != want {
			t.Errorf("%q: %+v", header, got)
		}
	}
	rig.Expect("bearer s3cret")
	if logged := rig.Log("s3cre"); len(logged) > 0 {
		t.Error(logged)
	}
}

func TestUnavailableSaysWhetherEventsMayStillArrive(t *testing.T) {
	rig := streamtest.New(t)
	reached, resume := rig.Stall()
	start(rig, vars{"ACK_TIMEOUT": "6s", "FORMAT": "lines"})
	streamtest.Until(t, "it is ready", func() bool { return rig.Metric("ready") == 1 })
	first := make(chan answer)
	go func() { first <- post(t, rig, "in flight") }()
	<-reached
	if got := post(t, rig, "taken back"); got.status != 503 || got.outcome != notStored || got.retryAfter == "" {
		t.Errorf("%+v", got)
	}
	if got := <-first; got.status != 503 || got.outcome != "unknown" || got.retryAfter == "" {
		t.Errorf("%+v", got)
	}
	resume()
	rig.Stop()
	streamtest.Must(t, rig.Result())
	rig.Expect("in flight")
}

func TestStopAnswersWhatItTookAndEndsTheRest(t *testing.T) {
	rig := streamtest.New(t)
	reached, resume := rig.Stall()
	start(rig, vars{"FORMAT": "lines", "ACK_TIMEOUT": "1m"})
	const head = "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 5\r\n\r\n"
	silent, slow := rig.Dial(""), rig.Dial(strings.Replace(head, "Host", "Expect: 100-continue\r\nHost", 1))
	if got := readAnswer(t, slow); got.status != http.StatusContinue { // so its handler runs before the stop
		t.Fatalf("%+v", got)
	}
	fmt.Fprint(slow, "a\n")
	waiting := rig.Dial(head + "taken")
	<-reached
	rig.Stop()
	if got := readAnswer(t, slow); got.status != 503 || got.outcome != notStored {
		t.Errorf("half an upload: %+v", got)
	}
	if said, _ := io.ReadAll(silent); len(said) > 0 {
		t.Errorf("no request, but the answer %q", said)
	}
	resume()
	if got := readAnswer(t, waiting); got.status != http.StatusOK {
		t.Errorf("a whole request: %+v", got)
	}
	streamtest.Must(t, rig.Result())
	rig.Expect("taken")
}

func TestSlowUploadTimesOutAndFullListenerSaysSo(t *testing.T) {
	rig := start(streamtest.New(t), vars{"IDLE_TIMEOUT": "5s", "MAX_CONNECTIONS": "1"})
	slow := rig.Dial("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 5\r\n\r\n[")
	// This answer does not wait for a request, which net/http's client may take for a fault.
	if got := readAnswer(t, rig.Dial("")); got.status != 503 || got.outcome != notStored || got.retryAfter == "" {
		t.Errorf("%+v", got)
	}
	if got := readAnswer(t, slow); got.status != http.StatusRequestTimeout {
		t.Errorf("%+v", got)
	}
}

// Where encoding/json reads an accepted array as well, the events must be the same.
func FuzzFlumeArray(f *testing.F) {
	f.Add([]byte(`[{"headers":{"a":"b\n"},"body":"\ud83d\ude00"}, {"body":null}]`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var got []string
		if _, err := flumeArray.check(body); err != nil || flumeArray.each(body, func(event []byte, _ []kgo.RecordHeader) { got = append(got, string(event)) }) != nil {
			return
		}
		var want []json.RawMessage
		if err := json.Unmarshal(body, &want); err != nil || len(want) != len(got) {
			t.Fatalf("%d events for %d: %v", len(got), len(want), err)
		}
		for i, raw := range want {
			var event struct{ Body string }
			if json.Unmarshal(raw, &event) == nil && bytes.Count(raw, []byte("body")) == 1 && !strings.Contains(event.Body, "\ufffd") && event.Body != got[i] {
				t.Fatalf("%q for %q", got[i], event.Body)
			}
		}
	})
}

// A body is accepted just where encoding/json reads it as objects and arrays, and gives the same documents.
func FuzzDocuments(f *testing.F) {
	f.Add([]byte(`[{"log":"a"}, 1 ,"]",[{}]]`))
	f.Add([]byte("{\"a\":\n\"}\\\"\"}{}\n[] 1"))
	f.Fuzz(func(t *testing.T, body []byte) {
		var want []json.RawMessage
		valid := len(bytes.Trim(body, jsonSpace)) > 0
		for decoder := json.NewDecoder(bytes.NewReader(body)); valid; {
			var value json.RawMessage
			err := decoder.Decode(&value)
			if err == io.EOF {
				break
			}
			elements := []json.RawMessage{value}
			if valid = err == nil && (value[0] == '{' || value[0] == '['); valid && value[0] == '[' {
				elements = nil
				streamtest.Must(t, json.Unmarshal(value, &elements))
			}
			want = append(want, elements...)
		}
		if _, err := jsonDocuments.check(body); (err == nil) != valid {
			t.Fatalf("valid is %t, and the error %v", valid, err)
		}
		if _, _ = anyJSON.check(body); !valid {
			return
		}
		var got []json.RawMessage
		streamtest.Must(t, eachDocument(body, func(event []byte) { got = append(got, bytes.Clone(event)) }))
		gotText, err := json.Marshal(got) // which compacts them
		if wantText, _ := json.Marshal(want); err != nil || !bytes.Equal(gotText, wantText) {
			t.Fatalf("%s for %s: %v", gotText, wantText, err)
		}
	})
}
