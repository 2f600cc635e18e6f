package text

import (
	"unicode"

	"golang.org/x/text/width"
)

func runeWidth(r rune) int {
	const firstCombining = 0x300
	switch {
	case r < firstCombining:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me):
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Width is the number of a terminal's columns that printable text takes.
func Width(s string) (n int) {
	for _, r := range s {
		n += runeWidth(r)
	}
	return n
}

// Split gives as much of s as fits in so many columns, and the rest.
func Split(s string, room int) (fits, rest string) {
	for i, r := range s {
		room -= runeWidth(r)
		if room < 0 {
			return s[:i], s[i:]
		}
	}
	return s, ""
}

// Cut shortens s to fit, and marks that with an ellipsis.
func Cut(s string, room int) string {
	if fits, rest := Split(s, room); rest == "" || room < 1 {
		return fits
	}
	fits, _ := Split(s, room-1)
	return fits + "…"
}
