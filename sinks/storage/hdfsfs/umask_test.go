package hdfsfs

import (
	"fmt"
	"io/fs"
	"testing"
)

func TestUmaskInDigitsAndSymbols(t *testing.T) {
	for text, want := range map[string]fs.FileMode{
		"027": 0o027, "0027": 0o027, "22": 0o022, "000": 0, "u=rwx,g=rx,o=": 0o027, "u=rwx, g=rx, o=": 0o027, "a=rx,u=rwx": 0o022, "ug=rwx": 0o007,
	} {
		if got, ok := parseUmask(text); !ok || got != want {
			t.Errorf("%q gave %04o, %t; want %04o", text, got, ok, want)
		}
	}
	for _, text := range []string{"", ",", "028", "7777", "rwxr-x---", "u=rwz"} {
		if got, ok := parseUmask(text); ok {
			t.Errorf("%q gave %04o", text, got)
		}
	}
}

func FuzzUmask(f *testing.F) {
	f.Add("u=rwx,g+rx,o-w")
	f.Add("0027")
	f.Fuzz(func(t *testing.T, text string) {
		bits, ok := parseUmask(text)
		if again, _ := parseUmask(fmt.Sprintf("%o", bits)); ok && (bits&^fs.ModePerm != 0 || again != bits) {
			t.Errorf("%q gave %o, which reads as %o", text, bits, again)
		}
	})
}
