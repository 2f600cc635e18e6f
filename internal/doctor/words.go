package doctor

import (
	"fmt"
	"slices"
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

func processName(comm string, pid uint32) string {
	return strings.TrimSpace(fmt.Sprintf("%s (pid %d)", comm, pid))
}
