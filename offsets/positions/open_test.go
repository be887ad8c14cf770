package positions

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestOpenLinesAreStoredBehindAnOffsetThatLosesNone(t *testing.T) {
	f := File{Path: "/0.log", Offset: 900, Tail: 9, Size: 900, Open: Open{
		Streams: [2]Unsent{1: {From: 100, To: 300, Split: true, Skip: 7, Time: 1769860800000}}, From: 100, Tail: 1,
	}}
	record := Place{}.FileRecord("id", f)
	const want = `{"version":1,"path":"/0.log","inode":"0","modified":"0","serial":0,"offset":100,"size":900,"head":"0","head_size":0,"tail":"1",` +
		`"open":{"offset":900,"tail":"9","stderr":{"from":100,"to":300,"split":true,"skip":7,"time":1769860800000}}}`
	if string(record.Value) != want {
		t.Fatalf("the record is %s", record.Value)
	}
	if got, err := decode[File](record); got != f || err != nil {
		t.Fatalf("it is read as %+v, %v", got, err)
	}
	if plain := (Place{}).FileRecord("id", f.Rewound()).Value; string(plain) != want[:strings.Index(want, `,"open"`)]+"}" {
		t.Fatalf("with nothing open, the record is %s", plain)
	}
	if err := json.Unmarshal([]byte(`{"open":{"stdout":{"from":2,"to":1}}}`), &f); err == nil {
		t.Fatal("lines that end before they begin were accepted")
	}
}
