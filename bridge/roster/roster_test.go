package roster

import (
	"slices"
	"testing"

	"sluice/offsets/positions"
)

func TestASourceIsAddedOnceHoweverManyMissIt(t *testing.T) {
	source := func(agent string) positions.Source {
		return positions.Source{Owner: positions.Owner{Agent: agent, Name: "app"}}
	}
	missing := []positions.Known{{Source: source("b")}, {Source: source("a")}, {Source: source("c")}, {Source: source("b")}}
	var got []string
	for _, e := range AddMissing(AddMissing([]Entry{{source("a"), Running}}, missing), missing) {
		got = append(got, e.Agent+" "+string(e.State))
	}
	if want := []string{"a running", "b missing", "c missing"}; !slices.Equal(got, want) {
		t.Errorf("%q, want %q", got, want)
	}
}
