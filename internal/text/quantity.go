package text

import (
	"strconv"
	"strings"
	"time"
)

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
