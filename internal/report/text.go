// Package report holds what all renderers share. The renderers of each model are its subpackages.
package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Printable escapes whatever could move a terminal's cursor or start a new line, so that text from outside stays text.
func Printable(s string) string {
	if isPlainASCII(s) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case unicode.IsGraphic(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		s = s[size:]
	}
	return b.String()
}

// PrintableLines is Printable for text whose line breaks are wanted.
func PrintableLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Printable(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

func isPlainASCII(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// Duration writes d with three significant digits, such as "1.25 ms".
func Duration(d time.Duration) string {
	value, unit := d.Seconds(), "s"
	switch size := d.Abs(); {
	case size < 999500*time.Nanosecond:
		value, unit = value*1e6, "µs"
	case size < 999500*time.Microsecond:
		value, unit = value*1e3, "ms"
	}
	decimals := 0
	switch size := max(value, -value); {
	case size == 0:
	case size < 9.995:
		decimals = 2
	case size < 99.95:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64) + " " + unit
}

// Count writes n with a noun whose plural is regular, such as "2 connections" or "2 addresses".
func Count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ss"):
		noun += "e"
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Some joins items, and past most of them counts the rest.
func Some(items []string, separator string, most int) string {
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return strings.Join(items[:most-1], separator) + " and " + strconv.Itoa(len(items)-most+1) + " more"
}
