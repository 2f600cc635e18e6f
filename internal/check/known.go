package check

import (
	"slices"
	"strings"

	"rdmascope/internal/check/result"
	"rdmascope/internal/knownbug"
	"rdmascope/internal/snapshot"
)

// Excuses reports whether a symptom is that of one of the known bugs, and then records it as an expected failure.
func (t *T) Excuses(bugs knownbug.List, symptom knownbug.Symptom, seen string) bool {
	bug, known := bugs.Match(symptom)
	if known {
		t.update(func(r *result.Result) { r.ExpectedFailures = appendBug(r.ExpectedFailures, bug, headline(seen)) })
	}
	return known
}

// ExcusesLeak is Excuses for what was lost during a check. It tries each port's driver, since a leak does not name its device.
func (e *Env) ExcusesLeak(t *T, during result.Name, leak, seen string) bool {
	return slices.ContainsFunc(e.Ports, func(p Port) bool {
		return t.Excuses(e.KnownBugs, knownbug.Symptom{Where: string(during), Driver: p.SoftType, Leak: leak}, seen)
	})
}

// Spare records that the check kept away from a known bug.
func (t *T) Spare(bug knownbug.Bug) {
	t.update(func(r *result.Result) { r.Spared = appendBug(r.Spared, bug, "") })
}

// SkipIfFatal returns a skip if the kernel has a known bug that the whole check would run into.
func (e *Env) SkipIfFatal(t *T, id knownbug.ID) error {
	for _, bug := range e.KnownBugs.With(id) {
		if slices.ContainsFunc(e.Ports, func(p Port) bool { return bug.Affects(p.SoftType) }) {
			t.Spare(bug)
			return Skipf("this kernel can crash on the known bug %s; --known-bugs runs into it", id)
		}
	}
	return nil
}

func appendBug(bugs []result.KnownBug, bug knownbug.Bug, seen string) []result.KnownBug {
	if slices.ContainsFunc(bugs, func(b result.KnownBug) bool { return b.ID == string(bug.ID) }) {
		return bugs
	}
	return append(bugs, result.KnownBug{ID: string(bug.ID), Title: bug.Title, Seen: seen})
}

// UnknownTroubles returns the headlines of the kernel's bug reports so far. Those of known bugs are left out, and
// recorded as expected failures.
func (e *Env) UnknownTroubles(t *T) []snapshot.LogRecord {
	troubles := e.Log.Troubles()
	if len(troubles) == 0 {
		return nil
	}
	records, _ := e.Log.Records() // the runner reports an overflow
	return slices.DeleteFunc(slices.Clone(troubles), func(trouble snapshot.LogRecord) bool {
		return t.Excuses(e.KnownBugs, knownbug.Symptom{Report: reportText(records, trouble)}, "the kernel logged: "+trouble.Text)
	})
}

// reportText returns a kernel's report from its headline to its end, for matching against signatures. It leaves out
// the stack's doubtful frames, which are leftovers of earlier calls.
func reportText(records []snapshot.LogRecord, headline snapshot.LogRecord) string {
	const mostLines = 150
	start := slices.Index(records, headline)
	if start < 0 {
		return headline.Text
	}
	lines := []string{headline.Text}
	for _, record := range records[start+1:] {
		if len(lines) == mostLines || strings.Contains(record.Text, "---[ end ") || strings.Contains(record.Text, "</TASK>") {
			break
		}
		if !strings.HasPrefix(strings.TrimSpace(record.Text), "? ") {
			lines = append(lines, record.Text)
		}
	}
	return strings.Join(lines, "\n")
}
