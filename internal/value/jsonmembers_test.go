package value

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A tab before each colon keeps a member from being a usual one.
func TestUsualMembersAreReadAsAllOthers(t *testing.T) {
	name := rapid.StringMatching(`"[a-zé]{0,10}(\\n)?"`)
	content := rapid.StringMatching(` {0,2}("[a-z]{0,12}(é|\\"|\x01|\x7f)?[a-z]{0,9}"?|-?[0-9]{0,3}(\.[0-9]?)?([eE][+-]?[0-9]?)?|true?|falsee?|null|\[1\]|\{\})( ?, {0,2}|,,|)`)
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			usual, other := "{", "{"
			for range rapid.IntRange(1, 3).Draw(t, "members") {
				name, content := name.Draw(t, "name"), content.Draw(t, "value")
				usual, other = usual+name+":"+content, other+name+"\t:"+content
			}
			end := rapid.SampledFrom([]string{`}`, `"end":"of the body"}`, `"end":1}`, ``}).Draw(t, "end")
			got, want := Tree{Nodes: slices.Repeat([]Node{{"a", "b", 1, 2, Bytes, Nanos}}, 9)[:0]}, Tree{}
			err, wantErr := got.ParseJSON([]byte(usual+end)), want.ParseJSON([]byte(other+strings.Replace(end, ":", "\t:", 1)))
			if (err == nil) != (wantErr == nil) || err == nil && fmt.Sprint(got.Nodes) != fmt.Sprint(want.Nodes) {
				t.Fatalf("%s gives %v, %v, and should give %v, %v", usual+end, got.Nodes, err, want.Nodes, wantErr)
			}
		}
	})
}
