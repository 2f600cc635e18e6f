package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdmascope/internal/text"
)

// atMost cuts a list down to limit lines, the last of which counts the rest.
func atMost(limit int, lines []string) []string {
	if len(lines) <= limit {
		return lines
	}
	return append(slices.Clone(lines[:limit-1]), fmt.Sprintf("and %d more", len(lines)-limit+1))
}

// list writes "a, b and c", and counts what is too many to read.
func list(items []string) string {
	const readable = 5
	switch n := len(items); {
	case n > readable:
		return text.Some(items, ", ", readable)
	case n > 1:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
	return strings.Join(items, "")
}

func advise(format string, args ...any) Fix { return Fix{Advice: fmt.Sprintf(format, args...)} }

// run adds a command. Its arguments are quoted, as names in a dump are anyone's.
func (f Fix) run(format string, args ...any) Fix {
	quoted := make([]any, len(args))
	for i, arg := range args {
		quoted[i] = shellWord(fmt.Sprint(arg))
	}
	f.Commands = append(slices.Clone(f.Commands), fmt.Sprintf(format, quoted...))
	return f
}

func shellWord(word string) string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@"
	if word != "" && strings.Trim(word, safe) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func size(bytes uint64) string {
	value, unit := float64(bytes), "bytes"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if value >= 1024 {
			value, unit = value/1024, larger
		}
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + " " + unit
}

func processName(comm string, pid uint32) string {
	return strings.TrimSpace(fmt.Sprintf("%s (pid %d)", comm, pid))
}
