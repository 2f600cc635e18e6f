package text

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"rdmascope/internal/property"
)

func TestPrintableEscapesControlText(t *testing.T) {
	for in, want := range map[string]string{
		"rping":         "rping",
		"größe":         "größe",
		"a\x1b[2Jb":     `a\x1b[2Jb`,
		"ok 1\nnot ok":  `ok 1\nnot ok`,
		"\xff":          `\xff`,
		"left\u202ertl": `left\u202ertl`,
	} {
		if got := Printable(in); got != want {
			t.Errorf("Printable(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestPrintableNeverPassesAControl(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		got := Printable(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0:                        "0 µs",
		1250 * time.Microsecond:  "1.25 ms",
		999999 * time.Nanosecond: "1.00 ms",
		42 * time.Microsecond:    "42.0 µs",
		78300 * time.Millisecond: "78.3 s",
		2 * time.Hour:            "7200 s",
	} {
		if got := Duration(d); got != want {
			t.Errorf("Duration(%v) = %q, want %q", d, got, want)
		}
	}
}

func TestTableAlignsWithoutTrailingSpace(t *testing.T) {
	table := Table{Header: []string{"NAME", "N", "NOTE"}, RightAligned: map[int]bool{1: true}}
	table.Add("qp", "100", "")
	table.Add("cm\nid", "2", "x")
	var out strings.Builder
	if err := table.Write(&out, Style{}); err != nil {
		t.Fatal(err)
	}
	if want := "NAME      N  NOTE\nqp      100\ncm\\nid    2  x\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}

func TestTableAlignsWideCharacters(t *testing.T) {
	var table Table
	table.Add("保存", "1")
	table.Add("abc", "2")
	var out strings.Builder
	if err := table.Write(&out, Style{}); err != nil || out.String() != "保存  1\nabc   2\n" {
		t.Errorf("%q, %v", out.String(), err)
	}
}

func TestFitNarrowsColumnsBeforeItHidesAny(t *testing.T) {
	layout := Layout{Columns: []Column{{Width: 20, MinWidth: 10}, {Width: 5, DropOrder: 1}, {Width: 5, DropOrder: 2}}}
	for screen, want := range map[int][3]int{34: {20, 5, 5}, 24: {10, 5, 5}, 23: {16, 5, 0}, 16: {16, 0, 0}, 3: {10, 0, 0}} {
		if c := layout.Fit(screen).Columns; [3]int{c[0].Width, c[1].Width, c[2].Width} != want {
			t.Errorf("%d columns: got %+v, want %v", screen, c, want)
		}
	}
}
